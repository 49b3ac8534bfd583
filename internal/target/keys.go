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
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
)

// pageKeys is how many stored keys one answer holds.
const pageKeys = 20_000

// keyedTable describes the one table of a target that has a key.
func keyedTable(ctx context.Context, database *db.DB, q db.Querier, spec job.Target, target job.Table) (*table, error) {
	name, err := db.ParseName(spec.Table)
	if err != nil {
		return nil, err
	}
	if spec.Sharded() || len(target.Key) == 0 {
		return nil, job.Usagef("%s must be one table with a key", target.Label)
	}
	return NewLoader(database, spec, target, nil).openTable(ctx, q, name)
}

// wellFormed drops the keys that could match no row.
func (t *table) wellFormed(keys []row.Cells) []row.Cells {
	var cells []row.Cell
	return slices.DeleteFunc(slices.Clone(keys), func(key row.Cells) bool {
		if !key.Holds(len(t.key.columns)) {
			return true
		}
		cells = key.Split(cells[:0])
		return slices.ContainsFunc(cells, func(c row.Cell) bool { return c.State != row.Present })
	})
}

// errKeyRewritten stops a sync, which would go on to delete the very rows that it wrote.
var errKeyRewritten = errors.New("a trigger stores new rows under other keys than the source has, so a sync would delete them; " +
	"spell the key as the trigger does with --set, or use --mode append")

// checkNewKeys makes sure that a table with triggers has the keys of the rows that went into it.
func (p *pass) checkNewKeys(ctx context.Context) error {
	t := p.tables[0] // a sync has one
	if t == nil || !t.triggers && !t.blind {
		return nil
	}
	var keys []row.Cells
	for i, f := range p.fates {
		if f == inserted {
			key, _ := cut(&p.arena, &t.key, p.s.split(p.rows[i].Cells))
			keys = append(keys, key)
		}
	}
	return p.findKeys(ctx, t, keys)
}

func (p *pass) findKeys(ctx context.Context, t *table, keys []row.Cells) error {
	found := 0
	err := p.s.storedKeys(ctx, t, &t.key, keys, func(row.Cells) { found++ })
	if err == nil && found < len(keys) {
		err = errKeyRewritten
	}
	return err
}

// checkClash makes sure that a sync's record did not clash because a trigger gave it the key of a
// stored row, which would then seem unseen. The server's error may name any index that the two
// share, so the record is written over whatever it clashes with, looked for, and taken back.
func (p *pass) checkClash(ctx context.Context, from, to int) error {
	t := p.tables[from]
	if p.spec.Mode != job.Sync || !t.triggers && !t.blind {
		return nil
	}
	for i := from; i < to; i++ {
		if p.entries[i] == nil || p.entries[i].identity().cells != nil {
			continue
		}
		if err := p.save(ctx); err != nil {
			return err
		}
		cells := p.rows[i].Cells
		p.s.values(t, named(cells), []step{{cells: cells}})
		_, into, _ := strings.Cut(string(p.s.text), "INTO ")
		_, err := p.s.tx.Run(ctx, "REPLACE INTO "+into, p.s.args)
		if p.s.wrote = true; err == nil {
			key, _ := cut(&p.arena, &t.key, p.s.split(cells))
			err = p.findKeys(ctx, t, []row.Cells{key})
		}
		if err = p.undo(ctx, &plan{}, cmp.Or(err, error(errSkipped))); db.Classify(err) != db.Reject {
			return err
		}
	}
	return nil
}

// scopeCells returns the scope's values, which are the first cells of every key.
func scopeCells(spec job.Target, target job.Table) (row.Cells, error) {
	var cells row.Cells
	for _, at := range target.Key {
		i := slices.IndexFunc(spec.Scope, func(p job.Pair) bool { return column.Position(target.Columns, p.Column) == at })
		if i < 0 {
			break
		}
		pair := spec.Scope[i]
		data, null, err := target.Columns[at].Type.Cell(nil, record.Value{Kind: record.Text, Data: []byte(pair.Value)}, record.Spelling{Decimal: "."})
		if err != nil || null {
			return nil, job.Usagef("--scope: %q is not a value for the column %s", pair.Value, pair.Column)
		}
		cells = cells.Append(row.Cell{State: row.Present, Data: data})
	}
	return cells, nil
}

// addScope adds the table and the condition that a row is within the scope.
func (s *statement) addScope(scope row.Cells) {
	s.add(s.t.name, " WHERE 1=1")
	for part, cell := range scope.Split(nil) {
		s.add(" AND ", s.t.key.terms[part], "=")
		s.value(s.t.key.columns[part], cell)
	}
}

// cursor is a place in the order of a table's key.
type cursor struct {
	t     *table
	after []driver.Value // the last row's values of the columns that order it
}

// pageOfKeys returns the scope's keys that follow an encoded cursor, as they are stored, except
// those that hold a NULL. next is nil after the last page.
func (s *statement) pageOfKeys(ctx context.Context, t *table, scope row.Cells, after []byte) (keys row.List, next []byte, err error) {
	if t.absent || t.key.columns == nil {
		return nil, nil, nil
	}
	x, c := &t.key, cursor{t: t}
	scoped := x.columns[:len(scope.Split(nil))]
	order := slices.DeleteFunc(slices.Clone(t.keyOrder), func(at int) bool { return slices.Contains(scoped, at) })
	if len(after) > 0 {
		if err := gob.NewDecoder(bytes.NewReader(after)).Decode(&c.after); err != nil || len(c.after) != len(order) {
			return nil, nil, errors.New("a page of keys was asked for from a malformed place")
		}
	}
	f := s.finder(t, x, x.columns, false)
	s.start(t, "SELECT ")
	f.addSelect()
	s.addScope(scope)
	c.addOrder(s, order)
	s.add(" LIMIT ", strconv.Itoa(pageKeys))

	var key row.Cells
	var last []driver.Value
	count := 0
	err = s.read(ctx, func(values []driver.Value) {
		key, _ = x.appendKey(key[:0], f.decode(values))
		keys = keys.Append(key)
		if count++; count == pageKeys {
			last = c.placeOf(order, values)
		}
	})
	if err != nil || last == nil {
		return keys, nil, err
	}
	var encoded bytes.Buffer
	err = gob.NewEncoder(&encoded).Encode(last)
	return keys, encoded.Bytes(), err
}

// placeOf copies the values that order a row out of those of its key.
func (c *cursor) placeOf(order []int, key []driver.Value) (place []driver.Value) {
	for _, at := range order {
		value := key[slices.Index(c.t.key.columns, at)]
		if data, ok := value.([]byte); ok {
			value = bytes.Clone(data)
			if c.t.ranked(at) {
				value = rank(c.t.columns[at].Type, string(data))
			}
		}
		place = append(place, value)
	}
	return place
}

// rank returns the number by which a value of an ENUM or a SET sorts.
func rank(t column.Type, value string) []byte {
	n := uint64(slices.Index(t.Members, value) + 1)
	if t.Kind == column.Set {
		n = 0
		for member := range strings.SplitSeq(value, ",") {
			if at := slices.Index(t.Members, member); at >= 0 {
				n |= 1 << at
			}
		}
	}
	return strconv.AppendUint(nil, n, 10)
}

// addOrder adds the conditions and the order that give the rows after the cursor.
func (c *cursor) addOrder(s *statement, order []int) {
	x := &c.t.key
	term := func(at int) string { return x.terms[slices.Index(x.columns, at)] }
	for _, at := range order {
		s.add(" AND ", c.t.quoted[at], " IS NOT NULL")
	}
	if c.after != nil {
		c.addAfter(s, order, term)
	}
	for i, at := range order {
		if i == 0 {
			s.add(" ORDER BY ")
		}
		s.between(i, ",")
		s.add(term(at))
	}
}

// ranked reports whether a column sorts by its members' positions, but compares as text.
func (t *table) ranked(at int) bool {
	kind := t.columns[at].Type.Kind
	return !t.sqlite() && (kind == column.Enum || kind == column.Set)
}

// addAfter adds the condition that a row comes after the last, in the form that uses the index:
// a >= 1 AND (a > 1 OR b > 2).
func (c *cursor) addAfter(s *statement, order []int, term func(int) string) {
	compare := func(i int, operator string) {
		at, value := order[i], c.after[i]
		s.add(term(at), operator)
		switch cell := c.t.storedCell(at, value, nil); {
		case c.t.sqlite():
			s.argument(value)
		case c.t.ranked(at) && isNumber(cell.Data):
			s.text = append(s.text, cell.Data...)
		default:
			s.value(at, cell)
		}
	}
	s.add(" AND ")
	compare(0, ">=")
	s.add(" AND (")
	for i := range order {
		s.between(i, " OR ")
		for j := range i {
			compare(j, "=")
			s.add(" AND ")
		}
		compare(i, ">")
	}
	s.add(")")
}
