package source

import "bytes"

// Joined reports whether a record may be several that stray quotes made into one: it is CSV, and
// one of its later lines has separators enough for a record.
func (l *Layout) Joined(raw []byte) bool {
	if l.Format != CSV {
		return false
	}
	later := false
	for line := range bytes.FieldsFuncSeq(raw, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if later && bytes.Count(line, []byte(l.Delimiter))+1 >= l.Margin+len(l.Fields) {
			return true
		}
		later = true
	}
	return false
}
