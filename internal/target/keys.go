package target

import (
	"bytes"
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/database"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
)

// pageKeys is how many keys ScanKeys reads in one short transaction.
const pageKeys = 10_000

// keyedTable describes the one table of a target that has a key.
func keyedTable(ctx context.Context, db *database.DB, q database.Querier, spec job.Target, target job.Table) (*table, error) {
	name, err := database.ParseName(spec.Table)
	if err != nil {
		return nil, err
	}
	if spec.Sharded() || len(target.Key) == 0 {
		return nil, job.Usagef("%s must be one table with a key", target.Label)
	}
	return NewLoader(db, spec, target, nil).openTable(ctx, q, name)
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

// StoredKeys hands over those of keys that the table has, by its own idea of equality, as it stores
// them. They come in no order, may repeat, and hold only during the call.
func StoredKeys(ctx context.Context, tx *database.Tx, spec job.Target, target job.Table, keys []row.Cells, each func(row.Cells)) error {
	t, err := keyedTable(ctx, tx.DB(), tx, spec, target)
	if err != nil {
		return err
	}
	s := newStatement(tx)
	defer s.release()
	return s.storedKeys(ctx, t, &t.key, t.wellFormed(keys), each)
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
		if err = p.undo(ctx, &plan{}, cmp.Or(err, error(errSkipped))); database.Classify(err) != database.Reject {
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

// ScanKeys hands over every key within the scope as it is stored, except those that hold a NULL.
func ScanKeys(ctx context.Context, db *database.DB, spec job.Target, target job.Table, each func(row.Cells)) error {
	scope, err := scopeCells(spec, target)
	if err != nil {
		return err
	}
	var c cursor
	for {
		var keys []row.Cells
		var last []driver.Value
		err := db.Transact(ctx, func(tx *database.Tx) (err error) {
			if c.t == nil {
				if c.t, err = keyedTable(ctx, db, tx, spec, target); err != nil {
					return err
				}
			}
			keys, last, err = c.page(ctx, tx, scope)
			return err
		})
		if err != nil {
			return err
		}
		for _, key := range keys {
			each(key)
		}
		if len(keys) < pageKeys {
			return nil
		}
		c.after = last
	}
}

// cursor pages through a table in the order of its key's index.
type cursor struct {
	t     *table
	after []driver.Value // the last row's values of the columns that order it
}

// page returns the next keys, and the row to go on after.
func (c *cursor) page(ctx context.Context, tx *database.Tx, scope row.Cells) (keys []row.Cells, last []driver.Value, err error) {
	t, x := c.t, &c.t.key
	s := newStatement(tx)
	defer s.release()
	scoped := x.columns[:len(scope.Split(nil))]
	order := slices.DeleteFunc(slices.Clone(t.keyOrder), func(at int) bool { return slices.Contains(scoped, at) })
	f := s.finder(t, x, x.columns, false)
	s.start(t, "SELECT ")
	for _, at := range order {
		if s.add(t.selected(at)); t.ranked(at) {
			s.add("+0")
		}
		s.add(",")
	}
	f.addSelect()
	s.addScope(scope)
	term := func(at int) string { return x.terms[slices.Index(x.columns, at)] }
	for _, at := range order {
		s.add(" AND ", t.quoted[at], " IS NOT NULL")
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
	s.add(" LIMIT ", strconv.Itoa(pageKeys))
	var arena row.Cells
	err = s.read(ctx, func(values []driver.Value) {
		key, _ := cut(&arena, x, f.decode(values[len(order):]))
		if keys = append(keys, key); len(keys) < pageKeys {
			return
		}
		for _, value := range values[:len(order)] {
			if data, ok := value.([]byte); ok {
				value = bytes.Clone(data)
			}
			last = append(last, value)
		}
	})
	return keys, last, err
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
