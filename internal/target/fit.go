package target

import (
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// fit checks that a table suits a job.
type fit struct {
	db.Description
	db    *db.DB
	spec  job.Target
	name  db.Name
	label string
}

// check returns the positions of the scope and the key.
func (f fit) check() ([]int, error) {
	if f.View {
		return nil, job.Usagef("%s is a view: name the table behind it", f.label)
	}
	if !f.Transactional {
		return nil, fmt.Errorf("%s uses the engine %s, which cannot roll back, so a stopped job could land rows twice: run ALTER TABLE %s ENGINE=InnoDB",
			f.label, f.Engine, f.name.SQL())
	}
	if f.spec.Weights {
		if err := f.checkWeights(); err != nil {
			return nil, err
		}
	}
	key, err := f.key()
	if err != nil {
		return nil, err
	}
	if key != nil && !slices.ContainsFunc(f.Unique, func(x db.Index) bool { return !x.Partial && !x.Hidden && sameColumns(x.Columns, key) }) {
		return nil, f.noIndex(key)
	}
	if f.spec.Version != "" {
		err = f.checkVersion(key)
	}
	return key, err
}

func (f fit) column(flag, name string) (int, error) {
	at := column.Position(f.Columns, name)
	if at < 0 {
		return 0, job.Usagef("%s: %s has no column %q; it has %s", flag, f.label, name, f.list(everyColumn(f.Columns), false))
	}
	if f.Columns[at].Generated {
		return 0, job.Usagef("%s: the database computes %s.%s, so name the columns that it comes from", flag, f.label, name)
	}
	return at, nil
}

func everyColumn(columns []column.Column) []int {
	all := make([]int, len(columns))
	for i := range all {
		all[i] = i
	}
	return all
}

func (f fit) list(columns []int, quoted bool) string {
	names := make([]string, len(columns))
	for i, at := range columns {
		if names[i] = f.Columns[at].Name; quoted {
			names[i] = db.Quote(names[i])
		}
	}
	return strings.Join(names, ", ")
}

// key returns the scope's columns and then the key's, or nil if the job has no key.
func (f fit) key() ([]int, error) {
	var key []int
	add := func(at int) {
		if !slices.Contains(key, at) {
			key = append(key, at)
		}
	}
	for _, pair := range f.spec.Scope {
		at, err := f.column("--scope", pair.Column)
		if err != nil {
			return nil, err
		}
		add(at)
	}
	for _, name := range f.spec.Key {
		at, err := f.column("--key", name)
		if err != nil {
			return nil, err
		}
		add(at)
	}
	switch {
	case len(f.spec.Key) > 0:
	case !keyed(f.spec):
		return nil, nil
	case len(f.Unique) == 0 || !f.Unique[0].Primary:
		return nil, job.Usagef("--mode %s needs a key, and %s has no primary key: name the columns with --key", f.spec.Mode, f.label)
	default:
		for _, at := range f.Unique[0].Columns {
			if f.Columns[at].Generated {
				return nil, job.Usagef("--mode %s needs a key, and the database computes %s.%s of the primary one: name another with --key",
					f.spec.Mode, f.label, f.Columns[at].Name)
			}
			add(at)
		}
	}
	return key, nil
}

func sameColumns(a, b []int) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

func (f fit) noIndex(key []int) error {
	table, columns := f.name.SQL(), f.list(key, true)
	add := fmt.Sprintf("ALTER TABLE %s ADD UNIQUE (%s)", table, columns)
	if f.db.IsSQLite() {
		add = fmt.Sprintf("CREATE UNIQUE INDEX %s ON %s (%s)", db.Quote(f.name.Table+"_key"), table, columns)
	}
	for _, index := range f.Unique {
		if !sameColumns(index.Columns, key) {
			continue
		}
		if !index.Partial {
			return job.Usagef("the unique index %s of %s is invisible or ignored, so rows cannot be found by it: change that with ALTER TABLE %s ALTER INDEX",
				index.Name, f.label, table)
		}
		return job.Usagef("the unique index %s of %s covers only part of (%s), so it cannot tell all keys apart: add a whole one with %s",
			index.Name, f.label, f.list(key, false), add)
	}
	return job.Usagef("%s has no unique index on exactly (%s), so a key could match several rows: add one with %s",
		f.label, f.list(key, false), add)
}

func (f fit) checkWeights() error {
	for _, name := range []string{"file", "line", "weight"} {
		if column.Position(f.Columns, name) < 0 {
			return job.Usagef("%s has no column %s, and the weights of lines need file, line and weight: name another table with --table, or read fields with --format",
				f.label, name)
		}
	}
	if t := f.Columns[column.Position(f.Columns, "file")].Type; t.Kind != column.Text && t.Kind != column.Binary && t.Kind != column.Any {
		return job.Usagef("%s.file is of the kind %s and cannot hold a path: make it a VARCHAR, or name another table with --table", f.label, t.Kind)
	}
	return nil
}

func (f fit) checkVersion(key []int) error {
	at, err := f.column("--version-column", f.spec.Version)
	if err != nil {
		return err
	}
	ranked := []column.Kind{column.Integer, column.Decimal, column.Float, column.Date, column.DateTime, column.Timestamp}
	if !keyed(f.spec) || slices.Contains(key, at) || !slices.Contains(ranked, f.Columns[at].Type.Kind) {
		return job.Usagef("--version-column: %s.%s must be a number or a date outside the key, in a mode that updates rows", f.label, f.spec.Version)
	}
	return nil
}
