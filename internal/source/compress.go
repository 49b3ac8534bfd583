package source

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	gzipMagic = "\x1f\x8b\x08"
	zstdMagic = "\x28\xb5\x2f\xfd"
	zipMagic  = "PK\x03\x04"
	// pzstdMagic starts the skippable frame that pzstd puts first.
	pzstdMagic = "\x50\x2a\x4d\x18"
	// maxZstdWindow is the memory that a zstd stream may ask for: what zstd itself allows unasked.
	maxZstdWindow = 128 << 20
	// maxLayers allows for a compressed file that a web server compresses again, and ends one that holds itself.
	maxLayers = 3
)

// gzipReaders spares each of many small files a decompressor's tables.
var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

// decompress returns a buffer on what in holds compressed, or in itself if it is not compressed.
// promised says that the source's name calls it compressed.
func decompress(in *buffer, promised bool) (*buffer, error) {
	for layers := 0; layers <= maxLayers; layers++ {
		inner, err := unpackLayer(in)
		switch {
		case err != nil:
			return nil, err
		case inner != nil:
			in = inner
		case len(in.data()) == 0 && in.failure() != nil:
			return nil, in.failure()
		case layers == 0 && promised && !wasUnpacked(in):
			return nil, errors.New("it is named as a compressed file, but is neither gzip nor zstd; " +
				"get it again, or rename it")
		default:
			return in, nil
		}
	}
	return nil, fmt.Errorf("it is compressed more than the limit of %d times over; unpack it first", maxLayers)
}

// unpackLayer returns a buffer on what in holds compressed, or nil if it is not compressed.
func unpackLayer(in *buffer) (*buffer, error) {
	const typicalRatio = 4
	size := int64(cap(in.buf)) * typicalRatio
	switch {
	case in.startsWith(gzipMagic):
		stream, _ := gzipReaders.Get().(*gzip.Reader)
		if err := stream.Reset(bufio.NewReader(in)); err != nil {
			return nil, damaged("gzip", err)
		}
		return newBuffer(&unpacker{"gzip", stream, func() { gzipReaders.Put(stream) }}, size), nil
	case in.startsWith(zstdMagic), in.startsWith(pzstdMagic):
		stream, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, damaged("zstd", err)
		}
		return newBuffer(&unpacker{"zstd", stream, stream.Close}, size), nil
	}
	return nil, nil
}

// wasUnpacked tells a compressed file that a server or a browser has unpacked, and that kept its
// name, from one that is damaged or was cut within its first bytes.
func wasUnpacked(in *buffer) bool {
	const judged = 512
	if hasUTF16Mark(in) || in.startsWith(zipMagic) {
		return true
	}
	head := string(in.data()[:min(len(in.data()), judged)])
	cut := strings.HasPrefix(gzipMagic, head) || strings.HasPrefix(zstdMagic, head) || strings.HasPrefix(pzstdMagic, head)
	return !cut && !strings.ContainsFunc(head, func(r rune) bool { return r < '\t' })
}

// unpacker explains a decompressor's errors, and frees it at its end. It is not read after that.
type unpacker struct {
	method string
	stream io.Reader
	free   func()
}

func (u *unpacker) Read(p []byte) (int, error) {
	n, err := u.stream.Read(p)
	switch {
	case err == io.EOF: //nolint:errorlint // a wrapped one is a lost connection
		u.free()
	case err != nil:
		err = damaged(u.method, err)
	}
	return n, err
}

func damaged(method string, err error) error {
	if err == io.ErrUnexpectedEOF || err == io.EOF { //nolint:errorlint // a wrapped one is a download's, and says more
		return fmt.Errorf("the %s data is cut short; get the whole file and run again", method)
	}
	if errors.Is(err, zstd.ErrWindowSizeExceeded) {
		return fmt.Errorf("the zstd data needs a window over the limit of %d MiB; pipe it in through zstd -dc --long=31", maxZstdWindow>>20)
	}
	return fmt.Errorf("cannot read the %s data: %w", method, err)
}
