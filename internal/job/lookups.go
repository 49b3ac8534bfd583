package job

import (
	"slices"

	"github.com/towline/towline/internal/column"
)

// Lookup is one --lookup: the value that fills Column is found in the column Match of Table, and that row's key
// is stored.
type Lookup struct {
	Column string `json:"column"`
	Table  string `json:"table"`
	Match  string `json:"match"`
	Create bool   `json:"create,omitempty"` // --create-missing
}

func (l Lookup) String() string { return "--lookup " + l.Column + "=" + l.Table + "." + l.Match }

// LookedUp is a looked-up column. Its cells hold the source's values until a writer stores them, so nothing before
// that depends on what other tables hold. Table.Columns therefore gives it the type of the column that is matched.
type LookedUp struct {
	At     int           `json:"at"`
	Stored column.Column `json:"stored"` // as the database has it
	In     LookupTable   `json:"in"`
}

// LookupTable is where values are looked up.
type LookupTable struct {
	Name  string `json:"name"`
	Label string `json:"label"` // for people: shop.brands.name
	// Columns starts with the one that is matched, and ends with the one that is stored. They may be one.
	Columns []column.Column `json:"columns"`
	Unique  bool            `json:"unique,omitempty"` // the first has a unique index
	Create  bool            `json:"create,omitempty"`
}

// LookupAt returns the lookup of a column, or nil.
func (t Table) LookupAt(at int) *LookedUp {
	if i := slices.IndexFunc(t.Lookups, func(l LookedUp) bool { return l.At == at }); i >= 0 {
		return &t.Lookups[i]
	}
	return nil
}

// AllLookups returns the table's lookups, and those of its child tables.
func (t Table) AllLookups() []LookedUp {
	all := slices.Clone(t.Lookups)
	for _, c := range t.Children {
		all = append(all, c.Lookups...)
	}
	return all
}

// LooksUpKey reports whether a looked-up column is part of the key.
func (t Table) LooksUpKey() bool {
	return slices.ContainsFunc(t.Key, func(at int) bool { return t.LookupAt(at) != nil })
}

// Stored returns the table with the database's own columns, and without lookups and children.
func (t Table) Stored() Table {
	t.Columns = slices.Clone(t.Columns[:t.Width()])
	for _, l := range t.Lookups {
		t.Columns[l.At] = l.Stored
	}
	t.Lookups, t.Children = nil, nil
	return t
}
