package target

import (
	"context"
	"database/sql/driver"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// Inspector answers one run's questions about its target, and writes nothing. A table that is
// missing counts as one with no rows. It is safe for concurrent use.
type Inspector struct {
	loader *Loader
}

// NewInspector returns an inspector for a table as Describe or Create gave it.
func NewInspector(database *db.DB, spec job.Target, table job.Table) *Inspector {
	l := NewLoader(database, spec, table, nil)
	l.readOnly, l.habits.sorted.needed = true, 0
	return &Inspector{loader: l}
}

// Answer answers a question. Unless it is nil, wait hears why it is being retried, and nil when
// that is over.
func (in *Inspector) Answer(ctx context.Context, q job.Question, wait func(error)) (a job.Answer, err error) {
	l := in.loader
	err = db.Retry(ctx, wait, func() error {
		tx, err := l.db.Begin(ctx)
		if err != nil {
			return err
		}
		defer tx.Rollback() //nolint:errcheck // it has only read
		a, err = in.answer(ctx, tx, q)
		return err
	})
	if err != nil {
		return a, fmt.Errorf("read %s: %w", l.target.Label, err)
	}
	return a, nil
}

func (in *Inspector) answer(ctx context.Context, tx *db.Tx, q job.Question) (a job.Answer, err error) {
	l := in.loader
	if q.Kind == job.AskFates {
		return l.compare(ctx, tx, q)
	}
	t, err := l.table(ctx, "", tx)
	if err != nil {
		return a, err
	}
	scope, err := scopeCells(l.spec, l.target)
	if err != nil {
		return a, err
	}
	s := newStatement(tx)
	defer s.release()
	list, err := row.List(q.Data).Elements()
	if err != nil {
		return a, err
	}
	switch q.Kind {
	case job.AskOrder:
		a.Order, err = s.order(ctx, t, scope, l.keyed)
		a.Order.Empty = a.Order.Empty && !l.spec.Sharded()
	case job.AskCount:
		a.Count, err = s.count(ctx, t, scope, "")
	case job.AskWeight:
		a.Data, err = s.weigh(ctx, t, q.Column, list)
	case job.AskKeys:
		a.Data, a.Next, err = s.pageOfKeys(ctx, t, scope, q.After)
	case job.AskPresent:
		a.Fates, err = s.present(ctx, t, list)
	case job.AskStored:
		err = s.storedKeys(ctx, t, &t.key, t.wellFormed(list), func(key row.Cells) { a.Data = row.List(a.Data).Append(key) })
	default:
		err = fmt.Errorf("the writer does not know the question %q", q.Kind)
	}
	return a, err
}

// count counts the scope's rows, within a LIMIT clause if there is one.
func (s *statement) count(ctx context.Context, t *table, scope row.Cells, limit string) (rows int64, err error) {
	if t.absent {
		return 0, nil
	}
	s.start(t, "SELECT COUNT(*) FROM (SELECT 1 FROM ")
	s.addScope(scope)
	s.add(limit, ") scope")
	err = s.read(ctx, func(values []driver.Value) { rows, _ = values[0].(int64) })
	return rows, err
}

func (s *statement) order(ctx context.Context, t *table, scope row.Cells, keyed bool) (job.Order, error) {
	order := job.Order{Fixed: t.ordered, Guarded: t.refuses}
	for at, contested := range t.contested {
		if c := t.columns[at]; contested {
			order.Contested = append(order.Contested, at)
			order.Fixed = order.Fixed || c.Default && !c.AutoIncrement
		}
	}
	x, columns := &t.key, t.keyOrder
	if !keyed && columns == nil && t.sole != nil {
		x, columns = t.sole, t.sole.columns
		order.Contested = slices.DeleteFunc(order.Contested, func(at int) bool { return slices.Contains(columns, at) })
	}
	scoped := t.key.columns[:len(scope.Split(nil))]
	for _, at := range columns {
		if slices.Contains(scoped, at) {
			continue
		}
		part, err := s.orderPart(ctx, t, x, at)
		if err != nil {
			return order, err
		}
		order.Parts = append(order.Parts, part)
	}
	rows, err := s.count(ctx, t, scope, " LIMIT 1")
	order.Empty = rows == 0
	return order, err
}

// standIn describes a table that a job would create.
func (l *Loader) standIn(ctx context.Context, q db.Querier) (db.Description, error) {
	if l.spec.Like != "" {
		model, err := db.ParseName(l.spec.Like)
		if err != nil {
			return db.Description{}, err
		}
		return l.db.DescribeIn(ctx, q, model)
	}
	columns := l.target.Columns
	d := db.Description{Exists: true, Transactional: true, Columns: columns, Storage: make([]db.Storage, len(columns))}
	if len(l.target.Key) > 0 {
		d.Unique = []db.Index{{Name: "PRIMARY", Primary: true, Columns: l.target.Key}}
	}
	return d, nil
}
