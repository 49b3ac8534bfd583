package db

import "strings"

// ForeignKey is a foreign key of a table.
type ForeignKey struct {
	Name    string // tells it from the table's others
	Columns []int  // positions in Description.Columns
	Table   Name   // the one that it points at
	// Referenced names the column there for each of Columns. Empty names stand for its primary key.
	Referenced []string
}

// AddToForeignKey adds a column to the last foreign key, or to a new one if that has another name.
func (d *Description) AddToForeignKey(name, column string, table Name, referenced string) {
	if len(d.References) == 0 || d.References[len(d.References)-1].Name != name {
		d.References = append(d.References, ForeignKey{Name: name, Table: table})
	}
	last := &d.References[len(d.References)-1]
	last.Columns, last.Referenced = append(last.Columns, d.position(column)), append(last.Referenced, referenced)
}

// ReferencedIn returns the positions of the referenced columns in the table that the key points at. It is nil if
// that lacks one of them.
func (k ForeignKey) ReferencedIn(d *Description) (positions []int) {
	if k.Referenced[0] == "" && len(d.Unique) > 0 && d.Unique[0].Primary && len(d.Unique[0].Columns) == len(k.Columns) {
		return d.Unique[0].Columns
	}
	for _, name := range k.Referenced {
		if d.position(name) < 0 {
			return nil
		}
		positions = append(positions, d.position(name))
	}
	return positions
}

// SameTable reports whether two names mean one table. Server must have succeeded.
func (db *DB) SameTable(a, b Name) bool {
	a, b = db.Qualified(a), db.Qualified(b)
	return a == b || db.server.Load().Caseless && strings.EqualFold(a.String(), b.String())
}
