package worker

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/function"
	"github.com/towline/towline/internal/function/call"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/formats"
)

// station is what one item needs, and leaves for a later one: the function, and the parser and mapper that it
// used last.
type station struct {
	pure     *function.Pure
	external *function.External
	layout   *source.Layout
	parser   source.Parser
	mapper   *mapping.Mapper // nil while there is no table
	yield    int             // result bytes for each record of the last item
}

// stations holds a run's idle stations. There are never more than have been busy at once.
type stations struct {
	attached bool // the process is not the streamer's

	mu   sync.Mutex
	idle []*station
}

// task is an item with what it takes to do it.
type task struct {
	setup *protocol.Setup
	item  *protocol.Item
	data  []byte
	calls *call.Item // nil for a pure function
}

// run does one item on an idle station, or on a new one.
func (ss *stations) run(ctx context.Context, t task) *result {
	setup, item, calls := t.setup, t.item, t.calls
	r := newResult(setup, item, ss.attached)
	s := ss.take()
	if s == nil {
		if s, r.err = newStation(setup); r.err != nil {
			return r
		}
	}
	start := time.Now()
	r.err = s.run(ctx, t, r)
	r.done.Took = time.Since(start)
	r.done.Cost = r.done.Took
	if r.err == nil { // after an error, calls may still hold its records
		ss.put(s)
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

func newStation(setup *protocol.Setup) (s *station, err error) {
	s = &station{}
	if setup.Function.Pure() {
		s.pure, err = function.New(setup.Function, setup.Run.Target)
	} else {
		s.external, err = function.NewExternal(setup.Function, setup.Run.Target)
	}
	return s, err
}

func (ss *stations) take() *station {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	last := len(ss.idle) - 1
	if last < 0 {
		return nil
	}
	s := ss.idle[last]
	ss.idle = ss.idle[:last]
	return s
}

func (ss *stations) put(s *station) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	ss.idle = append(ss.idle, s)
}

func (s *station) run(ctx context.Context, t task, r *result) (err error) {
	item, calls := t.item, t.calls
	if !reflect.DeepEqual(s.layout, item.Layout) {
		if s.parser, err = formats.NewParser(*item.Layout); err != nil {
			return err
		}
		s.layout = item.Layout
	}
	if s.mapper == nil {
		if s.mapper, err = newMapper(t.setup); err != nil {
			return err
		}
	}
	records, err := s.parser.Parse(t.data, item.Line)
	if err != nil {
		return fmt.Errorf("%s: %w", item.Source, err)
	}
	if len(records) != item.Records {
		return fmt.Errorf("%s:%d: %d records were cut here and %d parsed; this is a fault in Towline",
			item.Source, item.Line, item.Records, len(records))
	}

	apply := func(emit function.Emit) error {
		if calls == nil {
			return s.pure.Apply(ctx, item.Source, records, emit)
		}
		return s.external.Apply(ctx, calls, item.Source, records, func(from *record.Record, a function.Answer) error {
			if a.Refused {
				r.done.Rejects++
			}
			return emit(from, a)
		})
	}
	if s.mapper == nil {
		r.done.Survey = new(mapping.Survey)
		return apply(r.keep)
	}
	r.rows = make([]byte, 0, (s.yield+s.yield/16)*len(records))
	err = apply(func(from *record.Record, a function.Answer) error {
		return r.add(s.mapper, from, a)
	})
	s.yield = min(len(r.rows)/len(records)+1, maxGuessedYield)
	r.done.Rows, r.done.Bytes, r.done.Unused = r.result.Rows, r.size(), s.mapper.Unused()
	if err == nil && calls != nil {
		err = calls.Forget(ctx, r.result.Rejects)
	}
	return err
}

// maxGuessedYield keeps one huge record from sizing the next item's buffer.
const maxGuessedYield = 2 << 10

// newMapper returns nil if the setup has no table yet.
func newMapper(setup *protocol.Setup) (*mapping.Mapper, error) {
	if len(setup.Table.Columns) == 0 && !setup.Run.Target.Discard {
		return nil, nil
	}
	mapper, err := mapping.New(setup.Run.Target, setup.Table)
	if err == nil && setup.Table.Guessed && !setup.Function.Pure() {
		mapper.Strict()
	}
	return mapper, err
}
