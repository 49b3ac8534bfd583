package query

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
)

const (
	// maxOverlapRows bounds the rows of an overlap whose hashes are kept, at 8 bytes each.
	maxOverlapRows = 1_000_000
	// smallList is the size in bytes up to which each watermark has all those hashes. A longer list is
	// stored when it has grown by an eighth, so a killed run may have that many computed once more.
	smallList = 64 << 10
)

var errNoMark = changedError("the mark of --since that it began from is gone")

// sinceState is what a run by --since fixes before its first row. That of a completed run is the next one's mark.
type sinceState struct {
	Floor   string    `json:"floor,omitempty"`  // it reads the rows past this time; empty is all
	Latest  string    `json:"latest,omitempty"` // the column's latest time
	Seen    time.Time `json:"seen"`             // when a run first found that to be the latest
	Started time.Time `json:"started"`
	Skipped int64     `json:"skipped,omitempty"` // rows that the last run had read as they are
}

// since picks the rows of a run by --since.
type since struct {
	field  field
	at     int      // its position
	floor  string   // see sinceState
	next   []byte   // the next run may read the rows past this time again
	hashed []int    // the fields by which a row is known to be unchanged
	done   []uint64 // the sorted hashes of the rows that the last run read in its overlap
	stored int      // how much of this run's list the last watermark had

	// If the last run had rejects, all rows are fetched, since those may have any time.
	rejected RowTest
	row      record.Record
	key      []string
}

// RowTest reports something of a row. key names the fields that tell it from others, if any do.
type RowTest func(row *record.Record, key []string) bool

// Since gives a query, before it is opened, the last watermark of the last run that completed. rejected
// reports whether that run rejected a row, and is nil if it rejected none.
func Since(s source.Source, mark job.Watermark, rejected RowTest) {
	q := s.(*query)
	q.mark, q.rejected = &mark, rejected
}

// prepareSince fixes which rows a run by --since reads.
func (q *query) prepareSince(ctx context.Context, s *session, r *reader, from job.Watermark) (err error) {
	p, name := r.plan, q.spec.Since
	at := p.position(name)
	switch {
	case name == "":
		return nil
	case at < 0:
		return job.Usagef("--since %s: --query has no such column; it has %s",
			name, strings.Join(namesOf(p.fields), ", "))
	case !p.paged:
		return job.Usagef("--since reads in pages, and the query has no key; name unique columns with --by")
	}
	p.since = &since{field: p.fields[at], at: at, rejected: q.rejected, key: p.layout().Key}
	p.since.row.Header = &record.Header{}
	for _, f := range p.fields {
		p.since.row.Header.Fields = append(p.since.row.Header.Fields, record.Field{Name: f.Name})
	}
	var last state
	if q.mark != nil {
		if err := json.Unmarshal(q.mark.State, &last); err != nil {
			return fmt.Errorf("the mark of --since is damaged; run the job with --restart: %w", err)
		}
		for hash := range slices.Chunk(q.mark.Kept, hashSize) {
			p.since.done = append(p.since.done, binary.BigEndian.Uint64(hash))
		}
		slices.Sort(p.since.done)
	}
	if r.at.Since == nil {
		if r.at.Since, err = q.beginSince(ctx, s, p, last.Since); err != nil {
			return err
		}
	} else if r.at.Since.Floor != "" && q.mark == nil {
		return errNoMark
	}
	r.read = slices.Clip(from.Kept)
	p.since.floor, p.since.next = r.at.Since.Floor, []byte(earlier(r.at.Since.Latest, q.spec.Overlap))
	q.writes.hashFields(p)
	return nil
}

// beginSince returns the state of a run that follows the one with last, which may be nil.
func (q *query) beginSince(ctx context.Context, s *session, p *plan, last *sinceState) (*sinceState, error) {
	now, f := time.Now(), p.since.field
	at := &sinceState{Seen: now, Started: now}
	// One row that is dated far ahead must not hide all later changes.
	ask := p.selecting([]field{f}, q.args)
	ask.add(fmt.Sprintf(" WHERE %s <= CURRENT_TIMESTAMP ORDER BY %[1]s DESC LIMIT 1", p.ref(f)))
	err := s.each(ctx, ask, []field{f}, func(row []byte) error {
		values, _, err := source.ReadRow(nil, row)
		if err == nil && !bytes.HasPrefix(values[0].Data, []byte("0000")) {
			at.Latest = string(values[0].Data)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if at.Latest != "" && earlier(at.Latest, 0) == "" {
		return nil, job.Usagef("--since %s: %.40q is not a date with a time of day; "+
			"select the column as a DATETIME or TIMESTAMP", f.Name, at.Latest)
	}
	if last == nil {
		return at, nil
	}
	if at.Latest <= last.Latest {
		at.Latest, at.Seen = last.Latest, last.Seen
	}
	// A run that began an overlap after the latest time was seen has found all that committed late.
	if at.Floor = last.Latest; last.Started.Sub(last.Seen) < q.spec.Overlap {
		at.Floor = earlier(last.Latest, q.spec.Overlap)
	}
	return at, nil
}

// earlier moves a time back, and rounds it down to a second. It is empty for what is no time.
func earlier(moment string, by time.Duration) string {
	seconds := moment[:min(len(moment), len(time.DateTime))]
	t, err := time.Parse(time.DateTime, strings.Replace(seconds, "T", " ", 1))
	if err != nil {
		return ""
	}
	return t.Add(-by).Format(time.DateTime)
}

// hashFields chooses the fields by which a row is known to be unchanged. That is all, but a backfill
// changes some itself, so its rows go by their key and their time, which it leaves as it is.
func (w *jobTarget) hashFields(p *plan) {
	b := p.backfill
	if b == nil || !b.Checked {
		for at := range p.fields {
			p.since.hashed = append(p.since.hashed, at)
		}
		return
	}
	p.since.hashed = []int{p.since.at}
	for _, at := range w.Table.Key {
		p.since.hashed = append(p.since.hashed, b.Fields[at])
	}
	f, at := p.since.field, slices.Index(b.Fields, p.since.at)
	if at >= 0 && f.Table.Storage[column.Position(f.Table.Columns, f.Origin)].Stamped {
		b.Stamps = []int{at}
	}
}

// addSinceFilter adds the condition that a row's time has moved, or is not known.
func (p *plan) addSinceFilter(q *command) {
	if p.since == nil || p.since.floor == "" || p.since.rejected != nil {
		return
	}
	f := p.since.field
	q.add(" AND (")
	p.compare(q, f, ">", record.Value{Kind: record.Time, Data: []byte(p.since.floor)})
	if f.Nullable {
		q.add(" OR " + p.ref(f) + " IS NULL")
	}
	q.add(")")
}

// isDone reports whether a row has landed as it is. It lists one that the next run may read again.
func (r *reader) isDone(values []record.Value) bool {
	s := r.plan.since
	if s == nil {
		return false
	}
	hash := xxhash.Sum64(r.pick(values, s.hashed))
	moment := values[s.at]
	overlaps := moment.Kind == record.Null || bytes.Compare(moment.Data, s.next) >= 0
	if overlaps && len(r.read) < maxOverlapRows*hashSize {
		r.read = binary.BigEndian.AppendUint64(r.read, hash)
	}
	if s.row.Values = values; s.rejected != nil {
		if s.rejected(&s.row, s.key) {
			return false
		}
		if moment.Kind != record.Null && string(moment.Data) <= s.floor {
			return true
		}
	}
	_, done := slices.BinarySearch(s.done, hash)
	if done {
		r.at.Since.Skipped++
	}
	return done
}

// endSince completes a cut of a run by --since.
func (r *reader) endSince(cut *source.Cut) {
	s, at := r.plan.since, r.at.Since
	if s == nil {
		return
	}
	if size := len(r.read); cut.Watermark.Done || size > s.stored && (size <= smallList || size > s.stored+s.stored/8) {
		cut.Watermark.Kept, s.stored = r.read, size
	}
	if cut.Watermark.Done && at.Floor != "" {
		cut.Notes = append(cut.Notes, fmt.Sprintf("read the rows whose %s is after %s, "+
			"and left out %d that the last run had read as they are", s.field.Name, at.Floor, at.Skipped))
	}
	if cut.Watermark.Done && s.rejected != nil {
		cut.Notes = append(cut.Notes, "the rows that the last run rejected were tried again")
	}
	if cut.Watermark.Done && len(r.read) >= maxOverlapRows*hashSize {
		cut.Notes = append(cut.Notes, fmt.Sprintf("the overlap has over %d rows, "+
			"so the next run computes the others again; a shorter --overlap has fewer", maxOverlapRows))
	}
}
