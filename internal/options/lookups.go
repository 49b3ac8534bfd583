package options

import (
	"cmp"
	"slices"
	"strings"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
)

// addOtherTables adds --lookup, --create-missing and --child to a spec. A flag whose column is TABLE.COLUMN of a child
// table goes to that child.
func (o Job) addOtherTables(spec *job.Spec) (err error) {
	target := &spec.Target
	for _, p := range o.Child.pairs("child", &err) {
		child := job.Child{Table: p.Column, Field: strings.TrimSpace(p.Value)}
		if child.Field == "" {
			return cmp.Or(err, job.Usagef("%s: name the field that holds the list, as in price_tiers=tier", child))
		}
		target.Children, spec.Reading.Paths = append(target.Children, child), append(spec.Reading.Paths, child.Field)
	}
	target.Map = slices.DeleteFunc(target.Map, func(p job.Pair) bool {
		child, name := childOf(target, p.Column)
		if child != nil {
			child.Map = append(child.Map, job.Pair{Column: name, Value: p.Value})
		}
		return child != nil
	})
	spec.Function.Set = slices.DeleteFunc(spec.Function.Set, func(p job.Pair) bool {
		child, name := childOf(target, p.Column)
		if child != nil {
			child.Set = append(child.Set, job.Pair{Column: name, Value: p.Value})
		}
		return child != nil
	})
	for _, p := range o.Lookup.pairs("lookup", &err) {
		err = cmp.Or(err, addLookup(target, p))
	}
	for _, name := range o.CreateMissing.Names() {
		lookups, column := lookupsOf(target, name)
		fills := func(l job.Lookup) bool { return record.Fold(l.Column) == record.Fold(column) }
		at := slices.IndexFunc(*lookups, fills)
		if at < 0 {
			return cmp.Or(err, job.Usagef("--create-missing %s needs --lookup %[1]s=TABLE.COLUMN", name))
		}
		(*lookups)[at].Create = true
	}
	return cmp.Or(err, o.checkOtherTables(*target))
}

func addLookup(target *job.Target, p job.Pair) error {
	from := strings.TrimSpace(p.Value)
	dot := strings.LastIndexByte(from, '.')
	if dot <= 0 || dot == len(from)-1 {
		return job.Usagef("--lookup %s=%s: name a table and its column, as in brand_id=brands.name", p.Column, p.Value)
	}
	lookups, column := lookupsOf(target, p.Column)
	*lookups = append(*lookups, job.Lookup{Column: column, Table: from[:dot], Match: from[dot+1:]})
	return nil
}

// childOf returns the child that a flag's column belongs to, or nil, and the column's own name.
func childOf(target *job.Target, name string) (child *job.Child, column string) {
	for i, c := range target.Children {
		for _, table := range []string{c.Table, c.Table[strings.LastIndexByte(c.Table, '.')+1:]} {
			if n := len(table) + 1; len(name) > n && strings.EqualFold(name[:n], table+".") {
				return &target.Children[i], name[n:]
			}
		}
	}
	return nil, name
}

func lookupsOf(target *job.Target, name string) (lookups *[]job.Lookup, column string) {
	if child, column := childOf(target, name); child != nil {
		return &child.Lookups, column
	}
	return &target.Lookups, name
}

func (o Job) checkOtherTables(target job.Target) error {
	children := len(target.Children) > 0
	switch {
	case target.Discard && (children || len(target.Lookups) > 0):
		return job.Usagef("--discard keeps no rows, so it takes no --lookup or --child")
	case target.Mode == job.Replace && (children || len(o.CreateMissing) > 0):
		return job.Usagef("--mode replace swaps one table, and cannot also write those of --child or " +
			"--create-missing; use --mode sync")
	case children && target.Sharded():
		return job.Usagef("--child needs a foreign key to one table, and %s stands for many", target.Table)
	case children && target.Mode == job.Append && len(target.Key) == 0:
		return job.Usagef("--child finds each parent by its key: name that with --key, " +
			"and add --mode append if a key that the table has is to be a reject")
	}
	return nil
}
