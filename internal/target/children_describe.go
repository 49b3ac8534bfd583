package target

import (
	"context"
	"slices"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

func (r *othersCheck) child(ctx context.Context, name db.Name, spec job.Child) (t job.ChildTable, err error) {
	c, err := r.open(ctx, name)
	if err != nil {
		return t, err
	}
	keys := c.foreignKeys(r.parent.name)
	// Any other points at some row of the parent's table, as to a product's accessory, and the elements fill it.
	keys = slices.DeleteFunc(keys, func(k db.ForeignKey) bool {
		return len(keys) > 1 && slices.ContainsFunc(k.Columns, func(at int) bool { return fills(spec, c.Columns, at) })
	})
	switch {
	case len(keys) == 0:
		return t, job.Usagef("%s has no foreign key to %s, by which a record's rows would be found: add one",
			c.label, r.parent.label)
	case len(keys) > 1:
		return t, job.Usagef("%s has %d foreign keys to %s: fill all but the parent's with --map or --set",
			c.label, len(keys), r.parent.label)
	}
	t = job.ChildTable{Name: spec.Table, Foreign: keys[0].Columns}
	if t.Referenced = keys[0].ReferencedIn(&r.parent.Description); t.Referenced == nil {
		return t, job.Usagef("the foreign key of %s names a column that %s lacks", c.label, r.parent.label)
	}
	for i, at := range t.Foreign {
		if fills(spec, c.Columns, at) {
			return t, job.Usagef("%s.%s gets the parent's key, so no flag may fill it", c.label, c.Columns[at].Name)
		}
		if err := c.checkKinds(at, r.parent, t.Referenced[i]); err != nil {
			return t, err
		}
	}
	t.Table = job.Table{Label: c.label, Columns: slices.Clone(c.Columns), Exists: true}
	t.Key, t.Ordered = c.childKey(t.Foreign)
	t.OtherKeys = c.otherKeys(t.Key)
	needs := db.Privileges{Insert: true, Update: t.Key != nil && keyed(r.parent.spec), Delete: keyed(r.parent.spec)}
	if err := c.db.CheckPrivileges(ctx, name, c.Columns[t.Foreign[0]].Name, needs); err != nil {
		return t, err
	}
	return t, r.addLookups(ctx, c, spec.Lookups, &t.Table)
}

// fills reports whether a flag names a column of a child table.
func fills(spec job.Child, columns []column.Column, at int) bool {
	for _, l := range spec.Lookups {
		if column.Position(columns, l.Column) == at {
			return true
		}
	}
	return slices.ContainsFunc(slices.Concat(spec.Map, spec.Set), func(p job.Pair) bool {
		return column.Position(columns, p.Column) == at
	})
}

// childKey picks the unique index that best tells an element's row: one that holds the foreign key, else any that
// the database does not number, else any. It also returns job.ChildTable.Ordered.
func (c tableCheck) childKey(foreign []int) (key []int, ordered bool) {
	best := 0
	for _, x := range c.Unique {
		has := func(is func(column.Column) bool) bool {
			return slices.ContainsFunc(x.Columns, func(at int) bool { return is(c.Columns[at]) })
		}
		rank := 3
		if has(func(c column.Column) bool { return c.AutoIncrement || c.Default && x.Primary }) && len(x.Columns) == 1 {
			rank = 1
		} else if slices.ContainsFunc(foreign, func(at int) bool { return !slices.Contains(x.Columns, at) }) {
			rank, ordered = 2, true
		}
		if rank > best && !x.Partial && !x.Hidden && !has(func(c column.Column) bool { return c.Generated }) {
			key, best = x.Columns, rank
		}
	}
	return key, ordered || c.Triggers || c.SelfReferring
}

// otherKeys returns the unique indexes besides a key whose values the elements alone decide.
func (c tableCheck) otherKeys(key []int) (keys [][]int) {
	computed := func(at int) bool { return c.Columns[at].Generated || c.Columns[at].AutoIncrement }
	for _, x := range c.Unique {
		plain := !x.Partial && !x.Hidden && !slices.ContainsFunc(x.Columns, computed)
		if plain && !c.Triggers && !slices.Equal(x.Columns, key) {
			keys = append(keys, x.Columns)
		}
	}
	return keys
}
