package retry

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"slices"

	"github.com/towline/towline/internal/function"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
)

// Matcher tells which of a source's records the ledger lists as rejects. A file's are known by
// their lines. A query's rows move, so they are known by its key or, without one, by all their values.
type Matcher struct {
	byContent bool
	lines     []int64           // of a file's, from the next one on
	rows      map[rowID][]int64 // the lines of a query's
	key       []string
	left      int64 // those that no record has matched yet
}

type rowID [16]byte

// NewMatcher returns a matcher with no rejects. key holds the fields of a query's key.
func NewMatcher(query bool, key []string) *Matcher {
	return &Matcher{byContent: query, rows: map[rowID][]int64{}, key: key}
}

// Lost counts the rejects of a query that no row has matched.
func (m *Matcher) Lost() int64 {
	if !m.byContent {
		return 0
	}
	return m.left
}

// Add takes the source's next stored reject, by line. That of a query must have its text.
func (m *Matcher) Add(reject job.Reject) {
	m.left++
	if !m.byContent {
		m.lines = append(m.lines, reject.Line)
	} else if id, whole := identify(reject.Text, m.key); whole {
		m.rows[id] = append(m.rows[id], reject.Line)
	}
}

// take returns the line of a record's reject, if it has one. It is given the records in source order.
func (m *Matcher) take(r *record.Record) (line int64, found bool) {
	if !m.byContent {
		for len(m.lines) > 0 && m.lines[0] < r.Line {
			m.lines = m.lines[1:]
		}
		return r.Line, len(m.lines) > 0 && m.lines[0] == r.Line
	}
	if m.left == 0 {
		return 0, false
	}
	id, _ := identify(function.TextOf("", r), m.key)
	lines := m.rows[id]
	if len(lines) == 0 {
		return 0, false
	}
	m.rows[id] = lines[1:]
	m.left--
	return lines[0], true
}

// RowHash returns a hash of what identifies a query's row, which is given as JSON. The ledger stores such hashes.
// whole is false if the text is cut short of that.
func RowHash(text []byte, key []string) (hash uint64, whole bool) {
	id, whole := identify(text, key)
	return binary.BigEndian.Uint64(id[:]), whole
}

// identify takes a query's row as JSON, and its key's fields.
// It fails if the stored text is cut short of what it needs.
func identify(text []byte, fields []string) (id rowID, whole bool) {
	if len(fields) == 0 {
		values := bytes.LastIndex(text, []byte(`"`+record.FileField+`":`))
		sum := sha256.Sum256(text[:max(values, 0)])
		return rowID(sum[:]), values >= 0
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	_, _ = decoder.Token() // the opening brace; an error comes again below
	key := make([][]byte, len(fields))
	for missing := len(key); missing > 0; {
		token, err := decoder.Token()
		var value json.RawMessage
		if err != nil || decoder.Decode(&value) != nil || len(text) == int(decoder.InputOffset()) {
			return id, false
		}
		name, _ := token.(string)
		if at := slices.Index(fields, name); at >= 0 {
			key[at] = value
			missing--
		}
	}
	sum := sha256.Sum256(bytes.Join(key, []byte(",")))
	return rowID(sum[:]), true
}
