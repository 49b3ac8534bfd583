// Package function is what a worker does to a record: the line's weight, expressions, or the
// user's program. It may import job, record, column, formula and program.
package function

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/function/formula"
	"github.com/towline/towline/internal/function/program"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
)

// Function turns records into rows. One goroutine uses it.
type Function interface {
	// Apply calls emit once for each record, in order. Rows hold only during that call.
	// An error stops the job, and what was emitted before it must not land.
	Apply(ctx context.Context, file string, records []record.Record, emit func(from *record.Record, a Answer) error) error
	// Overhead is the part of the last Apply that did not depend on the number of records, such
	// as starting a program. An item should take several times as long.
	Overhead() time.Duration
	// Close lets a program end. It is an error if that prints more than its answers.
	Close() error
}

// Answer is what became of one record: Rows, a Reject, or neither. With neither it was filtered,
// unless it is Used: it went into its group's rows, or a program was run on it for its effects.
type Answer = program.Answer

// New returns the function for one worker of a run. It starts no program before the first Apply.
func New(spec job.Function, target job.Target, log zerolog.Logger) (Function, error) {
	if spec.Exec != "" {
		return newExternal(spec, target, log)
	}
	f, err := newPure(spec, target)
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Check finds what is wrong with a function before the job starts, and returns the header of its
// rows, or nil if only a program's answers can tell. With open, records name their own fields,
// so more may come than in has.
func Check(spec job.Function, target job.Target, in *record.Header, open bool) (*record.Header, error) {
	if spec.Exec != "" {
		where, _, err := compileAround(spec, target)
		if err == nil {
			err = where.Check(open, in)
		}
		return nil, err
	}
	if spec.PerGroup {
		return nil, job.Usagef("--per-group gives each group to a program: name one with --exec")
	}
	f, err := newPure(spec, target)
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

// pure is any function that is not a program.
type pure struct {
	weights *weights         // nil if a record is its own row
	formula *formula.Formula // nil without --where and --set
	row     [1]record.Record
	sync    bool // a rejected record still needs its key
}

func newPure(spec job.Function, target job.Target) (f *pure, err error) {
	f = &pure{sync: target.Mode == job.Sync}
	if target.Weights {
		f.weights = newWeights()
	}
	if spec.Where != "" || len(spec.Set) > 0 {
		f.formula, err = formula.Compile(spec.Where, spec.Set, target.Map)
	}
	return f, err
}

func (f *pure) Apply(ctx context.Context, file string, records []record.Record, emit func(*record.Record, Answer) error) error {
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

func (f *pure) compute(file string, from, row *record.Record) (Answer, error) {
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

func (*pure) Overhead() time.Duration { return 0 }
func (*pure) Close() error            { return nil }

// Reads returns the names by which --where and --set use fields. It returns none for expressions
// that Check refuses.
func Reads(spec job.Function, target job.Target) []string {
	f, err := formula.Compile(spec.Where, spec.Set, target.Map)
	if err != nil {
		return nil
	}
	return f.Reads()
}

// TextOf copies a record's text for its reject. A query's row has none, and is spelled as a
// program would get it.
func TextOf(file string, r *record.Record) []byte {
	if r.Raw == nil && len(r.Values) > 0 {
		return program.AsJSON(file, r)
	}
	return bytes.Clone(r.Raw)
}
