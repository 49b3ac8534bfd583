package streamer

import (
	"bytes"
	"context"
	"fmt"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/spool"
	"github.com/towline/towline/internal/transform"
)

// retry holds the rejected records of a run's sources. They are read from the sources, since a stored
// text may be cut short or masked, and all are found before the first lands.
type retry struct {
	sources []*retrySource
	records spool.Spool // each as source.AppendParsed has it
	lost    int64       // rejects whose records their query no longer gives
	only    bool        // the run reads nothing else
	unread  bool        // the job has more to do than its rejects
}

type retrySource struct {
	*input
	layout  source.Layout
	rejects []*rejected // in source order
}

// rejected is a record in a retry's spool.
type rejected struct {
	line, offset int64
	size         int
	fate         retryFate
	fields       uint64 // a digest of the names of the fields that it has
}

type retryFate uint8

const (
	tried     retryFate = iota
	overtaken           // a later record of its key has set all that it would, so it leaves the list
	held                // a later record of its key may have landed, so it stays on the list
)

func (t *retry) count(fate retryFate) (n int64) {
	for _, s := range t.sources {
		for _, each := range s.rejects {
			if each.fate == fate {
				n++
			}
		}
	}
	return n
}

func (t *retry) close() error {
	if t == nil {
		return nil
	}
	return t.records.Close()
}

// findRejected fills the retry. A keyed job reads all its sources, since any later record may have
// a reject's key.
func (r *run) findRejected(ctx context.Context) error {
	defer r.coord.surveying()()
	later, err := r.newLaterKeys(ctx)
	for _, in := range r.inputs {
		wanted := in.stored.Rejects > 0 && (r.spec.RetryRejects || r.tableChangedSinceRejects(in))
		if err == nil && (wanted || r.spec.Target.Mode != job.Append) {
			err = r.findIn(ctx, in, later)
		}
	}
	return err
}

func (r *run) findIn(ctx context.Context, in *input, later *laterKeys) error {
	reader, err := in.source.Open(ctx, job.Watermark{})
	if err != nil {
		return err
	}
	defer reader.Close()
	s := &retrySource{input: in, layout: reader.Layout()}
	s.layout.Spellings = r.withFlags(in.from.Spellings, zeroFills(s.layout.Columns))
	if in.source.Traits().Repeats {
		s.layout.Arrays = mapping.Documents(r.spec.Target, r.table)
	}
	var parser transform.Parser
	stored, err := r.storedRejects(ctx, s)
	if err != nil {
		return err
	}
	r.retry.sources = append(r.retry.sources, s)
	err = r.readCommitted(ctx, in, reader, func(cut source.Cut) error {
		records, err := parser.Parse(in.name, &s.layout, cut.Data, cut.Line)
		if err != nil {
			return err
		}
		found, err := r.retry.pick(s, stored, records)
		if err != nil {
			return err
		}
		return later.see(ctx, in.name, records, found)
	})
	if stored.byContent {
		r.retry.lost += stored.left
	}
	return err
}

// pick spools those of the records that are rejects. It returns what it made of each, or nil.
func (t *retry) pick(s *retrySource, stored *storedRejects, records []record.Record) ([]*rejected, error) {
	found := make([]*rejected, len(records))
	for i := range records {
		line, is := stored.take(&records[i])
		if !is {
			continue
		}
		records[i].Line = line
		data := source.AppendParsed(nil, &records[i])
		found[i] = &rejected{line: line, offset: t.records.Size(), size: len(data)}
		s.rejects = append(s.rejects, found[i])
		if _, err := t.records.Write(data); err != nil {
			return nil, fmt.Errorf("the rejects of %s: %w", s.name, err)
		}
	}
	return found, nil
}

// readCommitted visits the cuts below a file's watermark, and then checks that they are what was
// committed. A query is read whole, as it is now.
func (r *run) readCommitted(ctx context.Context, in *input, reader source.Reader, visit func(source.Cut) error) error {
	isQuery := r.isQuery()
	var at job.Watermark
	for !at.Done && (isQuery || at.Records < in.from.Records) {
		limit := scanLimit
		if !isQuery {
			limit.Records = int(min(int64(limit.Records), in.from.Records-at.Records))
		}
		cut, err := reader.Cut(ctx, limit)
		if err == nil {
			err = visit(cut)
		}
		if err != nil {
			return err
		}
		at = cut.Watermark
	}
	if isQuery {
		return nil
	}
	same := at.Records == in.from.Records && bytes.Equal(at.State, in.from.State)
	if in.from.Records > 0 && (!same || in.from.Format != reader.Layout().Format) {
		return fmt.Errorf("%s %w: it is not as it was when its records were rejected", in.name, source.ErrChanged)
	}
	if !at.Done {
		next, err := reader.Cut(ctx, source.Limit{Records: 1, Bytes: 1})
		r.retry.unread = r.retry.unread || err != nil || next.Records > 0
	}
	return nil
}
