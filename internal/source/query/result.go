package query

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// field is one column of a result.
type field = db.Field

// result is what a statement gives.
type result struct {
	*statement
	db        *db.DB
	zone      db.Zone
	fields    []field
	table     db.Description   // of a plain statement
	described []db.Description // for each of tables
}

// describe finds a statement's columns without running it.
func describe(ctx context.Context, s *session, st *statement, args []driver.Value) (*result, error) {
	if _, err := s.DB.Server(ctx); err != nil {
		return nil, err
	}
	fields, err := s.DB.Fields(ctx, &s.Session, st.text, args)
	if repeated, ok := errors.AsType[*db.RepeatedError](err); ok {
		return nil, job.Usagef("%s gives two columns named %s; list the columns, and rename one with AS",
			st.flag, repeated.Name)
	}
	if err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(fields, func(f field) bool { return f.Type.Kind == column.Unknown }); at >= 0 {
		return nil, st.unknownType(fields[at].Name, fields[at].Type)
	}
	r := &result{statement: st, db: s.DB, fields: fields}
	return r, r.settleZone(ctx, s)
}

func (s *statement) unknownType(name string, t column.Type) error {
	return job.Usagef("%s gives the column %s, whose type %s Towline does not know; "+
		"cast it to text or a number, or leave it out", s.flag, name, t.Declared)
}

// expands reports whether a function in the select list may give several rows for one of the table's.
func (r *result) expands(ctx context.Context) (bool, error) {
	var names []string
	for _, it := range r.items {
		names = append(names, it.uses...)
	}
	if expanding, ok := r.db.Dialect.(db.Expanding); ok && names != nil {
		return expanding.Expands(ctx, names)
	}
	return false, nil
}

// askCatalog gives each field that is a table's column that column's exact type.
func (r *result) askCatalog(ctx context.Context) error {
	tables := make([]db.Description, len(r.tables))
	for i, ref := range r.tables {
		var err error
		if tables[i], err = r.db.Describe(ctx, ref.name); err != nil {
			return err
		}
	}
	expands, err := r.expands(ctx)
	if err != nil {
		return err
	}
	if expands {
		r.plain = false
	}
	if r.described = tables; r.plain {
		r.table = tables[0]
	}
	for i := range r.fields {
		f := &r.fields[i]
		from := r.origin(f.Name)
		var found []db.Origin
		for j, ref := range r.tables {
			columns := tables[j].Columns
			at := slices.IndexFunc(columns, func(c column.Column) bool {
				return strings.EqualFold(c.Name, from.column)
			})
			if at >= 0 && (from.table == "" || strings.EqualFold(from.table, ref.alias)) {
				found = append(found, db.Origin{Column: &columns[at], Table: &tables[j], Plain: r.plain})
			}
		}
		if len(found) != 1 {
			found = []db.Origin{{}}
		} else if t := found[0].Column.Type; t.Kind == column.Unknown {
			return r.unknownType(f.Name, t)
		}
		bits := f.Type.Kind == column.Bit
		r.db.Refine(f, found[0])
		// A cast needs the statement wrapped, which may drop its order.
		if bits && f.Type.Kind != column.Bit && len(r.order) > 0 {
			return job.Usagef("%s computes the BIT column %s, which servers send in two ways; select it + 0",
				r.flag, f.Name)
		}
	}
	return nil
}

func (r *result) position(name string) int {
	return slices.IndexFunc(r.fields, func(f field) bool { return strings.EqualFold(f.Name, name) })
}

// ref returns a field as SQL that stands outside the wrapped statement.
func (r *result) ref(f field) string { return "q." + r.db.Quote(f.Name) }

// selecting returns the start of a query for some fields of the wrapped statement.
func (r *result) selecting(fields []field, args []driver.Value) command {
	list := make([]string, len(fields))
	for i, f := range fields {
		list[i] = r.ref(f)
		if f.Select != "" {
			list[i] = fmt.Sprintf(f.Select, list[i]) + " AS " + r.db.Quote(f.Name)
		}
	}
	return command{fmt.Sprintf("SELECT %s FROM %s", strings.Join(list, ", "), r.wrapped()), args}
}

// whole returns the query for all rows, in the statement's own order.
func (r *result) whole(args []driver.Value) command {
	if slices.ContainsFunc(r.fields, func(f field) bool { return f.Select != "" }) {
		return r.selecting(r.fields, args)
	}
	return command{r.text, args}
}

func namesOf(fields []field) []string {
	var names []string
	for _, f := range fields {
		names = append(names, f.Name)
	}
	return names
}
