package workbook

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/towline/towline/internal/source/xmltoken"
)

// maxText bounds a token, and the text of a row. Excel's cells hold 32,767 characters.
const maxText = 32 << 20

var (
	errCutShort = errors.New("its XML is cut short")
	errTooLong  = fmt.Errorf("a row or a text is longer than the limit of %d MiB", maxText>>20)
)

// tokens reads the XML of one part. A token holds until the next is read.
type tokens struct {
	chunks *bufio.Scanner
	chunk  []byte // whole tokens, not yet returned
	token  xmltoken.Token
}

func newTokens(part io.Reader) *tokens {
	t := &tokens{chunks: bufio.NewScanner(fullReader{part})}
	t.chunks.Buffer(make([]byte, 32<<10), maxText)
	t.chunks.Split(wholeTokens)
	return t
}

// fullReader fills all the room that it is given. A Scanner doubles that room for a long token, and
// so looks through it a few times, not once for each piece that a decompressor gives.
type fullReader struct{ from io.Reader }

func (r fullReader) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = r.from.Read(p[n:])
		n += more
	}
	return n, err
}

// wholeTokens is a bufio.SplitFunc for runs of tokens, none of them cut off.
func wholeTokens(data []byte, atEOF bool) (int, []byte, error) {
	size := len(data)
	if !atEOF {
		size = max(bytes.LastIndexByte(data, '<'), 0)
		// Only in comments and CDATA, which are rare, does a < not start a token.
		if hasDeclaration(data) {
			last := size
			var token xmltoken.Token
			for size = 0; size < last; {
				if token.Read(data[size:]); token.Kind == xmltoken.Short {
					break
				}
				size += token.Size
			}
		}
	}
	if size == 0 {
		return 0, nil, nil
	}
	return size, data[:size], nil
}

// hasDeclaration reports whether data holds "<!". It looks for the rarer of the two bytes.
func hasDeclaration(data []byte) bool {
	first := bytes.IndexByte(data, '!')
	return first >= 0 && bytes.Contains(data[max(first-1, 0):], []byte("<!"))
}

// take uses up a literal, if it comes next.
func (t *tokens) take(literal string) bool {
	if len(t.chunk) < len(literal) || string(t.chunk[:len(literal)]) != literal {
		return false
	}
	t.chunk = t.chunk[len(literal):]
	return true
}

// plain uses up text between two runs of tags, if that comes next and nothing in it is escaped.
// It is how Excel writes nearly every value, and several times faster to read than token by token.
func (t *tokens) plain(opener, closer string) (text []byte, ok bool) {
	before := t.chunk
	if t.take(opener) {
		end := 0
		for text = t.chunk; end < len(text) && !endsPlain[text[end]]; end++ {
		}
		if t.chunk = text[end:]; t.take(closer) {
			return text[:end], true
		}
	}
	t.chunk = before
	return nil, false
}

var endsPlain = [256]bool{'<': true, '&': true, '\r': true, '_': true}

// next returns the next token, with a tag's local name. The part must not end before it.
func (t *tokens) next() (*xmltoken.Token, error) {
	token := &t.token
	if len(t.chunk) == 0 {
		if !t.chunks.Scan() {
			return token, t.failure(errCutShort)
		}
		t.chunk = t.chunks.Bytes()
	}
	token.Read(t.chunk)
	if token.Kind == xmltoken.Short || token.Kind == xmltoken.Invalid {
		return token, t.failure(errors.New("its XML is damaged"))
	}
	t.chunk, token.Name = t.chunk[token.Size:], xmltoken.Local(token.Name)
	return token, nil
}

func (t *tokens) failure(otherwise error) error {
	switch err := t.chunks.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return errTooLong
	case err != nil:
		return err
	}
	return otherwise
}

// drain reads to the part's end, where its checksum is checked.
func (t *tokens) drain() error {
	for t.chunks.Scan() {
	}
	return t.failure(nil)
}

// appendText appends the text of the element that was just opened, and uses up its end. Of a rich
// string that is the text of its runs, without the phonetic guides.
func (t *tokens) appendText(dst []byte, rich bool) ([]byte, error) {
	from, wanted, guide := len(dst), !rich, false
	for depth := 1; depth > 0; {
		token, err := t.next()
		switch {
		case err != nil:
			return dst, err
		case token.Kind == xmltoken.Start:
			depth++
			guide = guide || string(token.Name) == "rPh"
			wanted = !guide && string(token.Name) == "t"
		case token.Kind == xmltoken.End:
			depth--
			guide, wanted = guide && string(token.Name) != "rPh", false
		case !wanted || token.Kind != xmltoken.Text && token.Kind != xmltoken.CDATA:
		case len(dst)+len(token.Body) > maxText:
			return dst, errTooLong
		case xmltoken.IsPlain(token.Body):
			dst = append(dst, token.Body...)
		default:
			if dst, err = xmltoken.AppendText(dst, token.Body, token.Kind); err != nil {
				return dst, err
			}
		}
	}
	if bytes.Contains(dst[from:], []byte("_x")) {
		dst = append(dst[:from], unescape(dst[from:])...)
	}
	return dst, nil
}

// unescape undoes the _x000D_ form that a workbook gives characters that XML cannot hold.
func unescape(text []byte) []byte {
	const size = len("_x000D_")
	unit := func(at int) (rune, bool) {
		if at+size > len(text) || text[at] != '_' || text[at+1] != 'x' || text[at+size-1] != '_' {
			return 0, false
		}
		code, err := strconv.ParseUint(string(text[at+2:at+size-1]), 16, 16)
		return rune(code), err == nil
	}
	var out []byte
	for at := 0; at < len(text); {
		r, ok := unit(at)
		low, _ := unit(at + size)
		switch pair := utf16.DecodeRune(r, low); {
		case ok && pair != utf8.RuneError:
			out, at = utf8.AppendRune(out, pair), at+2*size
		case ok && utf8.ValidRune(r):
			out, at = utf8.AppendRune(out, r), at+size
		default:
			out, at = append(out, text[at]), at+1
		}
	}
	return out
}
