package query

import (
	"context"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
)

// widestOf holds the type for values of some storage classes of SQLite, named in sorted order.
var widestOf = map[string]column.Type{
	"integer":      {Kind: column.Integer, Bits: 64},
	"real":         {Kind: column.Float, Bits: 64},
	"integer real": {Kind: column.Float, Bits: 64},
	"blob":         {Kind: column.Binary},
}

// Columns returns the columns of a table for a query's rows. Where SQLite declares no type, only
// the values can tell one, so it runs the query once more. opened must be a reader of s.
func Columns(ctx context.Context, s source.Source, opened source.Reader) ([]column.Column, error) {
	q, r := s.(*query), opened.(*reader)
	p, columns := r.plan, r.Layout().Columns
	if !slices.ContainsFunc(p.fields, func(f field) bool { return f.untyped }) {
		return columns, nil
	}
	var asked []string
	for _, f := range p.fields {
		asked = append(asked, "group_concat(DISTINCT nullif(typeof("+p.ref(f)+"), 'null'))")
	}
	text, answers := "SELECT "+strings.Join(asked, ", ")+" FROM "+p.wrapped(), slices.Repeat([]field{{renamed: true}}, len(asked))
	classes := make([][]string, len(asked))
	add := func(row []byte) error {
		values, _, err := source.ReadRow(nil, row)
		for i, v := range values {
			if v.Kind != record.Null {
				classes[i] = append(classes[i], strings.Split(string(v.Data), ",")...)
				slices.Sort(classes[i])
				classes[i] = slices.Compact(classes[i])
			}
		}
		return err
	}
	session := &session{db: q.db}
	defer session.close()
	for part := range q.parts(p, state{}) {
		if err := retry(ctx, func() error { return session.each(ctx, command{text, part.args}, answers, add) }); err != nil {
			return nil, placed(q.name, err)
		}
	}
	for i, f := range p.fields {
		if t, known := widestOf[strings.Join(classes[i], " ")]; known && f.untyped {
			columns[i].Type = t
		}
	}
	return columns, nil
}
