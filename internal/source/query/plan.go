package query

import (
	"cmp"
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
)

// maxKeyBytes is the longest text that rows are paged by: the most that an index holds. A server
// sorts longer text by its start alone.
const maxKeyBytes = column.MaxKeyBytes

// plan says how the rows of a query, or of each group, are read.
type plan struct {
	*result
	unique   []field    // no two rows are equal in these; nil if no such columns are known
	key      []field    // rows come in this order; nil leaves it to the statement
	paged    bool       // key is unique, so reading can go on after any row
	nullFree bool       // the key was found to have no NULL, though it may
	onePage  bool       // all rows are fetched before the first is let go
	list     *groupList // nil without --each
	since    *since     // nil without --since

	readsTarget bool // the query may read what its job writes
	backfill    *job.Backfill
	hints       []string
}

// newPlan chooses the key. It refuses a --by that would lose or repeat rows.
func newPlan(ctx context.Context, s *session, r *result, by []string, args []driver.Value) (*plan, error) {
	p := &plan{result: r}
	uniques, err := p.tableKeys(ctx, s)
	if err != nil {
		return nil, err
	}
	uniques = slices.DeleteFunc(uniques, func(key []field) bool { return slices.ContainsFunc(key, isLong) })
	if len(uniques) > 0 {
		p.unique = uniques[0]
	}
	uniques = slices.DeleteFunc(uniques, func(key []field) bool { return slices.ContainsFunc(key, isUnordered) })
	if len(by) == 0 {
		if at := slices.IndexFunc(uniques, p.inOrder); at >= 0 && !p.limited {
			p.key, p.paged = uniques[at], true
		}
		return p, nil
	}
	if err := p.useKey(by); err != nil {
		return nil, err
	}
	missing := func(key []field) []field {
		return slices.DeleteFunc(slices.Clone(key), func(f field) bool { return containsFold(by, f.Name) })
	}
	switch {
	case slices.ContainsFunc(uniques, func(key []field) bool { return len(missing(key)) == 0 }):
	case len(uniques) > 0 && !p.limited && !slices.ContainsFunc(p.key, isLong):
		p.key = append(p.key, missing(uniques[0])...) // the table's key breaks ties
	case p.flag == eachFlag:
		return p, nil // checking every group would double the queries; each is sorted and read whole
	default:
		if err := p.checkUnique(ctx, s, args); err != nil {
			return nil, err
		}
	}
	p.paged = true
	return p, p.findNulls(ctx, s, args)
}

// tableKeys returns the unique keys of a plain statement's table that the result has, the
// primary key first.
func (p *plan) tableKeys(ctx context.Context, s *session) ([][]field, error) {
	var keys [][]field
	for _, index := range p.table.Unique {
		var key []field
		var names []string
		for _, at := range index.Columns {
			name := p.table.Columns[at].Name
			if i := slices.IndexFunc(p.fields, func(f field) bool { return f.Origin == name && !f.Nullable }); i >= 0 {
				key, names = append(key, p.fields[i]), append(names, p.db.Quote(name))
			}
		}
		usable := len(key) == len(index.Columns) && !index.Partial
		if usable && index.Lax {
			q := command{text: fmt.Sprintf("SELECT 1 FROM %s GROUP BY %s HAVING COUNT(*) > 1 LIMIT 1",
				p.db.SQL(p.tables[0].name), strings.Join(names, ", "))}
			onRepeat := func([]byte) error { usable = false; return nil }
			if err := s.each(ctx, q, []field{{Renamed: true}}, onRepeat); err != nil {
				return nil, err
			}
		}
		if usable {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func isLong(f field) bool      { return f.Long }
func isUnordered(f field) bool { return f.Unordered }

// inOrder reports whether reading by a key respects the statement's ORDER BY.
func (p *plan) inOrder(key []field) bool {
	return len(p.order) <= len(key) &&
		slices.EqualFunc(p.order, key[:len(p.order)], func(name string, f field) bool {
			return strings.EqualFold(name, f.Name)
		})
}

// useKey makes the columns of --by the key.
func (p *plan) useKey(by []string) error {
	for _, name := range by {
		at := p.position(name)
		switch {
		case at < 0:
			return job.Usagef("--by %s: %s has no such column; it has %s", name, p.flag,
				strings.Join(namesOf(p.fields), ", "))
		case p.fields[at].Unordered:
			return job.Usagef("--by %s: the server does not sort this type as it compares it, "+
				"so pages could lose rows; choose other columns, or leave out --by", name)
		}
		p.key = append(p.key, p.fields[at])
	}
	list := strings.Join(by, ", ")
	switch {
	case p.usesVariables:
		return job.Usagef("%s counts rows with a variable, which each page would start again; leave out --by", p.flag)
	case !p.inOrder(p.key):
		return job.Usagef("--by reads in the order of %s, and %s has another ORDER BY; leave out one of them",
			list, p.flag)
	case p.limited && len(p.order) < len(p.key):
		return job.Usagef("the LIMIT of %s could pick other rows for each page; put ORDER BY %s before it, "+
			"or leave out --by", p.flag, list)
	}
	return nil
}

// checkUnique reads the whole result to prove what no index does.
func (p *plan) checkUnique(ctx context.Context, s *session, args []driver.Value) error {
	q := p.selecting(p.key, args)
	q.add(" GROUP BY " + p.keyList() + " HAVING COUNT(*) > 1")
	for _, f := range p.key {
		if f.Long {
			q.add(fmt.Sprintf(" OR MAX(LENGTH(%s)) > %d", p.ref(f), maxKeyBytes))
		}
	}
	q.add(" LIMIT 1")
	return s.each(ctx, q, p.key, func(row []byte) error {
		values, _, err := source.ReadRow(nil, row)
		if err != nil {
			return err
		}
		fault := "more than one row has " + describeRow(p.key, values)
		if len(row) > maxKeyBytes {
			fault = fmt.Sprintf("a key is longer than %d bytes", maxKeyBytes)
		}
		return job.Usagef("--by %s would lose rows: %s; name columns that are unique together, or leave out --by",
			strings.Join(namesOf(p.key), ","), fault)
	})
}

func (p *plan) layout() source.Layout {
	l := source.Layout{Format: source.Rows.Name, Fields: namesOf(p.fields), Summary: "a query with no key"}
	l.Hints = slices.Clone(p.hints)
	l.Export.Extension = ".jsonl"
	for _, f := range p.fields {
		f.Exact = !f.Dynamic && cmp.Or(f.Type.Element, &f.Type).Kind == column.Decimal
		l.Columns = append(l.Columns, f.Column)
	}
	if p.paged {
		l.Summary = "a query, in pages by " + strings.Join(namesOf(p.key), ", ")
	}
	switch {
	case p.flag == eachFlag: // two groups may hold the same row
	case p.unique != nil:
		l.Key = namesOf(p.unique)
	case !p.paged:
	case !slices.ContainsFunc(p.key, func(f field) bool { return f.Nullable || f.Long }):
		l.Key = namesOf(p.key)
	}
	if !p.paged && p.flag != eachFlag {
		l.Hints = append(l.Hints, "the query has no key, so a stopped append or upsert cannot resume; "+
			"--by names columns that are unique together")
	}
	return l
}
