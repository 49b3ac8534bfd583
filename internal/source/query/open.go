package query

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
)

func (q *query) Open(ctx context.Context, from job.Watermark) (source.Reader, error) {
	open, refusal := q.open, errOwnRows
	if q.writes.removes() {
		open, refusal = q.fromStart, errOwnSync
	}
	r, err := open(ctx, from, zoneOf(from))
	stopped := !from.Done || q.writes.target.Mode != job.Append
	switch {
	case errors.Is(err, source.ErrChanged) && ReadsTarget(q) && stopped: // the job must not start again by itself
		return nil, withName(q.name, refusal)
	case err != nil:
		return nil, err
	}
	return r, nil
}

func (q *query) open(ctx context.Context, from job.Watermark, zone db.Zone) (*reader, error) {
	var r *reader
	s := &session{Session: db.Session{DB: q.db, Zone: zone}}
	defer s.Close()
	if err := retry(ctx, func() error {
		at, err := q.readState(from)
		if err != nil {
			return err
		}
		r = &reader{name: q.name, perGroup: q.spec.PerGroup, finished: from.Done, at: at, records: from.Records}
		r.ended = from.Done && q.writes.overwrites() // its run was stopped after its last batch
		if q.writes.removes() {
			r.digest = xxhash.New()
		}
		return q.prepare(ctx, s, r, from)
	}); err != nil {
		return nil, withName(q.name, err)
	}

	if r.list != nil {
		q.groups.Store(r.list.count)
	}
	fetching, stop := context.WithCancel(context.WithoutCancel(ctx))
	r.stop = stop
	if r.ended {
		return r, nil
	}
	parts := q.parts(r.plan, r.at)
	if r.late != nil {
		parts = slices.Values(slices.AppendSeq([]*part{{args: q.args, late: r.late}}, parts))
	}
	go fetchAll(fetching, r.plan, &r.queue, parts)
	// Without a key, or with one page, only reading shows whether the rows still fit the watermark.
	if (!r.plan.paged || r.at.Whole != 0) && r.at.Rows > 0 && !r.pull(ctx, time.Time{}) {
		err := r.failure(ctx)
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// parts yields what is left of a reader's query: its groups, or all of it as one.
func (q *query) parts(p *plan, at state) iter.Seq[*part] {
	if p.list != nil {
		return p.list.parts(at)
	}
	return slices.Values([]*part{{args: q.args, from: at.partProgress}})
}

// prepare gives a reader its list of groups and its plan.
func (q *query) prepare(ctx context.Context, s *session, r *reader, from job.Watermark) error {
	args, shared := q.args[:q.first.params], 0
	first, err := describe(ctx, s, q.first, args)
	if err != nil {
		return err
	}
	rows := first
	if q.each != nil {
		if err := q.readList(ctx, s, r, first, from); err != nil {
			return err
		}
		// The fetchers' connections are made meanwhile. A fetcher reports what fails here.
		for range min(r.list.count-r.at.Groups, maxFetchers) {
			go func() { _ = q.db.PingContext(ctx) }()
		}
		args, shared = r.list.firstArgs(), len(r.list.shared)
		if rows, err = describe(ctx, s, q.each, args); err != nil {
			return fmt.Errorf("%s: %w", eachFlag, err)
		}
	}
	if err := rows.askCatalog(ctx); err != nil {
		return err
	}
	if r.plan, err = newPlan(ctx, s, rows, q.spec.By, args); err != nil {
		return err
	}
	if err := q.writes.planBackfill(ctx, r.plan, shared); err != nil {
		return err
	}
	r.plan.list = r.list
	q.latest.Store(r.plan)
	if err := q.prepareSince(ctx, s, r, from); err != nil {
		return err
	}
	if err := q.checkList(ctx, s, r, first); err != nil || r.ended {
		return err
	}
	if err := r.at.checkKey(r.plan); err != nil {
		return err
	}
	return q.findLate(ctx, s, r, from)
}

func (q *query) readList(ctx context.Context, s *session, r *reader, groups *result, from job.Watermark) (err error) {
	// Of a list's columns, only a BIT is read by what the catalog says.
	if slices.ContainsFunc(groups.fields, func(f field) bool { return f.Type.Kind == column.Bit }) {
		if err := groups.askCatalog(ctx); err != nil {
			return err
		}
	}
	r.list = &groupList{fields: groups.fields, shared: q.args}
	switch own := len(groups.fields); {
	case q.each.params == own+len(q.args):
	case q.each.params == own && q.first.params == len(q.args):
		r.list.shared = nil
	default:
		return job.Usagef("--each has %d of ? and needs %d: one for each --arg, "+
			"then one for each column of --query (%s)",
			q.each.params, own+len(q.args), strings.Join(namesOf(groups.fields), ", "))
	}
	// The list must be read in the same zone as its groups, and their columns may decide that.
	if _, err := describe(ctx, s, q.each, r.list.firstArgs()); err != nil {
		return fmt.Errorf("%s: %w", eachFlag, err)
	}
	if from.Records > 0 {
		return r.list.restore(from.Kept, r.at)
	}
	r.kept, err = r.list.fetch(ctx, s, groups.whole(q.args[:q.first.params]))
	r.at = state{List: r.list.sum()}
	return err
}
