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
	attached bool // the process is not the streamer's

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

// run does one item on an idle processor, or on a new one.
func (ps *processors) run(ctx context.Context, t task) *result {
	setup, item, calls := t.setup, t.item, t.calls
	r := newResult(setup, item, ps.attached)
	p := ps.take()
	if p == nil {
		p = &processor{}
		if p.Transform, r.err = transform.New(setup.Function, setup.Run.Target, setup.Table); r.err != nil {
			return r
		}
	}
	start := time.Now()
	r.err = p.run(ctx, t, r)
	r.done.Took = time.Since(start)
	r.done.Cost = r.done.Took
	if r.err == nil { // after an error, calls may still hold its records
		ps.put(p)
	}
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

func (p *processor) run(ctx context.Context, t task, r *result) (err error) {
	item, calls := t.item, t.calls
	if err := p.MapTo(t.setup.Table); err != nil {
		return err
	}
	p.SetSource(item.Source, item.Layout)
	records, err := p.Parse(item.Source, item.Layout, t.data, item.Line)
	if err != nil {
		return err
	}
	if len(records) != item.Records {
		return fmt.Errorf("%s:%d: %d records were cut here and %d parsed; this is a fault in Towline",
			item.Source, item.Line, item.Records, len(records))
	}

	apply := func(emit function.Emit) error {
		if calls == nil {
			return p.Apply(ctx, nil, item.Source, records, emit)
		}
		return p.Apply(ctx, calls, item.Source, records, func(from *record.Record, a function.Answer) error {
			if a.Refused {
				r.done.Rejects++
			}
			return emit(from, a)
		})
	}
	if p.Mapper == nil {
		r.done.Survey = new(mapping.Survey)
		return apply(r.keep)
	}
	r.rows = make([]byte, 0, (p.yield+p.yield/16)*len(records))
	err = apply(func(from *record.Record, a function.Answer) error {
		return r.add(p.Mapper, from, a)
	})
	p.yield = min(len(r.rows)/len(records)+1, maxGuessedYield)
	r.done.Rows, r.done.Bytes, r.done.Unused = r.result.Rows, r.size(), p.Mapper.Unused()
	if err == nil && calls != nil {
		err = calls.Forget(ctx, r.result.Rejects)
	}
	return err
}

// maxGuessedYield keeps one huge record from sizing the next item's buffer.
const maxGuessedYield = 2 << 10
