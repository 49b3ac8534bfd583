package function

import (
	"context"
	"errors"
	"fmt"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/function/call"
	"github.com/towline/towline/internal/function/formula"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
)

// External is the user's code, with --where before it and --set after it. One goroutine uses it.
type External struct {
	perGroup     bool
	where, set   *formula.Formula // set is nil without --set
	weights      *weights
	weighs       bool // the target is a weights table
	pointHeaders pointHeaders
	encoder      encoder
	decoder      decoder

	given   []*record.Record
	replies []call.Answer
	lines   [][]byte
	rows    []record.Record
}

func compileAround(spec job.Function, target job.Target) (where, set *formula.Formula, err error) {
	if where, err = formula.Compile(spec.Where, nil, target); err == nil && len(spec.Set) > 0 {
		set, err = formula.Compile("", spec.Set, target)
	}
	return where, set, err
}

// NewExternal returns the function of a spec that is not Pure.
func NewExternal(spec job.Function, target job.Target) (*External, error) {
	where, set, err := compileAround(spec, target)
	return &External{
		perGroup: spec.PerGroup, where: where, set: set, weights: newWeights(), weighs: target.ByLine,
		decoder: decoder{target: target, spelling: spec.Spelling},
	}, err
}

// Choice says which of an item's records the user's code gets. It holds nothing of the records.
type Choice struct {
	given   []bool
	rejects map[int]string // any other record that is not given is filtered
}

// Apply has calls answer the records, and then emits as Pure's does.
func (f *External) Apply(ctx context.Context, calls *call.Item, file string, records []record.Record, emit Emit) error {
	choice, err := f.choose(file, records)
	if err != nil {
		return err
	}
	if err := calls.Run(ctx, f.encoder.encode(file, f.given, f.perGroup)); err != nil {
		return err
	}
	return f.Finish(calls, choice, file, records, emit)
}

// Prepare is the part of Apply before the calls. The inputs are the caller's, so f may do other items meanwhile.
func (f *External) Prepare(file string, records []record.Record) (Choice, []call.Input, error) {
	choice, err := f.choose(file, records)
	if err != nil {
		return choice, nil, err
	}
	inputs := f.encoder.encode(file, f.given, f.perGroup)
	f.encoder.disown()
	return choice, inputs, nil
}

// Finish is the part of Apply after the calls. The records may have been parsed again, and prepared by another.
func (f *External) Finish(calls *call.Item, choice Choice, file string, records []record.Record, emit Emit) error {
	f.given = f.given[:0]
	for i, given := range choice.given {
		if given {
			f.given = append(f.given, &records[i])
		}
	}
	f.replies = calls.AppendAnswers(f.replies[:0])
	answers, err := f.decode(f.replies)
	for i, next := 0, 0; i < len(records) && err == nil; i++ {
		if choice.given[i] {
			err = f.settleAndDeliver(file, &records[i], answers[next], emit)
			next++
		} else {
			err = emit(&records[i], Answer{Reject: choice.rejects[i]})
		}
	}
	clear(f.replies) // an idle function holds no answers
	clear(f.lines)
	return err
}

// decode returns an answer for each record that was given.
func (f *External) decode(replies []call.Answer) (answers []Answer, err error) {
	if len(replies) == 0 {
		return nil, nil
	}
	if f.perGroup {
		answers, err = f.decoder.decodeGroup(replies[0].JSON, f.given)
	} else {
		f.lines = f.lines[:0]
		for _, reply := range replies {
			f.lines = append(f.lines, reply.JSON)
		}
		answers, err = f.decoder.decode(f.lines, f.given)
	}
	for i := range answers {
		if failure := replies[min(i, len(replies)-1)].Failure; failure != "" {
			answers[i] = Answer{Reject: failure}
		}
		answers[i].Refused = answers[i].Reject != ""
	}
	return answers, err
}

func (f *External) settleAndDeliver(file string, from *record.Record, a Answer, emit Emit) error {
	err := f.deliver(file, from, a, emit)
	if err == nil {
		return nil
	}
	doubt, ok := errors.AsType[*column.UnsettledError](err)
	if ok && ownPoint(doubt, from) && ownPoints(a.Rows, from) {
		f.pointHeaders.settle(a.Rows)
		err = f.deliver(file, from, a, emit)
	}
	doubt, ok = errors.AsType[*column.UnsettledError](err)
	if ok && (doubt.Open == column.OpenDecimal || doubt.Open == column.OpenCurrency) {
		return fmt.Errorf("%w\nIf the program computes the value, have it answer a JSON number instead", err)
	}
	return err
}

// choose picks the records that the program gets.
func (f *External) choose(file string, records []record.Record) (Choice, error) {
	choice := Choice{given: make([]bool, len(records)), rejects: map[int]string{}}
	f.given = f.given[:0]
	for i := range records {
		from := &records[i]
		reject := from.Reject
		if reject == "" {
			f.where.Begin(file, from)
			if keep, err := f.where.Keep(from); err != nil || !keep {
				a, err := rejection(file, from, err)
				if err != nil {
					return choice, err
				}
				reject = a.Reject
			} else if reject = checkUTF8(from); reject == "" {
				f.given, choice.given[i] = append(f.given, from), true
			}
		}
		if reject != "" {
			choice.rejects[i] = reject
		}
	}
	return choice, nil
}

func (f *External) deliver(file string, from *record.Record, a Answer, emit Emit) error {
	a, err := f.complete(file, from, a)
	if err != nil {
		return err
	}
	return emit(from, a)
}

// complete makes the target's rows of the program's.
func (f *External) complete(file string, from *record.Record, a Answer) (_ Answer, err error) {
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
