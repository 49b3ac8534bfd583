package plan

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/towline/towline/internal/extsort"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

const (
	// A chunk is the rows of one question. It ends between two keys once it has this much, and within
	// one key's rows at twice as much.
	chunkRows  = 8000
	chunkBytes = 768 << 10
	// comparing is how many chunks the writers have at once.
	comparing = 3
)

// chunk is consecutive rows in key order.
type chunk struct {
	data    []byte
	rows    []chunkRow
	repeats bool
	answer  chan job.Answer
}

type chunkRow struct {
	position int64
	source   int
	end      int  // in the chunk's data
	repeats  bool // it has the key of the row before it, which may be in the last chunk
}

func (c *chunk) row(i int) []byte {
	if i == 0 {
		return c.data[:c.rows[0].end]
	}
	return c.data[c.rows[i-1].end:c.rows[i].end]
}

func (c *chunk) holds(times int) bool {
	return len(c.rows) >= times*chunkRows || len(c.data) >= times*chunkBytes
}

// Compare finds the rows that need writing, past the first done records of the plan. progress hears
// how many rows have been compared.
func (p *Plan) Compare(ctx context.Context, done int64, progress func(rows int64)) error {
	p.done = done
	if p.sorted() && !p.needsComparing() && p.Target.Mode != job.Replace {
		return nil // there is nothing to find out
	}
	if p.needsComparing() || !p.sorted() {
		p.changes = extsort.New(listMemory)
	}
	group, ctx := errgroup.WithContext(ctx)
	chunks := make(chan *chunk, comparing-1)
	group.Go(func() error {
		defer close(chunks)
		return p.eachChunk(func(c *chunk) error {
			select {
			case chunks <- c:
			case <-ctx.Done():
				return ctx.Err()
			}
			group.Go(func() error { return p.ask(ctx, c) })
			return nil
		})
	})
	group.Go(func() error {
		var compared int64
		for c := range chunks {
			select {
			case answer := <-c.answer:
				if err := p.keepChanges(c, answer); err != nil {
					return err
				}
			case <-ctx.Done():
				return ctx.Err()
			}
			compared += int64(len(c.rows))
			progress(compared)
		}
		return p.countCreated()
	})
	return group.Wait()
}

// needsComparing is also true of a table with no rows if --check or a lookup may reject some, which writers find.
func (p *Plan) needsComparing() bool {
	mayReject := p.Target.Check != "" || p.mayLackValues()
	return p.Exact || !p.Empty && !p.Order.Empty || mayReject && p.Target.Mode != job.Append
}

// eachRow calls f on the rows that are yet to be applied, in key order. It counts repeated keys.
func (p *Plan) eachRow(f func(e entry, position int64, repeats bool) error) error {
	var last []byte
	keyed := len(p.Table.Key) > 0 && p.Target.Mode != job.Append
	sorted, first, rank := p.sorted(), p.firstRow(), int64(-1)
	keyless := len(p.Order.Parts) == 0 && !keyed // else a scope alone is the key
	p.Counts.Repeated = 0
	return p.rows.Each(func(key, value []byte) error {
		rank++
		repeats := rank > 0 && !keyless && (len(key) > 0 || len(p.Order.Parts) == 0) && bytes.Equal(key, last)
		last = append(last[:0], key...)
		if repeats && keyed {
			p.Counts.Repeated++
		}
		e := decodeEntry(value)
		position := first + e.number
		if sorted {
			position = first + rank
		}
		if position < p.done {
			return nil
		}
		return f(e, position, repeats)
	})
}

func (p *Plan) eachChunk(f func(*chunk) error) error {
	c := &chunk{}
	flush := func() error {
		full := c
		c = &chunk{
			data: make([]byte, 0, min(len(full.data), chunkBytes)*33/32),
			rows: make([]chunkRow, 0, len(full.rows)*17/16),
		}
		full.answer = make(chan job.Answer, 1)
		return f(full)
	}
	err := p.eachRow(func(e entry, position int64, repeats bool) error {
		if c.holds(1) && !repeats || c.holds(2) {
			if err := flush(); err != nil {
				return err
			}
		} else if len(c.rows) == 0 {
			repeats = false // any earlier rows of its key are in the table
		}
		c.data = append(c.data, e.row...)
		c.rows = append(c.rows, chunkRow{position: position, source: e.source, end: len(c.data), repeats: repeats})
		c.repeats = c.repeats || repeats
		return nil
	})
	if err != nil || len(c.rows) == 0 {
		return err
	}
	return flush()
}

func (p *Plan) ask(ctx context.Context, c *chunk) (err error) {
	answer := job.Answer{Fates: slices.Repeat([]job.Fate{job.New}, len(c.rows))}
	if p.needsComparing() {
		answer, err = p.Ask(ctx, job.Question{
			Kind: job.AskFates, Table: p.Table, Empty: p.Empty, Exact: p.Exact || c.repeats, Data: c.data,
		})
	}
	if err == nil && len(answer.Fates) != len(c.rows) {
		err = errors.New("a writer compared the wrong number of rows")
	}
	if err == nil {
		c.answer <- answer
	}
	return err
}

// keepChanges keeps all the rows of each key that has a row to write. The table does not yet have
// the rows of an earlier chunk, so a key that began there is kept whatever the answer.
func (p *Plan) keepChanges(c *chunk, answer job.Answer) error {
	if p.needsComparing() {
		p.count(c, answer)
	}
	if p.changes == nil || p.Exact {
		return p.noteCreated(answer.Data)
	}
	s := &p.scratch
	for from, to := 0, 0; from < len(c.rows); from = to {
		differs := c.rows[from].repeats
		for ; to == from || to < len(c.rows) && c.rows[to].repeats; to++ {
			differs = differs || answer.Fates[to] != job.Unchanged
		}
		for i := from; i < to && differs; i++ {
			s.key = binary.BigEndian.AppendUint64(s.key[:0], uint64(c.rows[i].position))
			s.entry = append(appendEntryHead(s.entry[:0], 0, c.rows[i].source), c.row(i)...)
			if err := p.changes.Add(s.key, s.entry); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Plan) count(c *chunk, answer job.Answer) {
	var fates [job.Deleted]int64
	inserted := false // a row of this key
	for i, fate := range answer.Fates {
		inserted = inserted && c.rows[i].repeats
		// A writer cannot know that two new keys are spellings of one.
		if fate == job.New && inserted {
			if fate = job.Changed; !p.Target.Mode.Matches() && len(p.Target.Key) == 0 || p.Target.Mode == job.Append {
				fate = job.Rejected
			}
		}
		inserted = inserted || fate == job.New
		fates[min(fate, job.Rejected)]++
	}
	p.Counts = p.Counts.Plus(job.Counts{
		Unchanged: fates[job.Unchanged], Unmatched: fates[job.Unmatched], Rejected: fates[job.Rejected],
		New: fates[job.New], Changed: fates[job.Changed], Written: fates[job.New] + fates[job.Changed],
	})
	for _, e := range answer.Examples {
		if e.Row >= 0 && e.Row < len(c.rows) {
			p.addExample(min(answer.Fates[e.Row], job.Rejected), p.Sources[c.rows[e.Row].source], c.row(e.Row), e)
		}
	}
}

// Example is a row, or a rejected record, with its fate.
type Example struct {
	Fate          job.Fate
	Source        string
	Line          int64
	Cells, Stored row.Cells
	Reason        string
}

func (p *Plan) addExample(fate job.Fate, source string, encoded []byte, e job.Example) {
	shown := 0
	for _, other := range p.Examples {
		if other.Fate == fate {
			shown++
		}
	}
	width := len(p.Table.Columns)
	rows, err := row.Decode(nil, bytes.Clone(encoded), source, width)
	if err == nil && fate == job.Rejected && len(p.CompareRejects) < job.MaxCompareRejects {
		p.CompareRejects = append(p.CompareRejects, job.Reject{Source: source, Line: rows[0].Line, Reason: e.Reason})
	}
	if shown == job.MaxExamples || err != nil {
		return
	}
	example := Example{Fate: fate, Source: source, Line: rows[0].Line, Cells: rows[0].Cells, Reason: e.Reason}
	if e.Cells.Holds(width) {
		example.Cells = e.Cells
	}
	if e.Stored.Holds(width) {
		example.Stored = e.Stored
	}
	p.Examples = append(p.Examples, example)
}
