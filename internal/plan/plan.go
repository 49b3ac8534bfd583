// Package plan works out what a job would do to its table, before anything is written. It gathers
// the job's rows in the order of their key, has a writer compare them with the table, and keeps
// those that differ. A plan lives in temporary files: a run that resumes makes it again.
//
// It may import column, extsort, job and row.
package plan

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/towline/towline/internal/extsort"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

const (
	// sortMemory is for sorting all rows, and listMemory for each shorter list.
	sortMemory = 16 << 20
	listMemory = 6 << 20
	// minSortedRows is the size from which writing in key order pays. Fewer rows are one batch, which
	// the writer sorts itself.
	minSortedRows = 20_000
)

// Ask has a writer answer a question about the target.
type Ask func(context.Context, job.Question) (job.Answer, error)

// Options describes the job to plan.
type Options struct {
	Target  job.Target
	Sources []string // their names
	Ask     Ask
	// Empty says that the rows will meet none of those that the table has now.
	Empty bool
	// Exact has every row's fate found, and examples kept. A plan that is applied needs neither.
	Exact bool
	// SourceOrder keeps the rows in source order, whatever the table allows.
	SourceOrder bool
	// Watch is a key to look out for.
	Watch row.Cells
	// Missing is told of every key, in a sync.
	Missing *Missing
}

// Plan is filled by Add, compared once, and then applied part by part.
//
// Its records have one order: the rejects, the filtered ones, and then the rows. A record's
// position in that order is how a run that resumes finds its place.
type Plan struct {
	Options
	Table job.Table
	Order job.Order
	// Counts is what applying the plan would come to, once it is compared.
	Counts   job.Counts
	Examples []Example
	// CompareRejects holds the first of the rejects that comparing found. They lack their texts.
	CompareRejects []job.Reject
	Watched        bool // a row has the key Watch

	keys    *keyEncoder
	rows    *extsort.Sorter // by key
	rejects *extsort.Sorter
	changes *extsort.Sorter // by position; nil if they are all the rows, in key order
	created *extsort.Sorter // see noteCreated
	done    int64           // the records that earlier runs applied

	contested bool   // some row fills a column of another unique index
	digest    uint64 // of the rows' keys and lines
	rejected  xxhash.Digest
	source    int
	scratch   struct {
		rows       []row.Row
		key, entry []byte
		cells      []row.Cell
	}
}

// New returns an empty plan, which needs SetTable. The caller closes it.
func New(options Options) *Plan {
	p := &Plan{Options: options, rows: extsort.New(sortMemory), rejects: extsort.New(listMemory)}
	p.rejected.Reset()
	return p
}

// SetTable gives the plan its table, ahead of its first row. One with no columns takes no rows.
func (p *Plan) SetTable(ctx context.Context, table job.Table) (err error) {
	p.Table, p.Order = table, job.Order{Empty: true}
	if len(table.Columns) > 0 {
		answer, err := p.Ask(ctx, job.Question{Kind: job.AskOrder, Table: table})
		if err != nil {
			return err
		}
		p.Order = answer.Order
	}
	p.keys, err = newKeyEncoder(ctx, p.Ask, table, p.Order.Parts)
	return err
}

// Close removes the plan's files.
func (p *Plan) Close() error {
	err := errors.Join(p.rows.Close(), p.rejects.Close())
	for _, s := range []*extsort.Sorter{p.changes, p.created} {
		if s != nil {
			err = errors.Join(err, s.Close())
		}
	}
	return err
}

// Result is what became of consecutive records of one source.
type Result struct {
	Source  int // its place in Options.Sources
	Counts  job.Counts
	Rows    []byte
	Rejects []job.Reject
}

// Add takes the next records, in source order.
func (p *Plan) Add(ctx context.Context, r Result) (err error) {
	p.source = r.Source
	p.Counts = p.Counts.Plus(r.Counts)
	for _, reject := range r.Rejects {
		if err := p.addReject(reject); err != nil {
			return err
		}
	}
	s := &p.scratch
	if s.rows, err = row.Decode(s.rows[:0], r.Rows, "", len(p.Table.Columns)); err != nil {
		return fmt.Errorf("a worker's result for %s: %w", p.Sources[r.Source], err)
	}
	if err := p.keys.prepare(ctx, s.rows); err != nil {
		return err
	}
	for i := range s.rows {
		if err := p.addRow(&s.rows[i]); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) addReject(r job.Reject) error {
	_, _ = fmt.Fprintln(&p.rejected, p.source, r.Line)
	p.Counts.Rejected++
	if err := p.Missing.SeeReject(r); err != nil {
		return err
	}
	if p.rejects.Len() < job.MaxExamples {
		p.Examples = append(p.Examples, Example{Fate: job.Rejected, Source: r.Source, Line: r.Line, Reason: r.Reason})
	}
	text, _ := json.Marshal(r) // a reject always encodes
	return p.rejects.Add(nil, text)
}

func (p *Plan) addRow(r *row.Row) error {
	s := &p.scratch
	s.cells = r.Cells.Split(s.cells[:0])
	for _, at := range p.Order.Contested {
		p.contested = p.contested || s.cells[at].State != row.Absent
	}
	if err := p.Missing.SeeRow(p.Table, s.cells); err != nil {
		return err
	}
	if p.Watch != nil && !p.Watched {
		s.key = p.Table.AppendKey(s.key[:0], s.cells)
		p.Watched = bytes.Equal(s.key, p.Watch)
	}
	s.key = p.keys.append(s.key[:0], r.Shard, s.cells)
	p.digest = bits.RotateLeft64(p.digest, 7)*31 + xxhash.Sum64(s.key) + uint64(r.Line)
	r.More = false // only a dry run plans a program's rows, and it writes none
	s.entry = row.Append(appendEntryHead(s.entry[:0], p.rows.Len(), p.source), r)
	return p.rows.Add(s.key, s.entry)
}

// entry is a row as a plan keeps it.
type entry struct {
	number int64 // in source order, from 0
	source int
	row    []byte
}

func appendEntryHead(dst []byte, number int64, source int) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(dst, uint64(number)), uint64(source))
}

func decodeEntry(data []byte) entry {
	number, n := binary.Uvarint(data)
	source, m := binary.Uvarint(data[n:])
	return entry{number: int64(number), source: int(source), row: data[n+m:]}
}

// sorted reports whether the rows are written in key order.
func (p *Plan) sorted() bool {
	return !p.SourceOrder && !p.Order.Fixed && !p.contested && p.rows.Len() >= minSortedRows
}

// Digest tells the plan from any that puts the same sources' records in another order.
func (p *Plan) Digest() string {
	return fmt.Sprint(p.digest, p.rejected.Sum64(), p.Counts.Filtered, p.sorted())
}

// Records is the number of records in the plan, with those that earlier runs applied.
func (p *Plan) Records() int64 { return p.firstRow() + p.rows.Len() }

// firstRow is the position of the first row.
func (p *Plan) firstRow() int64 { return p.rejects.Len() + p.Counts.Filtered }

// Keys is the number of rows with keys of their own. It is known once the plan is compared.
func (p *Plan) Keys() int64 { return p.rows.Len() - p.Counts.Repeated }

// Distinct reports whether a compared plan is known to have no key twice.
func (p *Plan) Distinct() bool {
	return p.needsComparing() && p.sorted() && p.Target.Mode.Matches() && len(p.Order.Parts) > 0 &&
		p.Counts.Repeated == 0
}

// Rejects returns the first records that workers rejected, within a number of bytes.
func (p *Plan) Rejects(bytes int) (rejects []job.Reject, err error) {
	err = p.eachReject(func(r job.Reject, size int) error {
		if bytes -= size; bytes < 0 && rejects != nil {
			return errEnough
		}
		rejects = append(rejects, r)
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return slices.Clip(rejects), err
}

var errEnough = errors.New("enough")

func (p *Plan) eachReject(f func(r job.Reject, size int) error) error {
	return p.rejects.Each(func(_, text []byte) error {
		var r job.Reject
		if err := json.Unmarshal(text, &r); err != nil {
			return err
		}
		return f(r, len(text))
	})
}

// Remaining returns the counts of an exact plan, without the records that earlier runs applied.
func (p *Plan) Remaining() job.Counts {
	c := p.Counts
	c.Read -= p.done
	c.Rejected -= min(p.done, p.rejects.Len())
	c.Filtered -= min(max(p.done-p.rejects.Len(), 0), c.Filtered)
	return c
}
