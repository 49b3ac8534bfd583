package sqlite

import (
	"context"
	"database/sql/driver"
	"iter"
	"slices"
	"strings"

	"modernc.org/sqlite"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
)

func (*dialect) Fields(ctx context.Context, s *db.Session, query string, _ []driver.Value) ([]db.Field, error) {
	var columns []sqlite.ColumnInfo
	err := s.Raw(ctx, func(conn driver.Conn) (err error) {
		columns, err = conn.(interface {
			ColumnInfo(string) ([]sqlite.ColumnInfo, error)
		}).ColumnInfo(query)
		return err
	})
	var fields []db.Field
	for _, c := range columns {
		if slices.ContainsFunc(fields, func(f db.Field) bool { return strings.EqualFold(f.Name, c.Name) }) {
			return nil, &db.RepeatedError{Name: c.Name}
		}
		// SQLite holds any integer and any fraction of a second, whatever was declared.
		t := parseType(c.DeclType)
		switch t.Kind {
		case column.Integer:
			t.Bits, t.Unsigned = 64, t.Unsigned && t.Bits == 64
		case column.DateTime, column.Timestamp, column.Time:
			if !strings.Contains(c.DeclType, "(") {
				t.Scale = column.MaxFraction
			}
		default:
		}
		fields = append(fields, db.Field{
			Column:  column.Column{Name: c.Name, Type: t, Nullable: true},
			Select:  "+%s", // or the driver would read text as a time, and so respell it
			Textual: strings.Contains(strings.ToUpper(c.DeclType), textSuffix),
			Dynamic: true,
			Untyped: c.DeclType == "",
		})
	}
	return fields, err
}

func (*dialect) Refine(f *db.Field, from db.Origin) {
	if from.Column != nil {
		f.Table, f.Origin, f.Nullable = from.Table, from.Column.Name, from.Column.Nullable || !from.Plain
	}
}

// widestOf holds the type for values of some storage classes, named in sorted order.
var widestOf = map[string]column.Type{
	"integer":      {Kind: column.Integer, Bits: 64},
	"real":         {Kind: column.Float, Bits: 64},
	"integer real": {Kind: column.Float, Bits: 64},
	"blob":         {Kind: column.Binary},
}

func (*dialect) ObservedTypes(
	ctx context.Context, s *db.Session, query string, fields []db.Field, lists iter.Seq[[]driver.Value],
) ([]column.Type, error) {
	var asked []string
	for _, f := range fields {
		asked = append(asked, "group_concat(DISTINCT nullif(typeof(q."+syntax.Quote(f.Name)+"), 'null'))")
	}
	query = "SELECT " + strings.Join(asked, ", ") + " FROM (" + query + ") AS q"
	classes, answers := make([][]string, len(fields)), make([]driver.Value, len(fields))
	for args := range lists {
		if err := s.Query(ctx, query, args, func(rows driver.Rows) error { return rows.Next(answers) }); err != nil {
			return nil, err
		}
		for i, answer := range answers {
			if listed, ok := answer.(string); ok {
				classes[i] = append(classes[i], strings.Split(listed, ",")...)
				slices.Sort(classes[i])
				classes[i] = slices.Compact(classes[i])
			}
		}
	}
	types := make([]column.Type, len(fields))
	for i, f := range fields {
		types[i] = f.Type
		if t, known := widestOf[strings.Join(classes[i], " ")]; known && f.Untyped {
			types[i] = t
		}
	}
	return types, nil
}
