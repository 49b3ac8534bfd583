package streamer

import (
	"bytes"
	"context"
	"fmt"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/plan"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/streamer/retry"
	"github.com/towline/towline/internal/transform"
)

// retryState holds the rejected records of a run's sources. They are read from the sources, since a stored
// text may be cut short or masked, and all are found before the first lands.
type retryState struct {
	sources []*retrySource
	records retry.Spool
	lost    int64 // rejects whose records their query no longer gives
	only    bool  // the run reads nothing else
	unread  bool  // the job has more to do than its rejects
}

type retrySource struct {
	*input
	layout  source.Layout
	rejects []*retry.Record // in source order
}

func (t *retryState) count(fate retry.Fate) (n int64) {
	for _, s := range t.sources {
		for _, each := range s.rejects {
			if each.Fate == fate {
				n++
			}
		}
	}
	return n
}

func (t *retryState) close() error {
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
		wanted := in.stored.rejects > 0 && (r.spec.RetryRejects || r.tableChangedSinceRejects(in))
		if err == nil && (wanted || r.spec.Target.Mode != job.Append) {
			err = r.findIn(ctx, in, later)
		}
	}
	return err
}

// newLaterKeys returns nil if no record can overwrite another.
func (r *run) newLaterKeys(ctx context.Context) (*retry.LaterKeys, error) {
	target, spec, doubted := r.spec.Target, r.spec.Function, false
	if !target.Keyed() || target.ByLine || len(r.table.Key) == 0 {
		return nil, nil
	}
	if !spec.Pure() {
		spec = job.Function{Where: spec.Where}
		doubted = r.any(func(in *input) bool { return in.stored.doubted })
	}
	t, err := transform.New(spec, target, r.table)
	if err != nil {
		return nil, err
	}
	identities, err := plan.NewIdentities(ctx, r.ask, r.table)
	return retry.NewLaterKeys(t, identities, doubted), err
}

func (r *run) findIn(ctx context.Context, in *input, later *retry.LaterKeys) error {
	reader, err := in.source.Open(ctx, job.Watermark{})
	if err != nil {
		return err
	}
	defer reader.Close()
	s := &retrySource{input: in, layout: reader.Layout()}
	s.layout.Spellings = r.withFlags(in.from.Spellings, statedSpellings(s.layout.Columns))
	if in.source.Traits().Repeats {
		s.layout.Arrays = mapping.Documents(r.spec.Target, r.table)
	}
	var parser transform.Parser
	stored := retry.NewMatcher(r.isQuery(), s.layout.Key)
	if in.stored.rejects > 0 {
		if err := r.eachReject(ctx, job.ListRejects{Source: in.name, Texts: r.isQuery()}, stored.Add); err != nil {
			return err
		}
	}
	r.retry.sources = append(r.retry.sources, s)
	err = r.readCommitted(ctx, in, reader, func(cut source.Cut) error {
		records, err := parser.Parse(in.name, &s.layout, cut.Data, cut.Line)
		if err != nil {
			return err
		}
		found, err := r.retry.records.Pick(stored, records)
		if err != nil {
			return fmt.Errorf("the rejects of %s: %w", in.name, err)
		}
		for _, each := range found {
			if each != nil {
				s.rejects = append(s.rejects, each)
			}
		}
		return later.See(ctx, in.name, records, found)
	})
	r.retry.lost += stored.Lost()
	return err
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
