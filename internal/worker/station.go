package worker

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/function"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/formats"
)

// station is what one worker keeps between the items of a run: its function, which may be a live
// process, and the parser and mapper that it used last.
type station struct {
	function function.Function
	layout   *source.Layout
	parser   source.Parser
	mapper   *mapping.Mapper // nil while there is no table
	yield    int             // result bytes for each record of the last item
}

// stations holds a run's idle stations. There are never more than have been busy at once.
type stations struct {
	mu   sync.Mutex
	idle []*station
}

// run does one item on an idle station, or on a new one.
func (ss *stations) run(ctx context.Context, setup *protocol.Setup, item *protocol.Item, data []byte, log zerolog.Logger) *result {
	r := newResult(setup, item)
	s := ss.take()
	if s == nil {
		f, err := function.New(setup.Function, setup.Run.Target, log)
		if err != nil {
			r.err = err
			return r
		}
		s = &station{function: f}
	}
	defer ss.put(s)

	start := time.Now()
	r.err = s.run(ctx, setup, item, data, r)
	r.done.Took, r.done.Overhead = time.Since(start), s.function.Overhead()

	// Once the streamer has settled the spelling, a pure function can have the item again.
	if _, unsettled := errors.AsType[*column.UnsettledError](r.err); unsettled && setup.Function.Pure() {
		return &result{done: protocol.Done{Item: item.Number, Try: item.Try, Unsettled: r.err.Error()}}
	}
	return r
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

// close ends the functions, all at once since each may wait for its program. None may be busy.
func (ss *stations) close(log zerolog.Logger) {
	var closing sync.WaitGroup
	for _, s := range ss.idle {
		closing.Go(func() {
			if err := s.function.Close(); err != nil {
				log.Warn().Msg(err.Error())
			}
		})
	}
	closing.Wait()
}

func (s *station) run(ctx context.Context, setup *protocol.Setup, item *protocol.Item, data []byte, r *result) (err error) {
	if !reflect.DeepEqual(s.layout, item.Layout) {
		if s.parser, err = formats.NewParser(*item.Layout); err != nil {
			return err
		}
		s.layout = item.Layout
	}
	if s.mapper == nil {
		if s.mapper, err = newMapper(setup); err != nil {
			return err
		}
	}
	records, err := s.parser.Parse(data, item.Line)
	if err != nil {
		return fmt.Errorf("%s: %w", item.Source, err)
	}
	if len(records) != item.Records {
		return fmt.Errorf("%s:%d: %d records were cut here and %d parsed; this is a fault in Towline", item.Source, item.Line, item.Records, len(records))
	}

	if s.mapper == nil {
		r.done.Survey = new(mapping.Survey)
		return s.function.Apply(ctx, item.Source, records, r.keep)
	}
	r.rows = make([]byte, 0, (s.yield+s.yield/16)*len(records))
	err = s.function.Apply(ctx, item.Source, records, func(from *record.Record, a function.Answer) error {
		return r.add(s.mapper, from, a)
	})
	s.yield = min(len(r.rows)/len(records)+1, maxGuessedYield)
	r.done.Rows, r.done.Bytes, r.done.Unused = r.result.Rows, r.size(), s.mapper.Unused()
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
