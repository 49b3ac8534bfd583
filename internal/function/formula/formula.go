// Package formula evaluates --where, --set, --check and --on-missing: expr-lang's syntax, over exact decimals and
// fields that are numbers, dates or text according to their use. It may import job, record, row, column and phrase.
package formula

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
)

// Formula is a compiled --where and any number of --set. One goroutine uses it.
//
// An error of Keep or Extend is about the record, and rejects it unless it wraps a
// column.UnsettledError.
type Formula struct {
	machine
	where   *expression
	sets    []*expression
	columns []*expression // the last of the sets for each column
	target  job.Target    // for its constants and its --map
	check   *RowCheck     // nil unless where is a --check
	placed  bool          // some expression uses _file or _line
	varies  bool          // some expression uses now() or a --var

	file      []byte
	from, row *record.Record
	turn      int64 // counts the calls of Keep and Extend
	values    []record.Value
	spellings []record.Spelling // of the columns' latest values
	shapes    []*shape
	strict    bool // a field that the record lacks is an error
}

type expression struct {
	label      string // the flag as typed
	column     string
	run        step
	references []*reference
	value      value
	turn       int64 // when value was computed
}

// Compile returns a usage error if an expression cannot work.
func Compile(where string, sets []job.Pair, target job.Target) (*Formula, error) {
	f := &Formula{target: target, where: &expression{label: "--where '" + where + "'", run: constant(ofBool(true))}}
	for _, set := range sets {
		e := &expression{label: "--set '" + set.Column + "=" + set.Value + "'", column: strings.TrimSpace(set.Column)}
		if err := f.compile(e, set.Value); err != nil {
			return nil, job.Usagef("%s: %v", e.label, err)
		}
		if i := slices.Index(f.columns, f.set(e.column)); i >= 0 {
			f.columns[i] = e
		} else {
			f.columns = append(f.columns, e)
		}
		f.sets = append(f.sets, e)
	}
	if where != "" {
		if err := f.compile(f.where, where); err != nil {
			return nil, job.Usagef("%s: %v", f.where.label, err)
		}
	}
	f.spellings = make([]record.Spelling, len(f.columns))
	return f, nil
}

// set returns the latest --set of a column, or nil.
func (f *Formula) set(name string) *expression {
	for _, e := range f.columns {
		if sameName(e.column, name) {
			return e
		}
	}
	return nil
}

// Begin moves on to a record, and ends the life of the rows made for the one before.
func (f *Formula) Begin(file string, from *record.Record) {
	if string(f.file) != file {
		f.file = []byte(file)
	}
	f.from, f.arena, f.values = from, f.arena[:0], f.values[:0]
}

// visit makes row's fields the ones that expressions see ahead of the record's.
func (f *Formula) visit(row *record.Record) {
	f.row, f.err, f.spent = row, nil, 0
	f.turn++
}

func (f *Formula) evaluate(e *expression) value {
	if e.turn != f.turn && f.err == nil {
		e.value, e.turn = e.run(), f.turn
		f.blame(e)
	}
	return e.value
}

// failure is an error in one expression.
type failure struct{ error }

func (e failure) Unwrap() error { return e.error }

// blame names the expression in the machine's error, unless one that it used is named.
func (f *Formula) blame(e *expression) {
	if _, blamed := f.err.(failure); f.err != nil && !blamed { //nolint:errorlint // nothing wraps it here
		f.err = failure{fmt.Errorf("%s: %w", e.label, f.err)}
	}
}

// Keep reports whether --where holds for a row of the record, or for the record itself.
func (f *Formula) Keep(row *record.Record) (bool, error) {
	f.visit(row)
	keep := f.truth(f.where.run())
	f.blame(f.where)
	return keep, f.err
}

// Extend adds the results of --set to a row of the record.
func (f *Formula) Extend(row *record.Record) (record.Record, error) {
	f.visit(row)
	for i, e := range f.columns {
		// Only text with a digit in it has a spelling that matters.
		if v := f.evaluate(e); v.textual() && *v.spelling != f.spellings[i] && bytes.ContainsAny(v.data, "0123456789") {
			f.spellings[i] = *v.spelling
		} else if v.spelling != nil && v.spelling.Exact { // a field's decimal, passed on as it is
			f.spellings[i].Exact = true
		}
	}
	if f.err != nil {
		return record.Record{}, f.err
	}
	extended := f.extend(row)
	return extended, f.err
}

// Salvage is Extend for a rejected record. A column is absent if its --set fails, or if the record
// is malformed and lacks a field that the --set uses.
func (f *Formula) Salvage(row *record.Record) record.Record {
	f.strict = row.Reject != ""
	defer func() { f.strict = false }()
	failed := make([]bool, len(f.columns))
	for i, e := range f.columns {
		f.visit(row)
		f.evaluate(e)
		failed[i] = f.err != nil
	}
	f.visit(row)
	for i, e := range f.columns {
		if failed[i] {
			e.value, e.turn = value{}, f.turn
		}
		f.evaluate(e)
	}
	extended := f.extend(row)
	for i, place := range f.shape(row.Header).places {
		if failed[i] || f.err != nil {
			extended.Values[place] = record.Value{}
		}
	}
	return extended
}

// extend adds the columns' values to a row.
func (f *Formula) extend(row *record.Record) record.Record {
	s := f.shape(row.Header)
	start, split := len(f.values), min(s.split, len(row.Values))
	f.values = append(f.values, row.Values[:split]...)
	f.values = append(f.values, make([]record.Value, s.split-split+s.added)...)
	f.values = append(f.values, row.Values[split:]...)
	extended := *row
	extended.Header, extended.Values = &s.header, f.values[start:]
	for i, e := range f.columns {
		extended.Values[s.places[i]] = f.store(e.value)
		f.blame(e)
	}
	return extended
}

// Header returns the header that Extend gives rows with this one.
func (f *Formula) Header(in *record.Header) *record.Header { return &f.shape(in).header }

// shape is the header of extended rows: the fields that the base had at first, the computed
// ones, and those that the base gained later.
type shape struct {
	base         *record.Header
	spellings    []record.Spelling
	header       record.Header
	split, added int
	places       []int // of each column
}

// maxShapes bounds the headers kept for reuse. A source needs one, or a few if a column takes
// its text from fields that are spelled differently.
const maxShapes = 8

func (f *Formula) shape(base *record.Header) *shape {
	for _, s := range f.shapes {
		if s.base == base && slices.Equal(s.spellings, f.spellings) {
			s.header.Fields = append(s.header.Fields, base.Fields[len(s.header.Fields)-s.added:]...)
			return s
		}
	}
	s := &shape{base: base, spellings: slices.Clone(f.spellings), split: len(base.Fields)}
	fields := slices.Clone(base.Fields)
	for i, e := range f.columns {
		place := slices.IndexFunc(fields, func(field record.Field) bool {
			return field.Computed && sameName(field.Name, e.column)
		})
		if place < 0 {
			place, fields = len(fields), append(fields, record.Field{Name: e.column, Computed: true})
			s.added++
		}
		fields[place].Spelling = f.spellings[i]
		s.places = append(s.places, place)
	}
	s.header.Fields = fields
	f.shapes = slices.Insert(f.shapes[:min(len(f.shapes), maxShapes-1)], 0, s)
	return s
}
