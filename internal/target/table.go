package target

import (
	"context"
	"fmt"
	"hash/maphash"
	"reflect"
	"slices"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

// table is what writing needs to know of one table. Positions are those of a row's cells, whatever
// the table's own order. It never changes once made.
type table struct {
	name     string // as SQL
	server   db.Server
	columns  []column.Column
	storage  []db.Storage
	quoted   []string // each column's name as SQL
	key      index    // the job's scope and key; empty if it has none
	unique   []index  // the unique indexes in which a row can be looked up
	primary  []int    // the order of rows on disk
	keyOrder []int    // the key as its index has it
	version  int      // the version column, or -1
	seed     maphash.Seed
	salt     uint64 // keeps the keys of shards apart

	// sole is the one unique index in which rows can clash, so long as they leave the auto-increment
	// column serial (or -1) to the database. It is nil if there are more, or none.
	sole   *index
	serial int

	absent   bool // it stands in for one that is yet to be made, and has no rows
	refuses  bool // it is known to have checks, foreign keys or triggers
	differs  bool // a column is not exactly as the job has it
	computes bool // it has generated columns
	triggers bool
	blind    bool // it may have triggers that the user cannot see
	// ordered says that writing one row can affect another, so that rows must go strictly in
	// source order, and only at their batch's turn.
	ordered bool
	// guarded says that the database can refuse a row whose key is fine, so that it must see even
	// a row that a later one replaces.
	guarded   bool
	contested []bool // the column feeds a unique index other than the key's
}

// index is a unique index.
type index struct {
	name    string // as SQL
	columns []int
	terms   []string // each column as SQL that compares as the index does
}

func (l *Loader) openTable(ctx context.Context, q db.Querier, name db.Name) (*table, error) {
	database, spec, target := l.db, l.spec, l.target
	server, err := database.Server(ctx)
	if err != nil {
		return nil, err
	}
	d, err := database.DescribeIn(ctx, q, name)
	if err != nil {
		return nil, err
	}
	absent := !d.Exists
	if absent && l.readOnly {
		if d, err = l.standIn(ctx, q); err != nil {
			return nil, err
		}
	}
	f := fit{Description: d, db: database, spec: spec, name: name, label: label(server, name)}
	if !d.Exists {
		return nil, &missingError{f.label}
	}
	if _, err := f.check(); err != nil {
		return nil, err
	}
	t := &table{
		name: name.SQL(), server: server, columns: target.Columns, version: -1, seed: l.seed, salt: maphash.String(l.seed, name.Table),
		triggers: d.Triggers, blind: d.Blind, contested: make([]bool, len(target.Columns)),
		ordered: d.Triggers || d.SelfReferring, absent: absent,
	}
	cell := slices.Repeat([]int{-1}, len(d.Columns)) // for each of the table's columns
	for i, c := range target.Columns {
		at := column.Position(d.Columns, c.Name)
		if at < 0 || d.Columns[at].Type.Kind != c.Type.Kind {
			return nil, fmt.Errorf("%s has no column %q of the kind %s, which the job started with: make it so, or run the job again", f.label, c.Name, c.Type.Kind)
		}
		cell[at], t.differs = i, t.differs || !reflect.DeepEqual(d.Columns[at], c)
		t.storage, t.quoted = append(t.storage, d.Storage[at]), append(t.quoted, db.Quote(d.Columns[at].Name))
	}
	if spec.Version != "" {
		t.version = column.Position(t.columns, spec.Version)
	}
	for _, unique := range d.Unique {
		t.addIndex(unique, cell, target.Key)
	}
	if len(target.Key) > 0 && t.key.columns == nil {
		return nil, fmt.Errorf("%s has no unique index on the key that the job started with: add one, or run the job again", f.label)
	}
	if len(t.unique) == len(d.Unique) {
		t.findSole(l.keyed)
	}
	t.computes = slices.ContainsFunc(d.Columns, func(c column.Column) bool { return c.Generated })
	t.refuses = t.ordered || d.Checks || d.ForeignKeys
	t.guarded = t.refuses || t.blind || slices.Contains(t.contested, true) || t.computes
	return t, nil
}

func (t *table) findSole(keyed bool) {
	indexes := t.unique
	if t.serial = -1; len(indexes) == 2 {
		t.serial = slices.IndexFunc(t.storage, func(s db.Storage) bool { return s.AutoIncrement })
		indexes = slices.DeleteFunc(slices.Clone(indexes), func(x index) bool { return slices.Equal(x.columns, []int{t.serial}) })
	}
	if len(indexes) == 1 && (!keyed || indexes[0].name == t.key.name) {
		t.sole = &indexes[0]
	}
}

type missingError struct{ label string }

func (e *missingError) Error() string {
	return "the table " + e.label + " is gone: create it, or run the job again"
}

func (t *table) addIndex(unique db.Index, cell, key []int) {
	made, whole := index{name: db.Quote(unique.Name)}, !unique.Partial && !unique.Hidden
	terms := map[int]string{}
	for i, at := range unique.Columns {
		if at = cell[at]; at < 0 || t.columns[at].Generated {
			whole = false
			continue
		}
		made.columns, terms[at] = append(made.columns, at), t.quoted[at]
		if whole && unique.Collations != nil {
			terms[at] += " COLLATE " + db.Quote(unique.Collations[i])
		}
	}
	if unique.Primary {
		t.primary = made.columns
	}
	isKey := whole && t.key.columns == nil && sameColumns(made.columns, key)
	if isKey {
		made.columns, t.keyOrder = key, made.columns
	}
	for _, at := range made.columns {
		made.terms = append(made.terms, terms[at])
	}
	if whole {
		t.unique = append(t.unique, made)
	}
	if isKey {
		t.key = made
		return
	}
	for at := range t.contested {
		t.contested[at] = t.contested[at] || !whole || slices.Contains(made.columns, at)
	}
}

func (t *table) sqlite() bool { return t.server.Flavor == db.SQLite }

// hash is seeded anew for each loader, so that no two values collide night after night.
func (t *table) hash(cells row.Cells) uint64 { return maphash.Bytes(t.seed, cells) ^ t.salt }

// looseKey reports whether the table may hold a key in other bytes than a row has it.
func (t *table) looseKey() bool {
	return slices.ContainsFunc(t.key.columns, func(at int) bool { return t.columns[at].Type.Kind != column.Integer })
}

// appendKey appends the index's cells of a row, and reports whether each has a value.
func (x *index) appendKey(dst row.Cells, cells []row.Cell) (key row.Cells, whole bool) {
	whole = true
	for _, at := range x.columns {
		dst, whole = dst.Append(cells[at]), whole && cells[at].State == row.Present
	}
	return dst, whole
}

// head appends a row's cells as far as the index's last, which spares splitting the others.
func (x *index) head(dst []row.Cell, cells row.Cells) []row.Cell {
	for range slices.Max(x.columns) + 1 {
		var cell row.Cell
		cell, cells = cells.Next()
		dst = append(dst, cell)
	}
	return dst
}
