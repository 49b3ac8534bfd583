package postgres

import (
	"bytes"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/record"
)

// describeFields takes a list of types, modifiers, tables and columns.
const describeFields = `WITH RECURSIVE used AS (
		SELECT * FROM unnest($1::oid[], $2::int[], $3::oid[], $4::int[])
			WITH ORDINALITY f(type, modifier, rel, number, n)),
	` + withTypes + `
SELECT json_build_object('types', (SELECT list FROM types), 'fields', json_agg(json_build_object(
	'declared', format_type(type, modifier), 'origin', attname) ORDER BY n))
FROM used LEFT JOIN pg_attribute ON attrelid = rel AND attnum = number`

type catalogFields struct {
	Types  typeList
	Fields []struct{ Declared, Origin string }
}

func (d *dialect) Fields(ctx context.Context, s *db.Session, query string, _ []driver.Value) ([]db.Field, error) {
	var sent []pgconn.FieldDescription
	var catalog catalogFields
	err := s.Raw(ctx, func(raw driver.Conn) (err error) {
		sent, err = raw.(*conn).describe(ctx, d.Placeholders(query))
		return err
	})
	if err == nil {
		var lists [4][]string
		for _, f := range sent {
			for i, number := range []any{f.DataTypeOID, f.TypeModifier, f.TableOID, f.TableAttributeNumber} {
				lists[i] = append(lists[i], fmt.Sprint(number))
			}
		}
		err = s.Use(ctx, func(q db.Querier) (err error) {
			catalog, err = askJSON[catalogFields](ctx, q, describeFields,
				textArray(lists[0]), textArray(lists[1]), textArray(lists[2]), textArray(lists[3]))
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	var fields []db.Field
	for i, f := range sent {
		if slices.ContainsFunc(fields, func(other db.Field) bool { return strings.EqualFold(other.Name, f.Name) }) {
			return nil, &db.RepeatedError{Name: f.Name}
		}
		t := catalog.Types.describe(catalog.Types.resolve(f.DataTypeOID, f.TypeModifier), catalog.Fields[i].Declared)
		fields = append(fields, newField(f.Name, t, catalog.Fields[i].Origin))
	}
	return fields, nil
}

// describe returns the columns of a query's result, and does not run it.
func (c *conn) describe(ctx context.Context, query string) ([]pgconn.FieldDescription, error) {
	if err := c.begin(ctx, "READ ONLY"); err != nil {
		return nil, err
	}
	described, err := c.pg.Prepare(ctx, "", query, nil)
	if err != nil {
		return nil, c.failure(ctx, err)
	}
	if len(described.Fields) == 0 {
		return nil, errors.New("the query gives no columns")
	}
	return described.Fields, readingTx{c}.Rollback()
}

func newField(name string, t column.Type, origin string) db.Field {
	f := db.Field{
		Column: column.Column{Name: name, Type: t, Nullable: true}, Origin: origin,
		Textual: t.Kind == column.Decimal, Instant: t.Kind == column.Timestamp,
		Unordered: t.Kind == column.JSON || t.Kind == column.Array || t.Kind == column.Vector,
	}
	switch t.Kind {
	case column.Decimal, column.Float:
		f.Decode = decodeNumber
	case column.Vector:
		f.Decode = func(text []byte) record.Value { return record.Value{Kind: record.JSON, Data: text} }
	case column.Array:
		f.Decode = t.ArrayValue
	default:
	}
	return f
}

// decodeNumber gives NaN and the infinities the kind that a date's infinities have. JSON has no such
// numbers, and as text a NaN would be taken for no value.
func decodeNumber(text []byte) record.Value {
	if bytes.HasSuffix(text, []byte("N")) || bytes.HasSuffix(text, []byte("y")) {
		return record.Value{Kind: record.Time, Data: text}
	}
	return record.Value{Kind: record.Number, Data: text}
}

// Refine believes the query's text only where the server too says that the field is that column.
func (*dialect) Refine(f *db.Field, from db.Origin) {
	if from.Column == nil || from.Column.Name != f.Origin {
		f.Origin = ""
		return
	}
	f.Table, f.Nullable = from.Table, from.Column.Nullable || !from.Plain
}

func (d *dialect) Expands(ctx context.Context, names []string) (expands bool, err error) {
	err = d.db.QueryRowContext(ctx, "SELECT EXISTS (SELECT FROM pg_proc WHERE proname = ANY(?::name[]) AND proretset)",
		textArray(names)).Scan(&expands)
	return expands, err
}
