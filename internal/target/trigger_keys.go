package target

import (
	"cmp"
	"context"
	"errors"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// errKeyRewritten stops a sync, which would go on to delete the very rows that it wrote.
var errKeyRewritten = errors.New("a trigger stores new rows under other keys than the source has, " +
	"so a sync would delete them; spell the key as the trigger does with --set, or use --mode append")

// mayRewriteKeys reports whether the pass is a sync's, and a trigger could change its rows' keys.
func (p *pass) mayRewriteKeys() bool {
	t := p.tables[0] // a sync has one
	return p.set.spec.Mode == job.Sync && t != nil && (t.Triggers || t.Blind)
}

// checkNewKeys makes sure that the table has the keys of the rows that went into it.
func (p *pass) checkNewKeys(ctx context.Context) error {
	if !p.mayRewriteKeys() {
		return nil
	}
	var rows []int
	for i, f := range p.planner.fates {
		if f == inserted {
			rows = append(rows, i)
		}
	}
	return p.findKeys(ctx, rows)
}

func (p *pass) findKeys(ctx context.Context, rows []int) error {
	t, keys, found := p.tables[0], make([]row.Cells, len(rows)), 0
	for n, i := range rows {
		keys[n], _ = p.lookup.arena.Pick(p.s.Split(p.rows[i].Cells), t.Key.Columns)
	}
	err := storedKeys(ctx, p.s, t, &t.Key, keys, func(row.Cells) { found++ })
	if err == nil && found < len(keys) {
		err = errKeyRewritten
	}
	return err
}

// checkClash makes sure that a record did not clash because a trigger gave it the key of a stored row, which
// the sync would then delete. The database's error may name any index that the two share, so the record is
// written over whatever it clashes with, looked for, and taken back.
func (p *pass) checkClash(ctx context.Context, from, to int) error {
	for i := from; i < to && p.mayRewriteKeys(); i++ {
		if e := p.lookup.entries[i]; e == nil || e.stored().cells != nil {
			continue
		}
		cells := p.rows[i].Cells
		w := db.Write{Table: &p.tables[i].Table, Columns: named(cells), Rows: []row.Cells{cells}, OnRefusal: db.Replace}
		err := p.undoable(ctx, &writePlan{}, func() error {
			if _, err := p.set.db.Insert(ctx, p.s, w); err != nil {
				return err
			}
			return cmp.Or(p.findKeys(ctx, []int{i}), error(db.ErrSkipped))
		})
		if !db.IsReject(err) {
			return err
		}
	}
	return nil
}
