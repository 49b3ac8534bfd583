// Package retry finds the records of a job's stored rejects in its sources, keeps them on disk, and tells which may be
// tried again without overwriting a later record. The streamer decides whether a run retries, and lands the records.
//
// It may import function, job, plan, record, source, spool and transform.
package retry

import (
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/spool"
)

// Fate is what becomes of a stored reject.
type Fate uint8

// The fates.
const (
	Tried     Fate = iota
	Overtaken      // a later record of its key has set all that it would, so it leaves the list
	Held           // a later record of its key may have landed, so it stays on the list
)

// Record is a rejected record in a Spool.
type Record struct {
	Line int64
	Fate Fate

	offset int64
	size   int
	fields uint64 // a digest of the names of the fields that it has
}

// Spool keeps rejected records, each as source.AppendParsed has it. Its zero value is empty, and must be closed.
type Spool struct{ file spool.Spool }

// Close removes its file.
func (s *Spool) Close() error { return s.file.Close() }

// Pick keeps those of a source's next records that are stored rejects. It returns a Record, or nil, for each.
func (s *Spool) Pick(stored *Matcher, records []record.Record) ([]*Record, error) {
	found := make([]*Record, len(records))
	for i := range records {
		line, is := stored.take(&records[i])
		if !is {
			continue
		}
		records[i].Line = line
		data := source.AppendParsed(nil, &records[i])
		found[i] = &Record{Line: line, offset: s.file.Size(), size: len(data)}
		if _, err := s.file.Write(data); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// Cut reads as many of some records as a limit allows, and at least the first.
func (s *Spool) Cut(records []*Record, limit source.Limit) (source.Cut, error) {
	cut := source.Cut{Line: records[0].Line}
	for _, each := range records {
		from := len(cut.Data)
		if from > 0 && (cut.Records >= limit.Records || from+each.size > limit.Bytes) {
			break
		}
		cut.Data = append(cut.Data, make([]byte, each.size)...)
		if _, err := s.file.ReadAt(cut.Data[from:], each.offset); err != nil {
			return cut, err
		}
		cut.Records++
		cut.Watermark.Retried = append(cut.Watermark.Retried, each.Line)
	}
	return cut, nil
}
