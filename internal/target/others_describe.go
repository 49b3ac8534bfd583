package target

import (
	"context"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// othersCheck checks a job's lookups and child tables against the catalog.
type othersCheck struct {
	parent  tableCheck
	key     []int
	written []db.Name         // the child tables
	sources []job.LookupTable // those of every lookup
	digest  string            // of the rules of all those tables
}

// addOthers adds the job's lookups and children to its table.
func (c tableCheck) addOthers(ctx context.Context, t *job.Table) error {
	parent, spec := c, c.spec
	if len(spec.Lookups)+len(spec.Children) == 0 {
		return nil
	}
	r := &othersCheck{parent: parent, key: t.Key, digest: t.Digest}
	for _, child := range spec.Children {
		name, err := db.ParseName(child.Table)
		if err != nil {
			return err
		}
		if parent.db.SameTable(name, parent.name) || r.isChild(name) {
			return job.Usagef("%s: the job already writes that table", child)
		}
		r.written = append(r.written, name)
	}
	t.Columns = slices.Clone(t.Columns)
	if err := r.addLookups(ctx, parent, spec.Lookups, t); err != nil {
		return err
	}
	for i, child := range spec.Children {
		table, err := r.child(ctx, r.written[i], child)
		if err != nil {
			return fmt.Errorf("%s: %w", child, err)
		}
		list := column.Column{Name: child.Table + "[]", Type: column.Type{Kind: column.JSON}, Nullable: true}
		t.Columns, t.Children = append(t.Columns, list), append(t.Children, table)
	}
	t.Digest = r.digest
	return nil
}

func (r *othersCheck) isChild(name db.Name) bool {
	return slices.ContainsFunc(r.written, func(child db.Name) bool { return r.parent.db.SameTable(child, name) })
}

// open describes another table than the target.
func (r *othersCheck) open(ctx context.Context, name db.Name) (tableCheck, error) {
	database := r.parent.db
	d, err := database.Describe(ctx, name)
	c := newTableCheck(database, job.Target{Mode: job.Append}, name, d)
	if err == nil && !d.Exists {
		err = job.Usagef("there is no table %s that this user may see", c.label)
	}
	if err == nil {
		_, err = c.run()
	}
	r.digest = addDigest(r.digest, d)
	return c, err
}

// foreignKeys returns those of the table's that point at another.
func (c tableCheck) foreignKeys(to db.Name) []db.ForeignKey {
	other := func(k db.ForeignKey) bool { return !c.db.SameTable(k.Table, to) }
	return slices.DeleteFunc(slices.Clone(c.References), other)
}

// isUnique reports whether rows can be found by a unique index of one column.
func (c tableCheck) isUnique(at int) bool {
	return !c.Columns[at].Generated && slices.ContainsFunc(c.Unique, func(x db.Index) bool {
		return !x.Partial && !x.Hidden && slices.Equal(x.Columns, []int{at})
	})
}

// checkKinds makes sure that a column can store the cells of another table's as they are.
func (c tableCheck) checkKinds(at int, other tableCheck, theirs int) error {
	if a, b := c.Columns[at], other.Columns[theirs]; a.Type.Kind != b.Type.Kind {
		return job.Usagef("%s.%s is of the kind %s, and %s.%s, which it would store, of the kind %s: give them "+
			"one type",
			c.label, a.Name, a.Type.Kind, other.label, b.Name, b.Type.Kind)
	}
	return nil
}
