// Package transform takes records through the three steps between a source and a table: it parses them,
// runs the function, and maps its rows to columns. Workers do that for every item, and the streamer for
// a survey, a preview and the keys of some records.
//
// It may import call, formats, function, job, mapping, record, row and source.
package transform

import (
	"context"
	"fmt"
	"reflect"

	"github.com/towline/towline/internal/function"
	"github.com/towline/towline/internal/function/call"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/formats"
)

// Parser parses the cuts of any source, and keeps the format's parser while their layout stays the same.
// The zero Parser is ready for use, by one goroutine.
type Parser struct {
	layout *source.Layout
	parser source.Parser
}

// Parse returns the records of a cut that starts at line. They hold until the next call.
func (p *Parser) Parse(name string, layout *source.Layout, data []byte, line int64) ([]record.Record, error) {
	if !reflect.DeepEqual(p.layout, layout) {
		parser, err := formats.NewParser(*layout)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		p.layout, p.parser = layout, parser
	}
	records, err := p.parser.Parse(data, line)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return records, nil
}

// Transform is a job's function, with the mapper of its table. One goroutine uses it.
type Transform struct {
	Parser
	Mapper *mapping.Mapper // nil while there is no table

	spec     job.Function
	target   job.Target
	pure     *function.Pure
	external *function.External
}

// New returns the transform of a job. A table without columns is one that does not exist yet.
func New(spec job.Function, target job.Target, table job.Table) (t *Transform, err error) {
	t = &Transform{spec: spec, target: target}
	if spec.Pure() {
		t.pure, err = function.New(spec, target)
	} else {
		t.external, err = function.NewExternal(spec, target)
	}
	if err != nil {
		return nil, err
	}
	return t, t.MapTo(table)
}

// MapTo gives the transform its table, unless it has one.
func (t *Transform) MapTo(table job.Table) (err error) {
	if t.Mapper == nil {
		t.Mapper, err = NewMapper(t.spec, t.target, table)
	}
	return err
}

// NewMapper returns the mapper of a function's rows, or nil if their table does not exist yet.
func NewMapper(spec job.Function, target job.Target, table job.Table) (*mapping.Mapper, error) {
	if len(table.Columns) == 0 && !target.Discard {
		return nil, nil
	}
	mapper, err := mapping.New(target, table)
	if err == nil && table.Guessed && !spec.Pure() {
		mapper.Strict()
	}
	return mapper, err
}

// SetSource says where the next records come from, which decides how their lists are read.
func (t *Transform) SetSource(name string, layout *source.Layout) {
	if t.Mapper == nil || len(t.target.Children) == 0 {
		return
	}
	spellings := layout.Spellings
	if t.pure == nil { // a program has its own way
		spellings = nil
	}
	format := formats.Named(layout.Format)
	t.Mapper.SetSource(name, spellings, t.pure != nil && format != nil && format.Traits().Repeats)
}

// Apply emits an answer for each record of the named source. calls is nil for a pure function.
func (t *Transform) Apply(
	ctx context.Context, calls *call.Item, name string, records []record.Record, emit function.Emit,
) error {
	if t.pure != nil {
		return t.pure.Apply(ctx, name, records, emit)
	}
	return t.external.Apply(ctx, calls, name, records, emit)
}

// External returns the function, or nil if it is pure.
func (t *Transform) External() *function.External { return t.external }

// Keys returns for each record the key and the shard of its row, which are empty if it gives none. The function
// must be pure. With an error come the keys of the records before it.
func (t *Transform) Keys(ctx context.Context, name string, records []record.Record) (keys []row.Row, err error) {
	err = t.Apply(ctx, nil, name, records, func(_ *record.Record, a function.Answer) error {
		var key row.Row
		if len(a.Rows) > 0 {
			key.Cells, key.Shard = t.Mapper.Key(&a.Rows[0]), t.Mapper.Shard(&a.Rows[0])
		}
		keys = append(keys, key)
		return nil
	})
	return keys, err
}
