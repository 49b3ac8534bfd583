package target

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// Inspector answers one run's questions about its target, and writes nothing. A table that is
// missing counts as one with no rows. It is safe for concurrent use.
type Inspector struct {
	*tableSet
	hints hints
}

// NewInspector returns an inspector for a table as Describe or Create gave it.
func NewInspector(database *db.DB, spec job.Target, table job.Table) *Inspector {
	in := &Inspector{tableSet: newTableSet(database, spec, table)}
	in.readOnly = true
	return in
}

// Answer answers a question. Unless it is nil, wait hears why it is being retried, and nil when
// that is over.
func (in *Inspector) Answer(ctx context.Context, q job.Question, wait func(error)) (a job.Answer, err error) {
	err = db.Retry(ctx, wait, func() error {
		tx, err := in.db.Begin(ctx)
		if err != nil {
			return err
		}
		defer tx.Rollback()
		a, err = in.answer(ctx, tx, q)
		return err
	})
	if err != nil {
		return a, fmt.Errorf("read %s: %w", in.target.Label, err)
	}
	return a, nil
}

func (in *Inspector) answer(ctx context.Context, tx *db.Tx, q job.Question) (a job.Answer, err error) {
	if q.Kind == job.AskFates {
		return in.compare(ctx, tx, q)
	}
	t, err := in.table(ctx, "", tx)
	if err != nil {
		return a, err
	}
	list, err := row.List(q.Data).Elements()
	if err != nil {
		return a, err
	}
	s := tx.Statement()
	defer s.Release()
	switch {
	case q.Kind == job.AskOrder:
		a.Order, err = in.order(ctx, s, t)
	case q.Kind == job.AskCount:
		a.Count, err = in.count(ctx, s, t, "")
	case q.Kind == job.AskWeight && q.Column >= 0 && q.Column < len(t.Columns):
		var c collated
		if c, err = in.others.collation(ctx, s, collated{t, &t.Key, q.Column}); err == nil {
			a.Data, err = in.db.Weigh(ctx, s, &c.t.Table, c.at, list)
		}
	case q.Kind == job.AskResolved && in.others != nil:
		a, err = in.others.resolveKeys(ctx, s, t.wellFormed(list))
	case q.Kind == job.AskKeys:
		a.Data, a.Next, err = in.pageOfKeys(ctx, s, t, q.After)
	case q.Kind == job.AskCascades:
		a.Deleted, a.Cleared, err = in.cascades(ctx, tx)
	case q.Kind == job.AskPresent:
		a.Fates, err = t.present(ctx, s, in.others.ownCells(list))
	case q.Kind == job.AskStored:
		add := func(key row.Cells) { a.Data = row.List(a.Data).Append(key) }
		err = storedKeys(ctx, s, t, &t.Key, t.wellFormed(list), add)
	default:
		err = fmt.Errorf("the writer does not know the question %q", q.Kind)
	}
	return a, err
}

// order says how a plan must sort its rows, and whether it may write them in that order.
func (in *Inspector) order(ctx context.Context, s *db.Statement, t *table) (order job.Order, err error) {
	order = job.Order{Fixed: t.Ordered}
	for at, contested := range t.Contested {
		if c := t.Columns[at]; contested {
			order.Contested = append(order.Contested, at)
			order.Fixed = order.Fixed || c.Default && !c.AutoIncrement
		}
	}
	index, columns := &t.Key, t.keyOrder
	if sole := t.sole(); !in.keyed && columns == nil && sole != nil {
		index, columns = sole, sole.Columns
		order.Contested = slices.DeleteFunc(order.Contested, func(at int) bool { return slices.Contains(columns, at) })
	}
	order.Guarded = t.refuses || len(order.Contested) > 0
	for _, at := range in.unscoped(columns) {
		part := job.OrderPart{Column: at}
		c, err := in.others.collation(ctx, s, collated{t, index, at})
		if err == nil {
			part.Weighted, part.Padded, err = in.db.Collation(ctx, s, &c.t.Table, c.index, c.at)
		}
		if err != nil {
			return order, err
		}
		order.Parts = append(order.Parts, part)
	}
	if in.others != nil {
		in.others.addOrder(&order)
	}
	rows, err := in.count(ctx, s, t, " LIMIT 1")
	order.Empty = rows == 0 && !in.spec.Sharded()
	return order, err
}

// cascades returns the tables whose rows a delete from the target deletes too, and those in which it
// clears a reference.
func (ts *tableSet) cascades(ctx context.Context, tx *db.Tx) (deleted, cleared []string, err error) {
	for pending := []db.Name{ts.name}; len(pending) > 0 && err == nil; pending = pending[1:] {
		var found []db.Referrer
		found, err = ts.db.Referrers(ctx, tx, pending[0])
		for _, r := range found {
			if label := ts.db.TableLabel(r.Table); strings.HasPrefix(r.OnDelete, "SET ") {
				cleared = append(cleared, label)
			} else if r.OnDelete == "CASCADE" && !slices.Contains(deleted, label) {
				deleted, pending = append(deleted, label), append(pending, r.Table)
			}
		}
	}
	slices.Sort(deleted)
	slices.Sort(cleared)
	return deleted, slices.Compact(cleared), err
}

// present tells which rows the table has, by the first unique index whose columns they name. It gives
// no fates if there is none.
func (t *table) present(ctx context.Context, s *db.Statement, rows []row.Cells) ([]job.Fate, error) {
	rows = slices.DeleteFunc(rows, func(cells row.Cells) bool { return !cells.Holds(len(t.Columns)) })
	if len(rows) == 0 {
		return nil, nil
	}
	given := named(rows[0])
	at := slices.IndexFunc(t.unique, func(x db.Key) bool {
		return !slices.ContainsFunc(x.Columns, func(at int) bool { return !slices.Contains(given, at) })
	})
	if at < 0 {
		return nil, nil
	}
	x, keys := &t.unique[at], make([]row.Cells, len(rows))
	for i, cells := range rows {
		keys[i], _ = x.Append(nil, s.Split(cells))
	}
	fates := slices.Repeat([]job.Fate{job.New}, len(rows))
	f := newFinder(s, t, x, x.Columns)
	err := f.find(ctx, keys, true, func(i int, _ []row.Cell) { fates[i] = job.Unchanged })
	return fates, err
}
