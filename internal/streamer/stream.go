package streamer

import (
	"context"
	"sync"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/streamer/window"
)

// stream cuts the sources as the window wants, and returns once all of it is committed.
func (r *run) stream(ctx, alive context.Context) error {
	defer r.serve(alive)()
	err := r.writeRetry(ctx)
	if err == nil {
		err = r.cutAll(ctx)
	}
	if err := r.coord.drain(ctx, alive, err); err != nil {
		return err
	}
	return r.redoStale(ctx, alive)
}

// serve lets members take the run's items until stop is called.
func (r *run) serve(alive context.Context) (stop func()) {
	c := r.coord
	setup := protocol.Setup{Run: r.id, Function: r.spec.Function, Table: r.withBackfill(r.table)}
	setup.Function.Code, setup.KeepsCalls = protocol.SpellCode(r.id.ID, setup.Function.Code), r.keepsCalls
	c.adopt(setup)
	c.enter("")

	alive, cancel := context.WithCancel(alive)
	var resolving sync.WaitGroup
	resolving.Go(func() {
		if err := r.unblockItems(alive, setup); alive.Err() == nil {
			c.fail(err)
		}
	})
	return func() {
		cancel()
		resolving.Wait()
		c.update(c.noteSuspect)
	}
}

func (r *run) cutAll(ctx context.Context) error {
	progress := newProgress(r.inputs)
	for _, in := range r.inputs {
		if !in.complete && !r.limited {
			if err := r.appendSource(ctx, in, progress); err != nil {
				return err
			}
		}
		progress.pass(in)
	}
	return nil
}

func (r *run) cut(ctx context.Context, in *input, progress *progress) error {
	if err := r.prepare(ctx, in); err != nil {
		return err
	}
	c := r.coord
	shared := &window.Source{Name: in.name, Layout: in.layout}
	c.update(func() {
		in.shared, in.sample, in.records = shared, noSample, in.from.Records
		shared.Columns, shared.Table = r.columnsDigest(in), r.tableDigest()
	})
	for {
		limit, err := c.demand(ctx)
		if err != nil {
			return err
		}
		cut, more, err := r.next(ctx, in, limit)
		if err != nil || r.limited {
			return err
		}
		if cut.Watermark.LeftOutKeys, err = r.leftOutKeys(ctx, in, cut.LeftOut); err != nil {
			return err
		}
		r.reached = cut.Watermark
		c.update(func() { c.window.Add(shared, cut, progress.at(in, cut)) })
		if !more {
			return in.closeReader()
		}
	}
}

// next cuts a source's next records, unless the run has reached --limit.
func (r *run) next(ctx context.Context, in *input, limit source.Limit) (cut source.Cut, more bool, err error) {
	if limit, r.limited = r.withinLimit(limit); r.limited {
		return cut, false, nil
	}
	if in.until > 0 {
		limit.Records = int(min(int64(limit.Records), in.until-in.records))
	}
	cut, err = in.reader.Cut(ctx, limit)
	r.read, in.records = r.read+int64(cut.Records), cut.Watermark.Records
	if err != nil || !cut.Watermark.Done {
		return cut, in.until == 0 || in.records < in.until, err
	}
	r.notes.add(cut.Notes...)
	return cut, false, r.checkEnd(in, cut)
}

// withinLimit shortens a cut to what --limit leaves, and reports whether that is nothing.
func (r *run) withinLimit(limit source.Limit) (_ source.Limit, reached bool) {
	if most := r.spec.Limit; most > 0 {
		limit.Records = int(min(int64(limit.Records), most-r.read))
		return limit, r.read >= most
	}
	return limit, false
}

// unblockItems does what items under way turn out to need: a table for a program's first answers, or a
// survey of a source whose spellings its first records did not settle. It returns only errors.
func (r *run) unblockItems(ctx context.Context, setup protocol.Setup) error {
	c := r.coord
	for {
		var answers mapping.Survey
		var late *input
		var why unsettled
		if err := c.await(ctx, func() bool {
			if len(c.unsettled) > 0 {
				for _, in := range r.inputs {
					if why = c.unsettled[in.shared]; why.value != "" {
						late = in
						return true
					}
				}
			}
			if c.window.NeedsTable() {
				answers.Merge(c.survey)
			}
			return c.window.NeedsTable()
		}); err != nil {
			return err
		}

		if late != nil {
			if err := r.settleLate(ctx, late, why); err != nil {
				return err
			}
			continue
		}
		if err := r.createFor(ctx, &answers); err != nil {
			return err
		}
		setup.Table = r.table
		c.adopt(setup)
	}
}

// runUnplanned commits the sources' records as they come.
func (r *run) runUnplanned(ctx, alive context.Context, begin job.Begin) error {
	for _, in := range r.inputs {
		begin.Resumed += in.from.Plan.Records
		// A run that sorted a source may have been stopped just before it gave its rejects their texts.
		maybeSorted := in.from.Records > 0 && in.source.Size() >= largeSource && in.isFile()
		r.lacksTexts = r.lacksTexts || maybeSorted && !r.opened.Finished
	}
	if err := r.forgetMark(ctx); err != nil {
		return err
	}
	if err := r.readyBackfill(ctx, &begin); err != nil {
		return err
	}
	if err := r.begin(ctx, begin); err != nil {
		return err
	}
	if r.allComplete() && r.opened.Finished && r.retry == nil {
		r.notes.add("this job had already finished and has no new records, so nothing was written; " +
			"--restart runs it again, and --retry-rejects only its rejects")
	}
	if err := r.stream(ctx, alive); err != nil {
		return err
	}
	return r.completeShape()
}
