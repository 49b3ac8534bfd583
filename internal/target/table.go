package target

import (
	"context"
	"fmt"
	"hash/maphash"
	"reflect"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

// table is what writing needs to know of one table. It never changes once made.
type table struct {
	db.Table
	ownName  string   // without quotes and schema
	unique   []db.Key // the unique indexes in which a row can be looked up
	primary  []int    // the order of rows on disk
	keyOrder []int    // the key as its index has it
	rules    *rules
	seed     maphash.Seed
	salt     uint64 // keeps the keys of shards apart

	uniqueEnd    int  // no later column is in one of unique
	otherClashes bool // it has unique indexes besides those

	absent  bool // it stands in for one that is yet to be made, and has no rows
	refuses bool // it is known to have checks, foreign keys or triggers
	differs bool // a column is not exactly as the job has it
	// guarded says that the database can refuse a row whose key is fine, so that it must see even
	// a row that a later one replaces.
	guarded bool
}

// describe reads one of the set's tables from the catalog.
func (ts *tableSet) describe(ctx context.Context, q db.Querier, name db.Name) (*table, error) {
	d, err := ts.db.DescribeIn(ctx, q, name)
	absent := !d.Exists
	if err == nil && absent && ts.readOnly {
		d, err = ts.standIn(ctx, q)
	}
	if err != nil {
		return nil, err
	}
	check := newTableCheck(ts.db, ts.spec, name, d)
	if !d.Exists {
		return nil, &missingError{check.label}
	}
	if _, err := check.run(); err != nil {
		return nil, err
	}
	t := &table{seed: ts.seed, salt: maphash.String(ts.seed, name.Table), absent: absent, Table: db.Table{
		Name: ts.db.SQL(name), Columns: ts.target.Columns, Version: -1, Contested: make([]bool, len(ts.target.Columns)),
		Triggers: d.Triggers, Policies: d.Policies, Blind: d.Blind, Ordered: d.Triggers || d.SelfReferring,
	}}
	t.ownName, t.rules = name.Table, &rules{foreignKeys: foreignKeyRules(ts.db, d)}
	cellOf := slices.Repeat([]int{-1}, len(d.Columns)) // for each of the table's own columns
	for i, c := range t.Columns {
		at := column.Position(d.Columns, c.Name)
		if at < 0 || d.Columns[at].Type.Kind != c.Type.Kind {
			return nil, fmt.Errorf("%s has no column %q of the kind %s, which the job started with: "+
				"make it so, or run the job again", check.label, c.Name, c.Type.Kind)
		}
		cellOf[at], t.differs = i, t.differs || !reflect.DeepEqual(d.Columns[at], c)
		t.Storage, t.Quoted = append(t.Storage, d.Storage[at]), append(t.Quoted, ts.db.Quote(d.Columns[at].Name))
	}
	if ts.spec.Version != "" {
		t.Version = column.Position(t.Columns, ts.spec.Version)
	}
	for _, index := range d.Unique {
		t.addIndex(&ts.db.Syntax, index, cellOf, ts.target.Key)
	}
	if len(ts.target.Key) > 0 && t.Key.Columns == nil {
		return nil, fmt.Errorf("%s has no unique index on the key that the job started with: add one, "+
			"or run the job again",
			check.label)
	}
	t.otherClashes = len(t.unique) < len(d.Unique)
	t.refuses = t.Ordered || d.Checks || d.References != nil
	t.guarded = t.refuses || t.Blind || slices.Contains(t.Contested, true) ||
		slices.ContainsFunc(d.Columns, func(c column.Column) bool { return c.Generated })
	ts.db.Adapt(&t.Table)
	return t, nil
}

// standIn describes a table that a job would create.
func (ts *tableSet) standIn(ctx context.Context, q db.Querier) (db.Description, error) {
	if ts.spec.Like != "" {
		model, err := db.ParseName(ts.spec.Like)
		if err != nil {
			return db.Description{}, err
		}
		return ts.db.DescribeIn(ctx, q, model)
	}
	d := db.Description{Exists: true, Columns: ts.target.Columns, Storage: make([]db.Storage, len(ts.target.Columns))}
	if len(ts.target.Key) > 0 {
		d.Unique = []db.Index{{Name: "PRIMARY", Primary: true, Columns: ts.target.Key}}
	}
	return d, nil
}

type missingError struct{ label string }

func (e *missingError) Error() string {
	return "the table " + e.label + " is gone: create it, or run the job again"
}

func (t *table) addIndex(syntax *db.Syntax, index db.Index, cellOf, key []int) {
	k, usable := db.Key{Name: syntax.Quote(index.Name), Collations: map[int]string{}}, !index.Partial && !index.Hidden
	for i, at := range index.Columns {
		at = cellOf[at]
		if at < 0 || t.Columns[at].Generated {
			usable = false
			continue
		}
		k.Columns = append(k.Columns, at)
		if usable && index.Collations != nil && index.Collations[i] != "" {
			k.Collations[at] = index.Collations[i]
		}
	}
	if index.Primary {
		t.primary = k.Columns
	}
	isKey := usable && t.Key.Columns == nil && sameColumns(k.Columns, key)
	if isKey {
		k.Columns, t.keyOrder = key, k.Columns
	}
	for _, at := range k.Columns {
		term := t.Quoted[at]
		if collation, own := k.Collations[at]; own {
			term += " COLLATE " + syntax.Quote(collation)
		}
		k.Terms = append(k.Terms, term)
	}
	if usable {
		t.unique, t.uniqueEnd = append(t.unique, k), max(t.uniqueEnd, slices.Max(k.Columns)+1)
	}
	if isKey {
		t.Key = k
		return
	}
	for at := range t.Contested {
		t.Contested[at] = t.Contested[at] || !usable || slices.Contains(k.Columns, at)
	}
}

// isSerial reports whether the database can number an index by itself.
func (t *table) isSerial(k db.Key) bool {
	return len(k.Columns) == 1 && t.Storage[k.Columns[0]].AutoIncrement
}

// sole returns the one unique index in which rows can clash, so long as the database numbers them. It is nil if
// there are more, or none.
func (t *table) sole() *db.Key {
	indexes := t.unique
	if len(indexes) == 2 {
		indexes = slices.DeleteFunc(slices.Clone(indexes), t.isSerial)
	}
	if len(indexes) != 1 || t.otherClashes {
		return nil
	}
	return &indexes[0]
}

// hash is seeded anew for each loader, so that no two values collide night after night.
func (t *table) hash(cells row.Cells) uint64 { return maphash.Bytes(t.seed, cells) ^ t.salt }

// loose reports whether the table may hold a value of an index in other bytes than a row has it.
func (t *table) loose(k *db.Key) bool {
	return slices.ContainsFunc(k.Columns, func(at int) bool { return t.Columns[at].Type.Kind != column.Integer })
}

func (t *table) looseKey() bool { return t.loose(&t.Key) }

// lacking returns a column that a new row needs and cells do not name, or -1.
func (t *table) lacking(cells []row.Cell) int {
	for at, cell := range cells {
		if cell.State == row.Absent && t.Columns[at].Required() {
			return at
		}
	}
	return -1
}

// showKey returns an index's cells for people: client "7", sku "A1".
func (t *table) showKey(x *db.Key, cells []row.Cell) string {
	parts := make([]string, len(x.Columns))
	for i, at := range x.Columns {
		parts[i] = fmt.Sprintf("%s %.100q", t.Columns[at].Name, cells[at].Data)
	}
	return strings.Join(parts, ", ")
}

// named returns the columns that a row names.
func named(cells row.Cells) (columns []int) {
	for at, cell := range cells.Split(nil) {
		if cell.State != row.Absent {
			columns = append(columns, at)
		}
	}
	return columns
}
