package streamer

import (
	"context"
	"sync"
	"time"

	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/streamer/window"
)

// haltWithin bounds how long a run that must stop waits for finished work to land.
const haltWithin = 5 * time.Second

// stream cuts the sources as the window wants, and returns once all of it is committed.
func (r *run) stream(ctx, alive context.Context) error {
	defer r.serve(alive)()
	err := r.writeRetry(ctx)
	if err == nil {
		err = r.cutAll(ctx)
	}
	if err := r.hub.drain(ctx, alive, err); err != nil {
		return err
	}
	return r.redoStale(ctx, alive)
}

// serve lets members take the run's items, and tends those until stop is called.
func (r *run) serve(alive context.Context) (stop func()) {
	h := r.hub
	setup := protocol.Setup{Run: r.id, Function: r.spec.Function, Table: r.withBackfill(r.table)}
	setup.Function.Code, setup.KeepsCalls = protocol.SpellCode(r.id.ID, setup.Function.Code), r.keepsCalls
	h.adopt(setup)
	h.enter("")

	alive, cancel := context.WithCancel(alive)
	var tending sync.WaitGroup
	tending.Go(func() {
		if err := r.tend(alive, setup); alive.Err() == nil {
			h.fail(err)
		}
	})
	return func() {
		cancel()
		tending.Wait()
		h.update(h.noteSuspect)
	}
}

// drain waits until the window has committed all that it was given. If ctx ends, or filling the
// window failed, it only lets the items under way land, while alive lasts.
func (h *hub) drain(ctx, alive context.Context, err error) error {
	if err == nil {
		err = h.flush(ctx)
	}
	if err != nil {
		h.update(h.window.Halt)
		h.awaitCalls(alive)
		grace, cancel := context.WithTimeout(alive, haltWithin)
		defer cancel()
		_ = h.await(grace, func() bool { return h.window.Drained() || len(h.writers.present()) == 0 })
	}
	return err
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
	h := r.hub
	shared := &window.Source{Name: in.name, Layout: in.layout}
	h.update(func() {
		in.shared, in.sample, in.records = shared, noSample, in.from.Records
		shared.Columns, shared.Table = r.fills(in), r.tableDigest()
	})
	for {
		limit, err := h.demand(ctx)
		if err != nil {
			return err
		}
		cut, more, err := r.next(ctx, in, limit)
		if err != nil || r.limited {
			return err
		}
		if cut.Watermark.Spared, err = r.sparedKeys(ctx, in, cut.LeftOut); err != nil {
			return err
		}
		r.reached = cut.Watermark
		h.update(func() { h.window.Add(shared, cut, progress.at(in, cut)) })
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
	r.hub.note(cut.Notes...)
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

// tend does what items under way turn out to need: a table for a program's first answers, or a
// survey of a source whose spellings its first records did not settle. It returns only errors.
func (r *run) tend(ctx context.Context, setup protocol.Setup) error {
	h := r.hub
	for {
		var answers mapping.Survey
		var late *input
		var why unsettled
		if err := h.await(ctx, func() bool {
			if len(h.unsettled) > 0 {
				for _, in := range r.inputs {
					if why = h.unsettled[in.shared]; why.value != "" {
						late = in
						return true
					}
				}
			}
			if h.window.NeedsTable() {
				answers.Merge(h.survey)
			}
			return h.window.NeedsTable()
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
		h.adopt(setup)
	}
}

// progress turns a place in one source into a share of the job.
type progress struct {
	total  int64 // negative if the size of any source is unknown
	passed int64
	single bool
}

func newProgress(inputs []*input) *progress {
	p := &progress{single: len(inputs) == 1}
	for _, in := range inputs {
		size := in.source.Size()
		if size < 0 {
			p.total = -1
			break
		}
		p.total += size
	}
	return p
}

func (p *progress) pass(in *input) { p.passed += in.source.Size() }

func (p *progress) at(in *input, cut source.Cut) float64 {
	if p.single {
		p.total = in.source.Size() // opening it may have made it known
	}
	if p.total <= 0 {
		return -1
	}
	return min(float64(p.passed+cut.Progress)/float64(p.total), 1)
}
