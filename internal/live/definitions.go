package live

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/target"
)

const (
	// maxAltered is how often in a row a flush starts again because one of its tables is new or altered.
	maxAltered = 3
	// checkDefinitionEvery is the least time between an idle writer's checks of its table's definition.
	checkDefinitionEvery = time.Second
)

// errAltered means that a transaction relied on a table's definition that has changed since.
var errAltered = errors.New("the tables keep being altered")

// describe reads the columns that updates are checked against, and creates the table if need be.
// definition must have been read beforehand, so that a later change cannot pass for known.
func (w *Writer) describe(ctx context.Context, definition db.Definition) error {
	table, err := target.Describe(ctx, w.DB, w.Target)
	if err != nil {
		return err
	}
	if len(table.Columns) == 0 {
		return job.Usagef("there is no table %s: create it, or name its model with --like", table.Label)
	}
	s, err := newSchema(description{Spec: w.Target, Table: table}, w.Columns)
	if err != nil {
		return err
	}
	if _, err := target.Create(ctx, w.DB, w.Target, nil, false); err != nil {
		return err
	}
	if err := w.journal.saveDescription(w.destination(), s.description); err != nil {
		return err
	}
	s.definition = definition
	w.schema.Store(s)
	return nil
}

// checkDefinitions reads the definitions of the queues' tables and of their model, in one statement. It reports
// whether any queue's loader was made for another definition, and drops that loader.
//
// Most writes ask for no warnings, so only a check before the commit shows that they altered no value.
// It cannot come too early: a table cannot be altered while a transaction that wrote to it is open.
func (w *Writer) checkDefinitions(ctx context.Context, queues []*queue) (altered bool, err error) {
	names := make([]db.Name, 1+len(queues))
	if names[0], err = w.modelName(); err != nil {
		return false, err
	}
	for i, q := range queues {
		names[1+i] = w.name(q)
	}
	definitions, err := w.DB.Definitions(ctx, names)
	if err != nil {
		return false, err
	}
	if s := w.schema.Load(); s == nil || s.definition == 0 || s.definition != definitions[0] {
		if err := w.describe(ctx, definitions[0]); err != nil {
			return false, err
		}
	}
	for i, q := range queues {
		if q.definition != definitions[1+i] || q.model != w.schema.Load() {
			q.definition, q.loader, altered = definitions[1+i], nil, true
		}
	}
	return altered, nil
}

// modelName names the table that updates are checked against.
func (w *Writer) modelName() (db.Name, error) {
	if w.Target.Sharded() {
		return db.ParseName(cmp.Or(w.Target.Like, w.Target.Table)) // describe refuses the lack of a model
	}
	return db.ParseName(w.Target.Table)
}

func (w *Writer) name(q *queue) db.Name {
	name, _ := db.ParseName(w.Target.Table) // the target was described
	name.Table = cmp.Or(q.shard, name.Table)
	return name
}

// prepareLoader gives a queue its loader. A shard that is older than a column of its model goes on taking
// the updates that do not name that column.
func (w *Writer) prepareLoader(ctx context.Context, q *queue) error {
	s := w.schema.Load()
	if q.loader != nil && q.model == s {
		return nil
	}
	q.loader, q.model, q.schema = nil, s, s
	if q.shard != "" && q.definition != 0 && q.definition != s.definition {
		shard, err := w.DB.Describe(ctx, w.name(q))
		if err != nil {
			return err
		}
		q.schema = s.within(shard.Columns)
	}
	q.loader = target.NewLoader(w.DB, q.schema.Spec, q.schema.Table, nil)
	return nil
}

// within returns a schema for flushes, without the columns that a shard lacks and can do without.
func (s *schema) within(columns []column.Column) *schema {
	less := &schema{description: s.description}
	less.Table.Columns, less.Table.Key = nil, slices.Clone(s.Table.Key)
	for at, c := range s.Table.Columns {
		key := slices.Index(s.Table.Key, at)
		if key >= 0 {
			less.Table.Key[key] = len(less.Table.Columns)
		}
		if key >= 0 || at == column.Position(s.Table.Columns, s.Spec.Version) || column.Position(columns, c.Name) >= 0 {
			less.Table.Columns = append(less.Table.Columns, c)
		}
	}
	if len(less.Table.Columns) == len(s.Table.Columns) {
		return s
	}
	return less
}
