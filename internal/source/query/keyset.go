package query

import (
	"context"
	"database/sql/driver"
	"strings"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
)

// key is the values of a plan's key in one row, as a record of the Rows format.
type key []byte

func (p *plan) keyOf(row []byte) (key, error) { return p.pick(p.key, row) }

// pick returns the values that some fields have in a row.
func (p *plan) pick(fields []field, row []byte) (key, error) {
	values, _, err := source.ReadRow(nil, row)
	if err != nil {
		return nil, err
	}
	picked := make([]record.Value, len(fields))
	for i, f := range fields {
		picked[i] = values[p.position(f.Name)]
	}
	return source.AppendRow(nil, picked), nil
}

func (p *plan) keyList() string { return p.keyTerms("", "") }

// ascending returns the clause that sorts by the key, with NULL as the lowest value. descending is its reverse.
func (p *plan) ascending() string  { return " ORDER BY " + p.keyTerms("", p.syntax.NullsFirst) }
func (p *plan) descending() string { return " ORDER BY " + p.keyTerms(" DESC", p.syntax.NullsLast) }

func (p *plan) keyTerms(direction, nulls string) string {
	terms := make([]string, len(p.key))
	for i, f := range p.key {
		if terms[i] = p.ref(f) + direction; f.Nullable && !p.nullFree {
			terms[i] += nulls
		}
	}
	return strings.Join(terms, ", ")
}

// findNulls asks whether a key that may be NULL ever is, where sorting NULL first would cost each page its index.
func (p *plan) findNulls(ctx context.Context, s *session, args []driver.Value) error {
	if !p.paged || p.syntax.NullsFirst == "" || p.flag == eachFlag || p.anyNull() == "" {
		return nil
	}
	q, found := p.selecting(p.key, args), false
	q.add(" WHERE " + p.anyNull() + " LIMIT 1")
	err := s.each(ctx, q, p.key, func([]byte) error { found = true; return nil })
	p.nullFree = !found
	return err
}

// anyNull returns the condition that a part of the key is NULL, or "" if none can be.
func (p *plan) anyNull() string {
	var tests []string
	for _, f := range p.key {
		if f.Nullable {
			tests = append(tests, p.ref(f)+" IS NULL")
		}
	}
	return strings.Join(tests, " OR ")
}

// where starts a WHERE clause. A NULL that turns up in a key which had none counts as passed.
func (p *plan) where() string {
	if p.nullFree {
		return " WHERE NOT (" + p.anyNull() + ")"
	}
	return " WHERE 1 = 1"
}

// sorted returns the query for all rows in the key's order.
func (p *plan) sorted(args []driver.Value) command {
	if p.key == nil {
		return p.whole(args)
	}
	q := p.selecting(p.fields, args)
	q.add(p.ascending())
	return q
}

// highest returns the query for the last key.
func (p *plan) highest(args []driver.Value) command {
	q := p.selecting(p.key, args)
	q.add(p.where() + p.descending() + " LIMIT 1")
	return q
}

// page returns the query for the first rows past one key, up to and with another. Either may be nil.
func (p *plan) page(args []driver.Value, after, until key, rows int64) (command, error) {
	q, err := p.between(p.fields, args, after, until)
	q.add(p.ascending()+" LIMIT ?", rows)
	return q, err
}

// between returns the query for some fields of all such rows, in any order.
func (p *plan) between(fields []field, args []driver.Value, after, until key) (command, error) {
	q := p.selecting(fields, args)
	q.add(p.where())
	p.addSinceFilter(&q)
	for _, bound := range []struct {
		key  key
		test string
	}{{after, ""}, {until, " IS NOT TRUE"}} {
		if bound.key == nil {
			continue
		}
		values, _, err := source.ReadRow(nil, bound.key)
		if err != nil {
			return q, err
		}
		q.add(" AND (")
		p.addAfterKey(&q, values)
		q.add(")" + bound.test)
	}
	return q, nil
}

// among returns the query for the rows in which some fields have the values of any of keys.
func (p *plan) among(args []driver.Value, fields []field, keys []key) (command, error) {
	q := p.selecting(p.fields, args)
	q.add(" WHERE 1 = 0")
	for _, k := range keys {
		values, _, err := source.ReadRow(nil, k)
		if err != nil {
			return q, err
		}
		for i, f := range fields {
			if i == 0 {
				q.add(" OR ")
			} else {
				q.add(" AND ")
			}
			p.compare(&q, f, "=", values[i])
		}
	}
	return q, nil
}

// addAfterKey adds a condition that is true of the rows that sort after a key, in the form for which
// the database uses an index. NULL sorts first.
func (p *plan) addAfterKey(q *command, values []record.Value) {
	if p.syntax.TupleRanges && !hasNull(values) {
		q.add("(" + p.keyList() + ") > (?" + strings.Repeat(", ?", len(values)-1) + ")")
		for i, f := range p.key {
			q.add("", parameter(&f, values[i]))
		}
		return
	}
	compare := func(part int, operator string) { p.compare(q, p.key[part], operator, values[part]) }
	db.After(len(p.key), func(text string) { q.add(text) }, compare)
}

// compare adds a comparison by = or > that agrees with ORDER BY.
func (p *plan) compare(q *command, f field, operator string, v record.Value) {
	switch {
	case v.Kind == record.Null && operator == "=":
		q.add(p.ref(f) + " IS NULL")
	case v.Kind == record.Null:
		q.add(p.ref(f) + " IS NOT NULL")
	default:
		condition, takesValue := p.db.Compare(&f, p.ref(f), operator, v)
		q.add(condition)
		if takesValue {
			q.add("", parameter(&f, v))
		}
	}
}
