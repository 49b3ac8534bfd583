package target

import (
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// tableCheck checks that a table suits a job.
type tableCheck struct {
	db.Description
	db    *db.DB
	spec  job.Target
	name  db.Name
	label string
}

func newTableCheck(database *db.DB, spec job.Target, name db.Name, d db.Description) tableCheck {
	label := database.TableLabel(d.Found(name))
	return tableCheck{Description: d, db: database, spec: spec, name: name, label: label}
}

// run returns the positions of the scope and the key.
func (c tableCheck) run() ([]int, error) {
	if c.View {
		return nil, job.Usagef("%s is a view: name the table behind it", c.label)
	}
	if c.NoRollback != "" {
		return nil, fmt.Errorf("%s %s", c.label, c.NoRollback)
	}
	if c.spec.ByLine {
		if err := c.checkByLine(); err != nil {
			return nil, err
		}
	}
	key, err := c.key()
	if err != nil {
		return nil, err
	}
	serves := func(x db.Index) bool { return !x.Partial && !x.Hidden && sameColumns(x.Columns, key) }
	if key != nil && !slices.ContainsFunc(c.Unique, serves) {
		return nil, c.noIndex(key)
	}
	if c.spec.Version != "" {
		err = c.checkVersion(key)
	}
	return key, err
}

func (c tableCheck) column(flag, name string) (int, error) {
	at := column.Position(c.Columns, name)
	if at < 0 {
		return 0, job.Usagef("%s: %s has no column %q; it has %s", flag, c.label, name, c.list(positions(c.Columns)))
	}
	if c.Columns[at].Generated {
		return 0, job.Usagef("%s: the database computes %s.%s, so name the columns that it comes from", flag, c.label,
			name)
	}
	return at, nil
}

// positions returns those of a list's elements: 0, 1, 2 and so on.
func positions[T any](list []T) []int {
	all := make([]int, len(list))
	for i := range all {
		all[i] = i
	}
	return all
}

func (c tableCheck) list(columns []int) string {
	names := make([]string, len(columns))
	for i, at := range columns {
		names[i] = c.Columns[at].Name
	}
	return strings.Join(names, ", ")
}

// key returns the scope's columns and then the key's, or nil if the job has no key.
func (c tableCheck) key() ([]int, error) {
	var key []int
	add := func(at int) {
		if !slices.Contains(key, at) {
			key = append(key, at)
		}
	}
	for _, pair := range c.spec.Scope {
		at, err := c.column("--scope", pair.Column)
		if err != nil {
			return nil, err
		}
		add(at)
	}
	for _, name := range c.spec.Key {
		at, err := c.column("--key", name)
		if err != nil {
			return nil, err
		}
		add(at)
	}
	switch {
	case len(c.spec.Key) > 0:
	case !keyed(c.spec):
		return nil, nil
	case len(c.Unique) == 0 || !c.Unique[0].Primary:
		return nil, job.Usagef("--mode %s needs a key, and %s has no primary key: name the columns with --key",
			c.spec.Mode, c.label)
	default:
		for _, at := range c.Unique[0].Columns {
			if c.Columns[at].Generated {
				return nil, job.Usagef("--mode %s needs a key, and the database computes %s.%s of the primary one: "+
					"name another with --key",
					c.spec.Mode, c.label, c.Columns[at].Name)
			}
			add(at)
		}
	}
	return key, nil
}

func sameColumns(a, b []int) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

func (c tableCheck) noIndex(key []int) error {
	table := c.db.SQL(c.name)
	add := fmt.Sprintf(c.db.AddUnique, table, c.db.Quote(c.name.Table+"_key"), c.db.List(c.Columns, key))
	for _, index := range c.Unique {
		if !sameColumns(index.Columns, key) {
			continue
		}
		if !index.Partial {
			return job.Usagef("the unique index %s of %s is invisible or ignored, so rows cannot be found by it: "+
				"change that with ALTER TABLE %s ALTER INDEX",
				index.Name, c.label, table)
		}
		return job.Usagef("the unique index %s of %s covers only part of (%s), so it cannot tell all keys apart: "+
			"add a whole one with %s",
			index.Name, c.label, c.list(key), add)
	}
	return job.Usagef("%s has no unique index on exactly (%s), so a key could match several rows: add one with %s",
		c.label, c.list(key), add)
}

func (c tableCheck) checkByLine() error {
	for _, name := range []string{"file", "line", "weight"} {
		if column.Position(c.Columns, name) < 0 {
			return job.Usagef("%s has no column %s, and the weights of lines need file, line and weight: "+
				"name another table with --table, or read fields with --format",
				c.label, name)
		}
	}
	t := c.Columns[column.Position(c.Columns, "file")].Type
	if t.Kind != column.Text && t.Kind != column.Binary && t.Kind != column.Any {
		return job.Usagef("%s.file is of the kind %s and cannot hold a path: make it a VARCHAR, "+
			"or name another table with --table", c.label, t.Kind)
	}
	return nil
}

func (c tableCheck) checkVersion(key []int) error {
	at, err := c.column("--version-column", c.spec.Version)
	if err != nil {
		return err
	}
	ranked := []column.Kind{column.Integer, column.Decimal, column.Float, column.Date, column.DateTime,
		column.Timestamp}
	if !keyed(c.spec) || slices.Contains(key, at) || !slices.Contains(ranked, c.Columns[at].Type.Kind) {
		return job.Usagef("--version-column: %s.%s must be a number or a date outside the key, "+
			"in a mode that updates rows", c.label, c.spec.Version)
	}
	return nil
}
