package target

import (
	"cmp"
	"context"
	"math"

	"github.com/towline/towline/internal/db"
)

// writeInRanges writes some rows, and finds the records that the database refuses. Its errors do not say which
// those are, so it halves a range that fails. It tries ranges that are short enough to pass more often than not.
func (p *pass) writeInRanges(ctx context.Context, start, end int) error {
	gap := cmp.Or(int(p.hints.gap.Load()), math.MaxInt32/2) // the rows that are expected between two refusals
	failures, secondTries := 0, 0
	bad := 0 // the rows before this hold a failure
	for from := start; from < end; {
		size := (gap + from - start) / (2 * (failures + 1))
		if from < bad {
			size = (bad - from) / 2
		}
		// Rounding down makes sure that a range which fails is followed by a shorter one.
		to := max(p.recordStart(min(from+size, end)), p.recordEnd(from+1))
		err := p.try(ctx, from, to)
		switch {
		case err == nil:
			from = to
			continue
		case !db.IsReject(err):
			return err
		case to > p.recordEnd(from+1):
			bad = to
			continue
		}
		landed, err := p.settleRecord(ctx, from, to, err)
		if landed {
			secondTries++
		}
		// Another job that has just committed one of our new keys has likely committed thousands. Looking after the
		// first, the second, the fourth and so on bounds the cost where second tries have another cause.
		if landed && secondTries&(secondTries-1) == 0 {
			err = p.lookup.readAgain(ctx, to, len(p.rows), new(undoLog))
		}
		if err != nil {
			return err
		}
		from, bad, failures, gap = to, 0, failures+1, min(gap, (end-start)/8)
	}
	if failures == 0 {
		p.hints.gap.Store(0)
	} else {
		p.hints.gap.Store(int64((end - start) / failures))
	}
	return nil
}

// settleRecord rejects one record that the database refused. A key that was taken for new may be another
// spelling of a stored one, or another writer's, and then the record first gets a second try.
func (p *pass) settleRecord(ctx context.Context, from, to int, refusal error) (landed bool, err error) {
	if p.set.keyed {
		refusal = p.tryRowByRow(ctx, from, to, refusal)
		if !db.IsReject(refusal) {
			return refusal == nil, refusal
		}
	}
	if db.IsDuplicate(refusal) {
		err = p.checkClash(ctx, from, to)
	}
	p.refuse(from, to, refusal)
	return false, err
}

// refuse rejects a record in the database's words.
func (p *pass) refuse(from, to int, refusal error) {
	if db.IsDuplicate(refusal) {
		p.collided = true
	} else {
		p.hints.breaksRules.Store(true)
	}
	p.planner.reject(from, to, db.Message(refusal))
}

// tryRowByRow looks each new key of a record up afresh, just before its row is written.
func (p *pass) tryRowByRow(ctx context.Context, from, to int, refusal error) error {
	var all writePlan
	return p.undoable(ctx, &all, func() error {
		for i := from; i < to; i++ {
			if err := p.lookup.readAgain(ctx, i, i+1, &all.undo); err != nil {
				return err
			}
			if to-from == 1 && len(all.undo) == 0 { // it found nothing new
				return refusal
			}
			all = writePlan{undo: all.undo}
			p.planner.plans++
			if reason := p.planner.planRow(&all, i); reason != "" {
				return &db.Error{Kind: db.Refused, Message: reason}
			}
			if err := p.execute(ctx, all.writes); err != nil {
				return err
			}
		}
		return nil
	})
}
