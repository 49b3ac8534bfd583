package csv

import (
	"bytes"
	"slices"
	"strings"
)

// escapedNull is how MySQL's INTO OUTFILE and PostgreSQL's COPY write NULL.
const escapedNull = `\N`

// backslashAdvice ends a message about a fault that backslash escapes would explain.
const backslashAdvice = "; if a backslash escapes the character after it, add --escape backslash"

// isEscaped reports whether a backslash takes the byte at a position as text. A backslash before
// \r\n takes both.
func (d *dialect) isEscaped(data []byte, at int) bool {
	if !d.backslash {
		return false
	}
	if at > 0 && data[at] == '\n' && data[at-1] == '\r' {
		at--
	}
	backslashes := at - len(bytes.TrimRight(data[:at], `\`))
	return backslashes%2 == 1
}

// indexUnescaped returns the position of the next c that is not escaped, or the end of data.
func (d *dialect) indexUnescaped(data []byte, from int, c byte) int {
	at := indexOrEnd(data, from, c)
	for d.backslash && at < len(data) && d.isEscaped(data, at) {
		at = indexOrEnd(data, at+1, c)
	}
	return at
}

// escapeAdvice returns backslashAdvice if a faulty row has a backslash before a quote, a separator
// or its end, and else "".
func (d *dialect) escapeAdvice(row []byte) string {
	escapes := bytes.Contains(row, []byte(`\"`)) || bytes.HasSuffix(row, []byte(`\`)) ||
		bytes.Contains(row, append([]byte(`\`), d.separator...))
	if escapes && !d.backslash {
		return backslashAdvice
	}
	return ""
}

// unescape returns the text of a field that has backslash escapes or, if it is quoted, doubled quotes.
func (s *fieldSplitter) unescape(field []byte, quoted bool) []byte {
	const letters, meanings = "0bfnrtvZ", "\x00\b\f\n\r\t\v\x1a"
	from := len(s.text)
	for at := 0; at < len(field); at++ {
		c := field[at]
		if at+1 < len(field) && (c == '\\' || c == '"' && quoted) {
			at++
			c = field[at]
			if i := strings.IndexByte(letters, c); i >= 0 {
				c = meanings[i]
			}
		}
		s.text = append(s.text, c)
	}
	return slices.Clip(s.text[from:])
}
