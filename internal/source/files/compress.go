package files

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/cutter"
)

const (
	gzipMagic = "\x1f\x8b\x08"
	zstdMagic = "\x28\xb5\x2f\xfd"
	// pzstdMagic starts the skippable frame that pzstd puts first.
	pzstdMagic = "\x50\x2a\x4d\x18"
	// maxZstdWindow is the memory that a zstd stream may ask for: what zstd itself allows unasked.
	maxZstdWindow = 128 << 20
	// maxLayers allows for a compressed file that a web server compresses again, and ends one that holds itself.
	maxLayers = 3
)

// gzipReaders reuses decompressors, whose tables would dominate the cost of many small files.
var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

// decompress returns a buffer on what in holds compressed, or in itself if it is not compressed.
// promised says that the source's name calls it compressed.
func decompress(in *source.Buffer, promised bool) (*source.Buffer, error) {
	for layers := 0; layers <= maxLayers; layers++ {
		inner, err := unpackLayer(in)
		switch {
		case err != nil:
			return nil, err
		case inner != nil:
			in = inner
		case len(in.Data()) == 0 && in.Failure() != nil:
			return nil, in.Failure()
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
func unpackLayer(in *source.Buffer) (*source.Buffer, error) {
	const typicalRatio = 4
	size := int64(in.Capacity()) * typicalRatio
	switch {
	case in.StartsWith(gzipMagic):
		stream, _ := gzipReaders.Get().(*gzip.Reader)
		if err := stream.Reset(bufio.NewReader(in)); err != nil {
			return nil, damaged("gzip", err)
		}
		return source.NewBuffer(&decompressor{"gzip", stream, func() { gzipReaders.Put(stream) }}, size), nil
	case in.StartsWith(zstdMagic), in.StartsWith(pzstdMagic):
		stream, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, damaged("zstd", err)
		}
		return source.NewBuffer(&decompressor{"zstd", stream, stream.Close}, size), nil
	}
	return nil, nil
}

// wasUnpacked tells a compressed file that a server or a browser has unpacked, and that kept its
// name, from one that is damaged or was cut within its first bytes.
func wasUnpacked(in *source.Buffer) bool {
	const judged = 512
	if cutter.HasUTF16Mark(in) || in.StartsWith(source.ZipMagic) {
		return true
	}
	head := string(in.Data()[:min(len(in.Data()), judged)])
	cut := strings.HasPrefix(gzipMagic, head) || strings.HasPrefix(zstdMagic, head) ||
		strings.HasPrefix(pzstdMagic, head)
	return !cut && !strings.ContainsFunc(head, func(r rune) bool { return r < '\t' })
}

// decompressor explains a decompressor's errors, and frees it at its end. It is not read after that.
type decompressor struct {
	method string
	stream io.Reader
	free   func()
}

func (u *decompressor) Read(p []byte) (int, error) {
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
		return fmt.Errorf("the zstd data needs a window over the limit of %d MiB; "+
			"pipe it in through zstd -dc --long=31", maxZstdWindow>>20)
	}
	return fmt.Errorf("cannot read the %s data: %w", method, err)
}
