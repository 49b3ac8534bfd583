// Package function is what a worker does to a record: the line's weight, expressions, or the
// user's own code. It may import call, column, formula, job, native, program, record, source and json.
package function

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/function/formula"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
)

// Answer is what became of one record: Rows, a Reject, or neither. With neither it was filtered,
// unless it is Used.
type Answer struct {
	Rows []record.Record
	// Partial is a rejected record with those results of --set that could be computed.
	Partial *record.Record
	Reject  string
	Refused bool // the user's code gave that reject
	Weight  bool // its one row was a bare number
	Used    bool // it has no rows, but went into its group's or was run for its effects
}

// Emit takes each record's answer, in order. Rows hold only during the call.
type Emit func(from *record.Record, a Answer) error

// CheckExpressions finds what is wrong with a job's expressions whatever its source.
func CheckExpressions(spec job.Function, target job.Target) error {
	_, err := formula.Compile(spec.Where, spec.Set, target)
	if err == nil {
		_, err = formula.CompileCheck(target, job.Table{})
	}
	for _, pair := range target.OnMissing {
		if err == nil {
			_, _, err = formula.OnMissing(pair, target)
		}
	}
	return err
}

// Check finds what is wrong with a function before the job starts, and returns the header of its
// rows, or nil if only a program's answers can tell. With open, records name their own fields,
// so more may come than in has.
func Check(spec job.Function, target job.Target, in *record.Header, open bool) (*record.Header, error) {
	if _, err := formula.CompileCheck(target, job.Table{}); err != nil {
		return nil, err
	}
	if !spec.Pure() {
		where, _, err := compileAround(spec, target)
		if err == nil {
			err = where.Check(open, in)
		}
		return nil, err
	}
	if spec.PerGroup {
		return nil, job.Usagef("--per-group gives each group to a program: name one with --exec or --python")
	}
	f, err := New(spec, target)
	if err != nil {
		return nil, err
	}
	row, visible := in, []*record.Header{in}
	if f.weights != nil {
		row, visible = f.weights.header, append(visible, f.weights.header)
	}
	if f.formula == nil {
		return row, nil
	}
	if err := f.formula.Check(open, visible...); err != nil {
		return nil, err
	}
	return f.formula.Header(row), nil
}

// Pure is any function without code of the user's. One goroutine uses it.
type Pure struct {
	weights *weights         // nil if a record is its own row
	formula *formula.Formula // nil without --where and --set
	row     [1]record.Record
	sync    bool // a rejected record still needs its key
}

// New returns the function of a spec that is Pure.
func New(spec job.Function, target job.Target) (f *Pure, err error) {
	f = &Pure{sync: target.Mode == job.Sync}
	if target.ByLine {
		f.weights = newWeights()
	}
	if spec.Where != "" || len(spec.Set) > 0 {
		f.formula, err = formula.Compile(spec.Where, spec.Set, target)
	}
	return f, err
}

// Apply emits an answer for each record. An error stops the job, and what was emitted before it must not land.
func (f *Pure) Apply(ctx context.Context, file string, records []record.Record, emit Emit) error {
	for i := range records {
		from := &records[i]
		a, err := Answer{Reject: from.Reject}, error(nil)
		if a.Reject == "" {
			a.Rows = records[i : i+1]
			if f.weights != nil {
				a.Rows = f.weights.ofLine(file, from)
			}
			if f.formula != nil {
				if a, err = f.compute(file, from, &a.Rows[0]); err != nil || ctx.Err() != nil {
					return errors.Join(err, ctx.Err())
				}
			}
		}
		if a.Reject != "" && f.sync && f.formula != nil && from.Header != nil {
			f.formula.Begin(file, from)
			f.row[0] = f.formula.Salvage(from)
			a.Partial = &f.row[0]
		}
		if err := emit(from, a); err != nil {
			return err
		}
	}
	return nil
}

func (f *Pure) compute(file string, from, row *record.Record) (Answer, error) {
	f.formula.Begin(file, from)
	keep, err := f.formula.Keep(row)
	if err != nil || !keep {
		return rejection(file, from, err)
	}
	if f.row[0], err = f.formula.Extend(row); err != nil {
		return rejection(file, from, err)
	}
	return Answer{Rows: f.row[:]}, nil
}

// rejection returns the answer for a record that an expression left out or failed on. A value
// that reads two ways is not the record's fault, and stops the item.
func rejection(file string, from *record.Record, err error) (Answer, error) {
	if err == nil {
		return Answer{}, nil
	}
	if _, unsettled := errors.AsType[*column.UnsettledError](err); unsettled {
		return Answer{}, fmt.Errorf("%s:%d: %w", file, from.Line, err)
	}
	return Answer{Reject: err.Error()}, nil
}

// Reads returns the names by which --where, --set and --check use fields. It returns none for expressions
// that Check refuses.
func Reads(spec job.Function, target job.Target) []string {
	f, err := formula.Compile(spec.Where, spec.Set, target)
	if err != nil {
		return nil
	}
	if check, _ := formula.CompileCheck(target, job.Table{}); check != nil {
		return append(f.Reads(), check.Reads()...)
	}
	return f.Reads()
}

// TextOf copies a record's text for its reject. A query's row has none, and is spelled as a
// program would get it. A JSON document that is a bare value is spelled as text, or it would load as another.
func TextOf(file string, r *record.Record) []byte {
	if r.Raw != nil || len(r.Values) == 0 {
		return bytes.Clone(r.Raw)
	}
	row := *r
	row.Values = slices.Clone(r.Values)
	for i, v := range row.Values {
		if v.Kind == record.JSON && !bytes.HasPrefix(v.Data, []byte("{")) && !bytes.HasPrefix(v.Data, []byte("[")) {
			row.Values[i].Kind = record.Text
		}
	}
	return new(encoder).encode(file, []*record.Record{&row}, false)[0].JSON
}
