package query

import (
	"context"
	"database/sql/driver"
	"slices"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/source"
)

// Columns returns the columns of a table for a query's rows. Where a field declares no type, only
// the values can tell one, so it runs the query once more. opened must be a reader of s.
func Columns(ctx context.Context, s source.Source, opened source.Reader) ([]column.Column, error) {
	q, r := s.(*query), opened.(*reader)
	p, columns := r.plan, r.Layout().Columns
	if !slices.ContainsFunc(p.fields, func(f field) bool { return f.Untyped }) {
		return columns, nil
	}
	lists := func(yield func([]driver.Value) bool) {
		for part := range q.parts(p, state{}) {
			if !yield(part.args) {
				return
			}
		}
	}
	session := &db.Session{DB: q.db}
	defer session.Close()
	var types []column.Type
	if err := retry(ctx, func() (err error) {
		types, err = q.db.Dialect.(db.Untyped).ObservedTypes(ctx, session, p.text, p.fields, lists)
		return err
	}); err != nil {
		return nil, withName(q.name, err)
	}
	for i, t := range types {
		columns[i].Type = t
	}
	return columns, nil
}
