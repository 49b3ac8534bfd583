package remote

import (
	"bufio"
	"compress/flate"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// isDeflated reports whether an answer's Content-Encoding is deflate. gzip and zstd are left to the
// file's reader, which knows them by their first bytes. Words that name no compression, such as
// "UTF-8", are common there and mean nothing.
func isDeflated(header http.Header) (bool, error) {
	list := strings.ToLower(strings.Join(header.Values("Content-Encoding"), ","))
	codings := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
	codings = slices.DeleteFunc(codings, func(coding string) bool { return coding == "identity" })
	for i, coding := range codings {
		buried := coding == "deflate" && i < len(codings)-1
		if buried || slices.Contains([]string{"br", "compress", "x-compress"}, coding) {
			return false, finalf("the server compresses its answer with %s, which cannot be read: "+
				"ask for another with --header 'Accept-Encoding: gzip'", coding)
		}
	}
	return slices.Contains(codings, "deflate"), nil
}

// inflater unpacks a download whose Content-Encoding is deflate. It stands above the retries, since
// ranges count the bytes as they are sent.
type inflater struct {
	*download
	unpacked io.Reader
}

func (f *inflater) Read(p []byte) (n int, err error) {
	if f.unpacked == nil {
		f.unpacked, err = inflate(bufio.NewReader(f.download))
	}
	if err == nil {
		n, err = f.unpacked.Read(p)
	}
	ended := err == io.EOF //nolint:errorlint // a wrapped EOF is a lost connection
	if err == nil || ended || errors.Is(err, f.failure()) {
		return n, err
	}
	return n, fmt.Errorf("%s: cannot unpack the answer, which the server calls deflate: %w", f.name, err)
}

// inflate reads zlib's format, which the standard means, or the bare one that some servers send.
func inflate(from *bufio.Reader) (io.Reader, error) {
	const method, check = 8, 31 // of a zlib header
	head, _ := from.Peek(2)     // the next read repeats the error
	if len(head) == 2 && head[0]&0x0f == method && (int(head[0])<<8|int(head[1]))%check == 0 {
		return zlib.NewReader(from)
	}
	return flate.NewReader(from), nil
}
