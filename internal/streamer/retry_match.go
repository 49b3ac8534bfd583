package streamer

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"slices"

	"github.com/towline/towline/internal/function"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/record"
)

// storedRejects tells which of a source's records the ledger lists as rejects. A file's are known by
// their lines. A query's rows move, so they are known by its key or, without one, by all their values.
type storedRejects struct {
	byContent bool
	lines     []int64           // of a file's, from the next one on
	rows      map[rowID][]int64 // the lines of a query's
	key       []string
	left      int64 // those that no record has matched yet
}

type rowID [16]byte

func (id rowID) hash() uint64 { return binary.BigEndian.Uint64(id[:]) }

func (r *run) storedRejects(ctx context.Context, s *retrySource) (*storedRejects, error) {
	stored := &storedRejects{byContent: r.isQuery(), rows: map[rowID][]int64{}, key: s.layout.Key}
	if s.stored.Rejects == 0 {
		return stored, nil
	}
	return stored, r.eachReject(ctx, job.ListRejects{Source: s.name, Texts: stored.byContent}, stored.add)
}

// eachReject visits a source's stored rejects, by line.
func (r *run) eachReject(ctx context.Context, list job.ListRejects, visit func(job.Reject)) error {
	for {
		reply, err := r.call(ctx, protocol.Call{Rejects: &list})
		if err != nil || len(reply.Rejects) == 0 {
			return err
		}
		for _, reject := range reply.Rejects {
			visit(reject)
			list.After = reject.Line
		}
	}
}

func (s *storedRejects) add(reject job.Reject) {
	s.left++
	if !s.byContent {
		s.lines = append(s.lines, reject.Line)
	} else if id, whole := identify(reject.Text, s.key); whole {
		s.rows[id] = append(s.rows[id], reject.Line)
	}
}

// take returns the line of a record's reject, if it has one. It is given the records in source order.
func (s *storedRejects) take(r *record.Record) (line int64, found bool) {
	if !s.byContent {
		for len(s.lines) > 0 && s.lines[0] < r.Line {
			s.lines = s.lines[1:]
		}
		return r.Line, len(s.lines) > 0 && s.lines[0] == r.Line
	}
	if s.left == 0 {
		return 0, false
	}
	id, _ := identify(function.TextOf("", r), s.key)
	lines := s.rows[id]
	if len(lines) == 0 {
		return 0, false
	}
	s.rows[id] = lines[1:]
	s.left--
	return lines[0], true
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
