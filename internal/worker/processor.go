package worker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/function"
	"github.com/towline/towline/internal/function/call"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/transform"
)

// processor does one item at a time, and keeps its parser and buffers for the next.
type processor struct {
	*transform.Transform
	yield int // result bytes for each record of the last item
}

// processors holds a run's idle processors. There are never more than have been busy at once.
type processors struct {
	attached bool          // the process is not the streamer's
	turns    chan struct{} // bounds those at work on sparse items, many of which get their answers at once

	mu   sync.Mutex
	idle []*processor
}

// task is an item with what it takes to do it.
type task struct {
	setup *protocol.Setup
	item  *protocol.Item
	data  []byte
	calls *call.Item // nil for a pure function
}

// run does one item.
func (ps *processors) run(ctx context.Context, t task) *result {
	setup, item, calls := t.setup, t.item, t.calls
	r := newResult(setup, item, ps.attached)
	start := time.Now()
	if calls != nil && (setup.Function.Remember || setup.Function.Where != "") {
		r.err = ps.runSparse(ctx, t, r)
	} else {
		r.err = ps.with(t, func(p *processor, records []record.Record) error {
			return p.collect(r, func(emit function.Emit) error {
				return p.Apply(ctx, calls, item.Source, records, emit)
			})
		})
	}
	if calls != nil && r.err == nil {
		r.err = calls.Forget(ctx, r.result.Rejects)
	}
	r.done.Took = time.Since(start)
	r.done.Cost += r.done.Took
	if calls != nil && r.err == nil {
		r.done.Cost += calls.Cost - calls.Waited
		r.done.Reused, r.calls = calls.Reused, calls.Keys
	}

	// Once the streamer has settled the spelling, a pure function can have the item again.
	if _, unsettled := errors.AsType[*column.UnsettledError](r.err); unsettled && setup.Function.Pure() {
		return &result{done: protocol.Done{Item: item.Number, Try: item.Try, Unsettled: r.err.Error()}}
	}
	return r
}

// runSparse does an item of which few records may need a call. A whole window of such items may wait for
// their calls, and parsed records take many times their bytes, so it holds no processor meanwhile and parses twice.
func (ps *processors) runSparse(ctx context.Context, t task, r *result) error {
	inTurn := func(work func(*processor, []record.Record) error) error {
		start := time.Now()
		ps.turns <- struct{}{}
		defer func() { <-ps.turns }()
		r.done.Cost -= time.Since(start)
		if err := ctx.Err(); err != nil {
			return err
		}
		return ps.with(t, work)
	}
	var choice function.Choice
	var inputs []call.Input
	err := inTurn(func(p *processor, records []record.Record) (err error) {
		choice, inputs, err = p.External().Prepare(t.item.Source, records)
		return err
	})
	if err != nil {
		return err
	}
	given := inputs
	inputs = nil // so that those with reused answers can go
	if err := t.calls.Run(ctx, given); err != nil {
		return err
	}
	return inTurn(func(p *processor, records []record.Record) error {
		return p.collect(r, func(emit function.Emit) error {
			return p.External().Finish(t.calls, choice, t.item.Source, records, emit)
		})
	})
}

// with parses an item on an idle processor, or on a new one, and has work use them.
func (ps *processors) with(t task, work func(*processor, []record.Record) error) (err error) {
	p := ps.take()
	if p == nil {
		p = &processor{}
		if p.Transform, err = transform.New(t.setup.Function, t.setup.Run.Target, t.setup.Table); err != nil {
			return err
		}
	}
	records, err := p.parse(t)
	if err == nil {
		err = work(p, records)
	}
	if err == nil { // after an error, calls may still hold its records
		ps.put(p)
	}
	return err
}

func (ps *processors) take() *processor {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	last := len(ps.idle) - 1
	if last < 0 {
		return nil
	}
	p := ps.idle[last]
	ps.idle = ps.idle[:last]
	return p
}

func (ps *processors) put(p *processor) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.idle = append(ps.idle, p)
}

func (p *processor) parse(t task) ([]record.Record, error) {
	item := t.item
	if err := p.MapTo(t.setup.Table); err != nil {
		return nil, err
	}
	p.SetSource(item.Source, item.Layout)
	records, err := p.Parse(item.Source, item.Layout, t.data, item.Line)
	if err == nil && len(records) != item.Records {
		err = fmt.Errorf("%s:%d: %d records were cut here and %d parsed; this is a fault in Towline",
			item.Source, item.Line, item.Records, len(records))
	}
	return records, err
}

// collect puts into r the answers that apply emits.
func (p *processor) collect(r *result, apply func(function.Emit) error) error {
	if p.Mapper == nil {
		r.done.Survey = new(mapping.Survey)
	} else {
		r.rows = make([]byte, 0, (p.yield+p.yield/16)*r.done.Records)
	}
	err := apply(func(from *record.Record, a function.Answer) error {
		if a.Refused {
			r.done.Rejects++
		}
		if p.Mapper == nil {
			return r.keep(from, a)
		}
		return r.add(p.Mapper, from, a)
	})
	if p.Mapper != nil {
		p.yield = min(len(r.rows)/r.done.Records+1, maxGuessedYield)
		r.done.Rows, r.done.Bytes, r.done.Unused = r.result.Rows, r.size(), p.Mapper.Unused()
	}
	return err
}

// maxGuessedYield keeps one huge record from sizing the next item's buffer.
const maxGuessedYield = 2 << 10
