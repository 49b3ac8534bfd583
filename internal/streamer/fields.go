package streamer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/towline/towline/internal/function"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/files"
)

// rowHeader checks the function against a source's fields, and returns the header of its rows.
// That is nil where only a program's answers can tell, or where the source is empty.
func (r *run) rowHeader(in *input) (*record.Header, error) {
	_, header, err := in.parseSample()
	if err != nil || len(header.Fields) == 0 {
		return nil, err
	}
	header = &record.Header{Fields: slices.Concat(header.Fields, in.late.fields)}
	header, err = function.Check(r.spec.Function, r.spec.Target, header, in.namesOwnFields())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", in.name, err)
	}
	return header, nil
}

// namesRead returns the names by which the job's expressions use fields.
func namesRead(spec job.Spec) []string {
	return append(function.Reads(spec.Function, spec.Target), mapping.ChildReads(spec.Target)...)
}

// fieldsRead returns the folded names of the fields that --where and --set use.
func fieldsRead(spec job.Spec) map[string]bool {
	read := map[string]bool{}
	for _, name := range namesRead(spec) {
		read[record.Fold(name)] = true
	}
	return read
}

// tellSourcesFields tells the sources which names the job looks for.
func (r *run) tellSourcesFields() {
	names := slices.Concat(r.spec.Reading.Paths, namesRead(r.spec))
	if r.spec.Function.Pure() { // a program's fields need not be like the table's columns
		names = append(names, r.spec.Target.Key...)
		for _, c := range r.table.Columns {
			names = append(names, c.Name)
		}
	}
	evidence := &source.Evidence{Names: names, Scalars: r.scalars(names), Part: r.rememberedPart(),
		Unused: r.unusedFields}
	for _, in := range r.inputs {
		files.Expect(in.source, evidence)
	}
}

// scalars returns those of names that neither fill a JSON column nor are read by a function.
func (r *run) scalars(names []string) []string {
	if !r.spec.Function.Pure() || len(r.table.Columns) == 0 {
		return nil
	}
	whole := fieldsRead(r.spec)
	for _, name := range mapping.Documents(r.spec.Target, r.table) {
		whole[record.Fold(name)] = true
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return whole[record.Fold(name)] })
}

// checkHeader checks that a source's fields fit the function and the table.
func (r *run) checkHeader(ctx context.Context, in *input, table job.Table) error {
	header, err := r.rowHeader(in)
	if err != nil {
		return err
	}
	mapper, err := mapping.New(r.spec.Target, r.withBackfill(table))
	if err != nil || header == nil {
		return err
	}
	unused, err := mapper.Check(header)
	if err != nil && in.namesOwnFields() {
		if header, err = r.widerHeader(ctx, in); err != nil {
			return err
		}
		unused, err = mapper.Check(header)
	}
	if err == nil {
		_, own, _ := in.parseSample() // rowHeader has parsed it
		err = mapper.CheckFields(in.namesOwnFields(), header, own)
	}
	switch {
	case err == nil:
		r.coord.update(func() { r.coord.nameUnused(unused) })
		return nil
	case in.source.Traits().Headed && r.spec.Reading.Columns == "" && !mapper.Matches(header):
		return fmt.Errorf("%s: %w\nIt was read as %s. If it has no header, name the fields with --columns", in.name,
			err, in.layout.Summary)
	}
	return fmt.Errorf("%s: %w", in.name, err)
}

// widerHeader is rowHeader after a look through all of a source for the fields that --map names.
// An optional one may first come far down.
func (r *run) widerHeader(ctx context.Context, in *input) (*record.Header, error) {
	_, header, err := in.parseSample()
	if err != nil {
		return nil, err
	}
	folds := func(name string) func(record.Field) bool {
		return func(f record.Field) bool { return record.Fold(f.Name) == record.Fold(name) }
	}
	missing := slices.DeleteFunc(slices.Clone(r.spec.Reading.Paths), func(name string) bool {
		return slices.ContainsFunc(header.Fields, folds(name))
	})
	if len(missing) == 0 {
		return r.rowHeader(in)
	}
	err = r.scanAndReopen(ctx, in, func(records []record.Record) error {
		var last *record.Header
		for _, each := range records {
			if each.Header == last {
				continue
			}
			last = each.Header
			missing = slices.DeleteFunc(missing, func(name string) bool {
				at := slices.IndexFunc(last.Fields, folds(name))
				if at >= 0 {
					in.late = &lateFields{in.late.lists, append(in.late.fields, last.Fields[at])}
				}
				return at >= 0
			})
		}
		if len(missing) == 0 {
			return errScanned
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return r.rowHeader(in)
}

// nameUnused names each field with no column once, unless an expression uses it.
func (c *coordinator) nameUnused(fields []string) {
	var names []string
	for _, field := range fields {
		if name := strconv.Quote(field); !c.read[record.Fold(field)] && c.notes.once(name) {
			names = append(names, name)
		}
	}
	if len(names) > 0 {
		c.notes.caution(fmt.Sprintf("%s has no column for %s; left out (--map COLUMN=FIELD keeps one)",
			cmp.Or(c.meter.status.Target, "the table"), strings.Join(names, ", ")))
	}
}
