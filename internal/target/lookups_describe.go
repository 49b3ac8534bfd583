package target

import (
	"context"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// addLookups adds lookups to the table that c describes, which is the target or a child table.
func (r *othersCheck) addLookups(ctx context.Context, c tableCheck, lookups []job.Lookup, t *job.Table) error {
	for _, l := range lookups {
		at, err := c.column(l.String(), l.Column)
		if err != nil {
			return err
		}
		scoped := func(p job.Pair) bool { return column.Position(c.Columns, p.Column) == at }
		if t.LookupAt(at) != nil || slices.ContainsFunc(c.spec.Scope, scoped) {
			return job.Usagef("%s: another --lookup, or --scope, already says what %s stores", l, l.Column)
		}
		in, err := r.lookupTable(ctx, c, at, l)
		if err != nil {
			return fmt.Errorf("%s: %w", l, err)
		}
		t.Lookups = append(t.Lookups, job.LookedUp{At: at, Stored: c.Columns[at], In: in})
		t.Columns[at].Type = in.Columns[0].Type
	}
	return nil
}

func (r *othersCheck) lookupTable(ctx context.Context, c tableCheck, at int, l job.Lookup) (
	t job.LookupTable, err error,
) {
	name, err := db.ParseName(l.Table)
	if err != nil {
		return t, err
	}
	in, err := r.open(ctx, name)
	if err != nil {
		return t, err
	}
	match := column.Position(in.Columns, l.Match)
	if match < 0 {
		return t, job.Usagef("%s has no column %q; it has %s", in.label, l.Match, in.list(positions(in.Columns)))
	}
	if kind := in.Columns[match].Type.Kind; kind == column.JSON || kind == column.Unknown || kind == column.Vector {
		return t, job.Usagef("a column of the kind %s cannot be searched: name another", kind)
	}
	stored, err := c.referenced(at, in)
	if err == nil {
		err = c.checkKinds(at, in, stored)
	}
	if err != nil {
		return t, err
	}
	t = job.LookupTable{
		Name: l.Table, Label: in.label + "." + in.Columns[match].Name, Unique: in.isUnique(match), Create: l.Create,
	}
	for _, at := range slices.Compact([]int{match, stored}) {
		t.Columns = append(t.Columns, in.Columns[at])
	}
	if err := r.checkSteady(in, match, t); err != nil {
		return t, err
	}
	if l.Create {
		if err := in.checkCreatable(match); err != nil {
			return t, err
		}
	}
	r.sources = append(r.sources, t)
	return t, c.db.CheckPrivileges(ctx, name, in.Columns[match].Name, db.Privileges{Insert: l.Create})
}

// referenced returns the column of a lookup table that one of c's stores: the one that its foreign key names, or
// else the primary key.
func (c tableCheck) referenced(at int, in tableCheck) (int, error) {
	for _, k := range c.foreignKeys(in.name) {
		theirs := k.ReferencedIn(&in.Description)
		if part := slices.Index(k.Columns, at); part >= 0 && theirs != nil && in.isUnique(theirs[part]) {
			return theirs[part], nil
		}
	}
	if len(in.Unique) == 0 || !in.Unique[0].Primary || len(in.Unique[0].Columns) != 1 {
		return 0, job.Usagef("%s has no primary key of one column, and %s.%s no foreign key that says what to store",
			in.label, c.label, c.Columns[at].Name)
	}
	key := in.Unique[0].Columns[0]
	for _, k := range c.References {
		shared := func(theirs db.ForeignKey) bool { return slices.Contains(theirs.Columns, key) }
		if len(k.Columns) == 1 && k.Columns[0] == at && !slices.ContainsFunc(in.foreignKeys(k.Table), shared) {
			return 0, job.Usagef("%s.%s points at %s, so a key of %s would mean another row: look the value up there",
				c.label, c.Columns[at].Name, c.db.TableLabel(k.Table), in.label)
		}
	}
	return key, nil
}

// checkSteady refuses a lookup whose answer the job's own writes could change, but for the values that it creates.
// Rows are looked up many at a time, and before any is written.
func (r *othersCheck) checkSteady(in tableCheck, match int, t job.LookupTable) error {
	parent := r.parent
	own := parent.db.SameTable(in.name, parent.name)
	if r.isChild(in.name) || own && t.Create {
		return job.Usagef("the job itself writes %s: load that table first, with a job of its own", in.label)
	}
	if own && (parent.spec.Mode != job.Update || !slices.Contains(r.key, match)) {
		return job.Usagef("the job itself writes %s, so the answer would depend on the order of the records: "+
			"load them without this column, and then fill it with --mode update --key %s",
			in.label, in.Columns[match].Name)
	}
	for _, other := range r.sources {
		name, _ := db.ParseName(other.Name) // it was parsed before
		if parent.db.SameTable(name, in.name) && (t.Create || other.Create) && !sameSource(t, other) {
			return job.Usagef("--create-missing adds rows to %s, so every lookup there must match the same column, "+
				"and have --create-missing", in.label)
		}
	}
	return nil
}

// sameSource reports whether two lookups give the same answers.
func sameSource(a, b job.LookupTable) bool {
	return a.Label == b.Label && a.Create == b.Create &&
		a.Columns[len(a.Columns)-1].Name == b.Columns[len(b.Columns)-1].Name
}

// checkCreatable makes sure that one value is enough for a new row, and that two jobs cannot both create it.
func (c tableCheck) checkCreatable(match int) error {
	name := c.Columns[match].Name
	if !c.isUnique(match) {
		return job.Usagef("--create-missing needs a unique index on %s.%s, so that no value is created twice: "+
			"add one with %s",
			c.label, name,
			fmt.Sprintf(c.db.AddUnique, c.db.SQL(c.name), c.db.Quote(c.name.Table+"_"+name), c.db.Quote(name)))
	}
	for at, other := range c.Columns {
		if at != match && other.Required() && !c.Triggers {
			return job.Usagef("--create-missing fills only %s.%s, and a new row there also needs %s: "+
				"give that a default, or load the table first", c.label, name, other.Name)
		}
	}
	return nil
}
