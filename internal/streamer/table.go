package streamer

import (
	"context"
	"slices"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source/query"
)

// ensureTable creates a missing table, unless only a program's answers can give its columns.
// Shards are made by the writers, as rows name them.
func (r *run) ensureTable(ctx context.Context) (err error) {
	target, id := r.spec.Target, r.id
	var columns []column.Column
	switch {
	case r.table.Exists || target.Discard || target.Sharded():
		return r.ensureLog(ctx)
	case target.Like != "":
		// What does not fit is refused before there is a table to be left behind.
		err = r.checkAhead(ctx)
	case target.ByLine:
		columns = weightsColumns()
	case !r.spec.Function.Pure():
		return nil
	case r.isQuery():
		columns, id.Target.Key, err = r.queryColumns(ctx, r.inputs[0])
	default:
		if columns, err = r.surveyColumns(ctx); columns == nil {
			return err
		}
	}
	if err != nil {
		return err
	}
	return r.create(ctx, id, columns)
}

// currentTable returns the table while workers run, whose first answers may have it created at any moment.
func (r *run) currentTable() (table job.Table) {
	r.coord.update(func() { table = r.table })
	return table
}

func (r *run) create(ctx context.Context, id job.Run, columns []column.Column) (err error) {
	reply, err := r.coord.call(ctx, protocol.Call{Run: id, Create: &protocol.Create{Columns: columns}})
	if err == nil {
		r.coord.update(func() {
			r.table, r.ddl = reply.Created.Table, reply.Created.DDL
			for _, in := range r.inputs {
				if in.shared != nil {
					in.shared.Columns, in.shared.Table = r.columnsDigest(in), r.tableDigest()
				}
			}
		})
	}
	return err
}

// createFor creates the table for a program's first answers.
func (r *run) createFor(ctx context.Context, answers *mapping.Survey) error {
	id := r.id
	target, columns, err := r.tableForAnswers(answers)
	if err != nil {
		return err
	}
	id.Target = target
	return r.create(ctx, id, columns)
}

// queryColumns returns a query's own columns and key, with any that --set computes.
func (r *run) queryColumns(ctx context.Context, in *input) (columns []column.Column, key []string, err error) {
	if err := r.settle(ctx, in); err != nil {
		return nil, nil, err
	}
	target, layout := r.spec.Target, in.layout
	if columns, err = query.Columns(ctx, in.source, in.reader); err == nil {
		columns, err = mapping.Copied(target, columns)
	}
	if err != nil {
		return nil, nil, err
	}
	// A key that is renamed or computed is not the source's any more.
	touched := func(name string) bool {
		return slices.ContainsFunc(slices.Concat(r.spec.Function.Set, target.Map), func(p job.Pair) bool {
			return record.Fold(p.Column) == record.Fold(name) || record.Fold(p.Value) == record.Fold(name)
		})
	}
	if key = target.Key; len(key) == 0 && !slices.ContainsFunc(layout.Key, touched) {
		key = layout.Key
	}
	if len(r.spec.Function.Set) == 0 {
		return columns, key, nil
	}

	surveyed, err := r.surveyColumns(ctx)
	for i, c := range surveyed {
		named := func(name string) bool { return record.Fold(name) == record.Fold(c.Name) }
		own := slices.IndexFunc(columns, func(own column.Column) bool { return named(own.Name) })
		if own >= 0 && !slices.ContainsFunc(r.spec.Function.Set, func(p job.Pair) bool { return named(p.Column) }) {
			surveyed[i] = columns[own]
		}
	}
	return surveyed, key, err
}

// ensureLog creates the table of --changes, for a target that exists. A new one gets it when it is created.
func (r *run) ensureLog(ctx context.Context) error {
	if r.spec.Target.Changes.Table == "" {
		return nil
	}
	reply, err := r.call(ctx, protocol.Call{Create: &protocol.Create{}})
	r.ddl = reply.Created.DDL
	return err
}
