package streamer

import (
	"context"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/streamer/retry"
	"github.com/towline/towline/internal/streamer/window"
)

// writeRetry lands the run's retry, if it has one, in batches of its own. It leaves the window open and empty.
func (r *run) writeRetry(ctx context.Context) error {
	t, c := r.retry, r.coord
	if t == nil {
		return nil
	}
	r.noteRetry()
	for _, s := range t.sources {
		if err := r.cutRejected(ctx, s); err != nil {
			return err
		}
	}
	if err := c.flush(ctx); err != nil {
		return err
	}
	for _, s := range t.sources {
		c.update(func() { s.shared, s.surveyed = nil, false })
		if err := r.settleRetry(ctx, s); err != nil {
			return err
		}
	}
	r.limited = r.limited || t.only && t.unread
	c.update(c.window.Stream)
	return nil
}

func (r *run) cutRejected(ctx context.Context, s *retrySource) error {
	c, layout := r.coord, s.layout
	layout.Parsed = true
	shared := &window.Source{Name: s.name, Layout: &layout}
	c.update(func() { s.shared = shared })
	notTried := func(each *retry.Record) bool { return each.Fate != retry.Tried }
	left := slices.DeleteFunc(slices.Clone(s.rejects), notTried)
	for len(left) > 0 {
		limit, err := c.demand(ctx)
		if err != nil {
			return err
		}
		if limit, r.limited = r.withinLimit(limit); r.limited {
			return nil
		}
		cut, err := r.retry.records.Cut(left, limit)
		if err != nil {
			return err
		}
		left, r.read = left[cut.Records:], r.read+int64(cut.Records)
		c.update(func() { c.window.Add(shared, cut, -1) })
	}
	return nil
}

// settleRetry removes a source's overtaken rejects, and records the table that the others were tried with.
func (r *run) settleRetry(ctx context.Context, s *retrySource) error {
	if r.limited || s.stored.rejects == 0 {
		return nil
	}
	var lines []int64
	for _, each := range s.rejects {
		if each.Fate == retry.Overtaken {
			lines = append(lines, each.Line)
		}
	}
	for some := range slices.Chunk(lines, window.BatchRows) {
		settle := job.Settle{Source: s.name, Overtaken: some}
		if _, err := r.call(ctx, protocol.Call{Settle: &settle}); err != nil {
			return err
		}
	}
	r.changeFrom(s.input, func(from *job.Watermark) { from.Table = r.tableDigest() })
	_, err := r.call(ctx, protocol.Call{Settle: &job.Settle{Source: s.name, Table: s.from.Table}})
	return err
}

// noteRetry accounts for every stored reject.
func (r *run) noteRetry() {
	t := r.retry
	say := func(n int64, what string) {
		if n > 0 {
			r.notes.add(fmt.Sprintf("%s: %d", what, n))
		}
	}
	switch {
	case !r.spec.RetryRejects && t.only:
		r.notes.add("the table has changed, so the stored rejects were tried again, and no other record")
	case !r.spec.RetryRejects:
		r.notes.add("the table has changed, so the stored rejects were tried again")
	case t.count(retry.Tried)+t.count(retry.Overtaken)+t.count(retry.Held)+t.lost == 0:
		r.notes.add("the job has no stored rejects, so nothing was written")
	}
	say(t.count(retry.Overtaken), "rejects that left the list, since a later record of their key has landed")
	say(t.count(retry.Held), "rejects that were not tried, since they could overwrite a later record of their key")
	say(t.lost, "rejects that were not tried, since the query no longer gives their rows")
	if t.only && t.unread {
		r.notes.add("only the rejects were run; the job has more to do, without --retry-rejects")
	}
}
