package target

import (
	"bytes"
	"cmp"
	"context"
	"database/sql/driver"
	"encoding/gob"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// pageKeys is how many stored keys one answer holds.
const pageKeys = 20_000

// wellFormed drops the keys that could match no row.
func (t *table) wellFormed(keys []row.Cells) []row.Cells {
	var cells []row.Cell
	return slices.DeleteFunc(slices.Clone(keys), func(key row.Cells) bool {
		if !key.Holds(len(t.Key.Columns)) {
			return true
		}
		cells = key.Split(cells[:0])
		return slices.ContainsFunc(cells, func(c row.Cell) bool { return c.State != row.Present })
	})
}

// scopeOf returns the pair of --scope that fills a column of the key, if there is one.
func (ts *tableSet) scopeOf(at int) (job.Pair, bool) {
	for _, pair := range ts.spec.Scope {
		if column.Position(ts.target.Columns, pair.Column) == at && slices.Contains(ts.target.Key, at) {
			return pair, true
		}
	}
	return job.Pair{}, false
}

// unscoped returns those of some columns in which the job's keys can differ.
func (ts *tableSet) unscoped(columns []int) []int {
	return slices.DeleteFunc(slices.Clone(columns), func(at int) bool { _, scoped := ts.scopeOf(at); return scoped })
}

// addScope adds the table and the condition that a row is within the scope.
func (ts *tableSet) addScope(s *db.Statement, t *table) {
	s.Add(t.Name, " WHERE 1=1")
	for _, at := range t.Key.Columns {
		if pair, scoped := ts.scopeOf(at); scoped {
			data, err := pair.ScopeCell(&t.Columns[at])
			s.Add(" AND ", t.Key.Term(at), "=")
			s.Value(at, row.Cell{State: row.Present, Data: data})
			s.Err = cmp.Or(s.Err, err)
		}
	}
}

// count counts the scope's rows, within a LIMIT clause if there is one.
func (ts *tableSet) count(ctx context.Context, s *db.Statement, t *table, limit string) (rows int64, err error) {
	if t.absent {
		return 0, nil
	}
	s.Start(&t.Table, "SELECT COUNT(*) FROM (SELECT 1 FROM ")
	ts.addScope(s, t)
	s.Add(limit, ") scope")
	err = s.Read(ctx, func(values []driver.Value) { rows, _ = values[0].(int64) })
	return rows, err
}

// pageOfKeys returns the scope's keys that follow a cursor, as they are stored, except those that hold a NULL
// and those of marked rows.
// A cursor is the last row's values as the driver gave them. next is nil after the last page.
func (ts *tableSet) pageOfKeys(ctx context.Context, s *db.Statement, t *table, cursor []byte) (
	keys row.List, next []byte, err error,
) {
	if t.absent || t.Key.Columns == nil {
		return nil, nil, nil
	}
	var after []driver.Value
	if len(cursor) > 0 {
		if err := gob.NewDecoder(bytes.NewReader(cursor)).Decode(&after); err != nil ||
			len(after) != len(t.Key.Columns) {
			return nil, nil, errors.New("a page of keys was asked for from a malformed place")
		}
	}
	f := newFinder(s, t, &t.Key, slices.Concat(t.Key.Columns, ts.markColumns()))
	s.Start(&t.Table, "SELECT ")
	f.addColumns()
	ts.addScope(s, t)
	t.addPage(s, ts.unscoped(t.keyOrder), after)

	var key row.Cells
	var last bytes.Buffer
	var encoding error
	count := 0
	err = s.Read(ctx, func(values []driver.Value) {
		if stored := f.decode(values); !ts.marked(t, stored) {
			key, _ = t.Key.Append(key[:0], stored)
			keys = keys.Append(key)
		}
		if count++; count == pageKeys {
			encoding = gob.NewEncoder(&last).Encode(values[:len(t.Key.Columns)])
		}
	})
	return keys, last.Bytes(), cmp.Or(err, encoding)
}

// addPage adds the conditions and the order that give a page of the rows after a key, which may be nil.
func (t *table) addPage(s *db.Statement, order []int, after []driver.Value) {
	var terms []string
	for _, at := range order {
		s.Add(" AND ", t.Quoted[at], " IS NOT NULL")
		terms = append(terms, t.Key.Term(at))
	}
	compare := func(part int, operator string) {
		s.Add(terms[part], operator)
		s.Tx.DB().AddPlace(s, order[part], after[slices.Index(t.Key.Columns, order[part])])
	}
	if after != nil {
		s.Add(" AND ")
		compare(0, ">=") // which makes every database start there in the index
		s.Add(" AND (")
		db.After(len(order), func(text string) { s.Add(text) }, compare)
		s.Add(")")
	}
	if terms != nil {
		s.Add(" ORDER BY ", strings.Join(terms, ","))
	}
	s.Add(" LIMIT ", strconv.Itoa(pageKeys))
}
