package function

import (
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

// external is the user's program, with --where before it and --set after it.
type external struct {
	program    *program.Program
	where, set *formula.Formula // set is nil without --set
	weights    *weights
	weighs     bool // the target is a weights table
	pointed    pointed

	given   []*record.Record
	rejects []string // of each record that is not given; empty if it is filtered
	rows    []record.Record
}

func compileAround(spec job.Function, target job.Target) (where, set *formula.Formula, err error) {
	if where, err = formula.Compile(spec.Where, nil, target.Map); err == nil && len(spec.Set) > 0 {
		set, err = formula.Compile("", spec.Set, target.Map)
	}
	return where, set, err
}

func newExternal(spec job.Function, target job.Target, log zerolog.Logger) (Function, error) {
	where, set, err := compileAround(spec, target)
	if err != nil {
		return nil, err
	}
	return &external{program: program.New(spec, target, log), where: where, set: set, weights: newWeights(), weighs: target.Weights}, nil
}

func (f *external) Apply(ctx context.Context, file string, records []record.Record, emit func(*record.Record, Answer) error) error {
	if err := f.choose(file, records); err != nil {
		return err
	}
	next := 0
	emitUpTo := func(given *record.Record) error {
		for ; next < len(records) && &records[next] != given; next++ {
			if err := emit(&records[next], Answer{Reject: f.rejects[next]}); err != nil {
				return err
			}
		}
		next++
		return nil
	}
	err := f.program.Run(ctx, file, f.given, func(i int, a Answer) error {
		from := f.given[i]
		if err := emitUpTo(from); err != nil {
			return err
		}
		err := f.deliver(file, from, a, emit)
		if unsettled, ok := errors.AsType[*column.UnsettledError](err); ok && ownPoint(unsettled, from) && ownPoints(a.Rows, from) {
			f.pointed.settle(a.Rows)
			err = f.deliver(file, from, a, emit)
		}
		doubt, ok := errors.AsType[*column.UnsettledError](err)
		if ok && (doubt.Open == column.OpenDecimal || doubt.Open == column.OpenCurrency) {
			return fmt.Errorf("%w\nIf the program computes the value, have it answer a JSON number instead", err)
		}
		return err
	})
	if err != nil {
		return err
	}
	return emitUpTo(nil)
}

// choose picks the records that the program gets.
func (f *external) choose(file string, records []record.Record) error {
	f.given, f.rejects = f.given[:0], f.rejects[:0]
	for i := range records {
		from := &records[i]
		reject := from.Reject
		if reject == "" {
			f.where.Begin(file, from)
			if keep, err := f.where.Keep(from); err != nil || !keep {
				a, err := rejection(file, from, err)
				if err != nil {
					return err
				}
				reject = a.Reject
			} else if reject = program.Unfit(from); reject == "" {
				f.given = append(f.given, from)
			}
		}
		f.rejects = append(f.rejects, reject)
	}
	return nil
}

func (f *external) deliver(file string, from *record.Record, a Answer, emit func(*record.Record, Answer) error) error {
	a, err := f.complete(file, from, a)
	if err != nil {
		return err
	}
	return emit(from, a)
}

// complete makes the target's rows of the program's.
func (f *external) complete(file string, from *record.Record, a Answer) (_ Answer, err error) {
	if len(a.Rows) == 0 {
		return a, nil
	}
	if a.Weight && !f.weighs {
		a.Rows = f.weights.with(file, from, weightOf(&a.Rows[0]))
	}
	if f.set != nil {
		f.set.Begin(file, from)
		f.rows = f.rows[:0]
		for i := range a.Rows {
			row, err := f.set.Extend(&a.Rows[i])
			if err != nil {
				return rejection(file, from, err)
			}
			f.rows = append(f.rows, row)
		}
		a.Rows = f.rows
	}
	if f.weighs && !placed(&a.Rows[0]) {
		a.Rows, err = f.weights.ofAnswer(file, from, a.Rows)
	}
	return a, err
}

func (f *external) Overhead() time.Duration { return f.program.Overhead() }
func (f *external) Close() error            { return f.program.Close() }
