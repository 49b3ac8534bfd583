package target

import (
	"context"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

// writeChildren makes the child rows of the rows that landed equal to their lists. An unchanged row whose children
// change becomes an updated one. It returns why the database refused the lists of some rows.
func (ts *tableSet) writeChildren(ctx context.Context, s *db.Statement, rows *resolved, fates []fate) (
	refusals map[int]string, err error,
) {
	log, err := ts.openListLog(ctx, s.Tx)
	if err != nil {
		return nil, err
	}
	all, err := ts.families(ctx, s, rows, func(i int) bool { return fates[i] != rejected && fates[i] != unmatched })
	refusals = map[int]string{}
	for n := 0; n < len(all) && err == nil; n++ {
		w := &listWriter{childTable: ts.others.children[n], s: s, log: log, fates: fates, refusals: refusals}
		err = w.writeAll(ctx, all[n])
	}
	return refusals, err
}

// listWriter writes one child table.
type listWriter struct {
	*childTable
	t        *table
	s        *db.Statement
	log      *changeLog
	fates    []fate
	refusals map[int]string
	tried    int // diffs that have been written or refused
	arena    row.Arena
}

func (w *listWriter) writeAll(ctx context.Context, families []*family) error {
	for _, f := range families {
		if f.parent == nil {
			w.refusals[f.row] = "the rows of " + w.Label + " would have no parent: the column that they point at " +
				"is NULL, or a trigger changed the key"
		}
	}
	families = slices.DeleteFunc(families, func(f *family) bool { return w.refusals[f.row] != "" })
	finder, err := w.finder(ctx, w.s, families)
	if err != nil {
		return err
	}
	w.t, finder.lock = finder.t, lockToSeeCommits(ctx, w.s.Tx)
	for _, page := range w.pages(families) {
		if err := w.read(ctx, finder, page); err != nil {
			return err
		}
		var diffs []listDiff
		var changed []*family
		for _, f := range page {
			d := w.diff(w.t, f)
			if f.stored = nil; d.empty() {
				continue
			}
			diffs, changed = append(diffs, d), append(changed, f)
			if w.fates[f.row] == unchanged {
				w.fates[f.row] = updated
			}
		}
		write := func() error { return w.write(ctx, diffs) }
		if err := w.log.aroundLists(ctx, w.s, w.childTable, changed, write); err != nil {
			return fmt.Errorf("write to %s: %w", w.Label, err)
		}
	}
	return nil
}

// pages divides families so that a page has each parent once, and keeps the families of one parent in order.
func (c *childTable) pages(families []*family) (pages [][]*family) {
	var rounds [][]*family
	next := make(map[string]int, len(families)) // each parent's next round
	for _, f := range families {
		round := next[string(f.parent)]
		if c.Ordered {
			round = max(round, len(rounds)-1)
		}
		if round == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[round], next[string(f.parent)] = append(rounds[round], f), round+1
	}
	for _, round := range rounds {
		pages = slices.AppendSeq(pages, slices.Chunk(round, pageParents))
	}
	return pages
}

// write finds the diffs that the database refuses. As writeInRanges does, it halves a range that fails, and then
// tries ranges that are short enough to pass more often than not.
func (w *listWriter) write(ctx context.Context, diffs []listDiff) error {
	for bad := 0; len(diffs) > 0; { // the first bad of them hold a refusal
		n := len(diffs)
		if bad > 0 {
			n = (bad + 1) / 2
		} else if len(w.refusals) > 0 {
			n = min(n, 1+w.tried/(2*len(w.refusals)))
		}
		if err := w.s.Tx.Save(ctx); err != nil {
			return err
		}
		switch err := w.s.Tx.Undo(ctx, w.executeInOrder(ctx, diffs[:n])); {
		case err == nil:
			bad = max(bad-n, 0)
		case !db.IsReject(err):
			return err
		case n == 1:
			w.refusals[diffs[0].row], bad = w.Label+": "+db.Message(err), 0
		default:
			bad = n
			continue
		}
		diffs, w.tried = diffs[n:], w.tried+n
	}
	return nil
}

// executeInOrder keeps a delete or an update from overtaking an earlier parent's new rows, where that could show.
func (w *listWriter) executeInOrder(ctx context.Context, diffs []listDiff) error {
	from := 0
	for i := 1; i < len(diffs) && w.Ordered; i++ {
		if d := &diffs[i]; d.clears || len(d.deletes)+len(d.updates) > 0 {
			if err := w.execute(ctx, diffs[from:i]); err != nil {
				return err
			}
			from = i
		}
	}
	return w.execute(ctx, diffs[from:])
}

// execute does all the deletes, then the updates, then the inserts.
func (w *listWriter) execute(ctx context.Context, diffs []listDiff) error {
	t, identity := w.t, w.t.identity()
	var parents, doomed []row.Cells
	var updates, inserts writePlan
	for _, d := range diffs {
		if d.clears {
			parents = append(parents, d.parent)
		}
		for _, stored := range d.deletes {
			key, _ := w.arena.Pick(w.s.Split(stored), identity.Columns)
			doomed = append(doomed, key)
		}
		for _, change := range d.updates {
			cells := w.under(d.parent, change.wanted)
			updates.add(rowWrite{t: t, cells: cells, before: change.stored, inOrder: t.Ordered})
		}
		for _, wanted := range d.inserts {
			inserts.add(rowWrite{t: t, cells: w.under(d.parent, wanted)})
		}
	}
	if _, err := t.deleteBy(ctx, w.s, t.keyOf(w.Foreign), parents); err != nil {
		return err
	}
	if _, err := t.deleteBy(ctx, w.s, identity, doomed); err != nil {
		return err
	}
	if err := w.set.writeRows(ctx, w.s.Tx, updates.writes); err != nil {
		return err
	}
	return w.set.writeRows(ctx, w.s.Tx, inserts.writes)
}

// under returns a wanted row with its foreign key.
func (w *listWriter) under(parent, wanted row.Cells) row.Cells {
	cells := w.s.Split(wanted)
	for _, at := range w.Foreign {
		cells[at], parent = parent.Next()
	}
	return w.arena.Add(cells)
}

// deleteChildren deletes the child rows of the target's rows with some keys.
func (ts *tableSet) deleteChildren(ctx context.Context, s *db.Statement, t *table, keys []row.Cells) error {
	log, err := ts.openListLog(ctx, s.Tx)
	if err != nil {
		return err
	}
	var arena row.Arena
	children := ts.others.children
	families := make([][]*family, len(children))
	f := newFinder(s, t, &t.Key, ts.others.parentColumns())
	f.lock = s.Tx.DB().ForUpdate
	err = f.match(ctx, keys, func(stored []row.Cell) {
		owner := arena.Add(stored)
		for n, c := range children {
			if key := c.keyIn(&arena, stored); key != nil {
				families[n] = append(families[n], &family{owner: owner, parent: key})
			}
		}
	})
	if err != nil {
		return err
	}
	for n, c := range children {
		for page := range slices.Chunk(families[n], pageParents) {
			if err := log.aroundLists(ctx, s, c, page, func() error { return c.deleteOf(ctx, s, page) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// deleteOf deletes all the rows of some families.
func (c *childTable) deleteOf(ctx context.Context, s *db.Statement, families []*family) error {
	t, err := c.set.table(ctx, "", s.Tx)
	if err != nil {
		return err
	}
	parents := make([]row.Cells, len(families))
	for i, f := range families {
		parents[i] = f.parent
	}
	_, err = t.deleteBy(ctx, s, t.keyOf(c.Foreign), parents)
	return err
}
