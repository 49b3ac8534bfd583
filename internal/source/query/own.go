package query

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
)

var errOwnRows = errors.New("the job writes to a table that it reads, and going on now could read rows that it wrote; " +
	"undo what it wrote and run it with --restart, or give it a WHERE that leaves out all that is done")

// writing is what a job does to its target.
type writing struct {
	database string // its identity
	target   job.Target
	function job.Function

	reads bool     // the query may read the target
	keeps []string // see job.Function
}

// Writes tells a source that is a query, before it is opened, the identity of the database that
// its job writes to, and what it writes.
func Writes(s source.Source, database string, spec job.Spec) {
	if q, ok := s.(*query); ok {
		q.writes = writing{database: database, target: spec.Target, function: spec.Function}
	}
}

// ReadsTarget reports whether a source is a query, already opened, that may read its job's rows.
func ReadsTarget(s source.Source) bool {
	q, ok := s.(*query)
	return ok && q.writes.reads
}

// Keeps returns the fields that a program must not change, once a query has been opened.
func Keeps(s source.Source) []string {
	if q, ok := s.(*query); ok {
		return q.writes.keeps
	}
	return nil
}

// guard keeps a job from reading rows that it has written: it has all pages fetched at once, or
// refuses groups. shared counts the parameters that are the same for each group.
func (w *writing) guard(ctx context.Context, p *plan, shared int) error {
	reads, own, err := w.find(ctx, p)
	if w.reads, w.keeps = reads > 0, nil; !w.reads {
		return err
	}
	p.onePage = p.paged
	// Rows of another table may be looked up in the target, as to find those that it lacks.
	foreign := own != 0 && len(p.tables) > 0 && p.described[0].Exists && !p.described[0].View &&
		!slices.ContainsFunc(p.fields, func(f field) bool { return own > 0 && f.table == &p.described[own] })
	if foreign || !p.paged && p.flag != eachFlag {
		return nil
	}
	apart := own >= 0 && reads == 1
	if apart {
		t := &p.described[own]
		key := w.key(t)
		sameRows := !slices.ContainsFunc(key, func(name string) bool { return !w.steady(p, t, name, true) })
		p.onePage = p.paged && (!sameRows || w.function.PerGroup || !w.leavesOrder(p, t, key))
		if p.paged && !p.onePage {
			w.keeps = key
		}
		if p.flag == eachFlag {
			names := p.grouping(shared)
			for _, c := range t.Columns {
				if containsFold(names, c.Name) {
					apart, w.keeps = apart && w.steady(p, t, c.Name, w.target.Mode == job.Append), append(w.keeps, c.Name)
				}
			}
			apart = apart && sameRows
		}
	}
	if p.flag == eachFlag && !apart {
		return job.Usagef("a later group of --each could read rows that this job has written to %s; write to another table, "+
			"or use one --query. If a view that it reads does not read that table, GRANT SHOW VIEW lets Towline see so", w.target.Table)
	}
	return nil
}

// find counts how often a statement may read the target, and returns its place in FROM, or -1.
func (w *writing) find(ctx context.Context, p *plan) (reads, own int, err error) {
	server, err := p.db.Server(ctx)
	if err != nil {
		return 0, -1, err
	}
	host, schema := path.Split(w.database)
	here := server.Identity == w.database || !p.sqlite && path.Dir(server.Identity)+"/" == host
	target, bad := db.ParseName(w.target.Table)
	if bad != nil || !here || w.target.Mode == job.Replace { // which writes to a copy
		return 0, -1, nil //nolint:nilerr // what is no name is no table of the query
	}
	target.Schema = cmp.Or(target.Schema, schema)
	is := func(n db.Name) bool {
		return strings.EqualFold(n.Table, target.Table) && (p.sqlite || strings.EqualFold(cmp.Or(n.Schema, server.Schema), target.Schema))
	}
	reads, hidden, err := p.reads(ctx, p.text, is, map[db.Name]bool{})
	if hidden && reads == 0 {
		var d db.Description
		if d, err = p.db.Describe(ctx, target); d.Exists {
			reads++
		}
	}
	return reads, slices.IndexFunc(p.tables, func(t tableRef) bool { return is(t.name) }), err
}

// key returns the columns by which a record finds the row that it overwrites.
func (w *writing) key(t *db.Description) (names []string) {
	switch {
	case w.target.Mode == job.Append:
	case len(w.target.Key) > 0:
		return slices.Clone(w.target.Key)
	case len(t.Unique) > 0:
		for _, at := range t.Unique[0].Columns {
			if name := t.Columns[at].Name; pairFor(w.target.Scope, name) < 0 {
				names = append(names, name)
			}
		}
	}
	return names
}

// leavesOrder reports whether no written row can turn up between a page and the last key.
func (w *writing) leavesOrder(p *plan, t *db.Description, key []string) bool {
	return !slices.ContainsFunc(p.key, func(f field) bool {
		switch {
		case f.table != t:
			return true
		case w.target.Mode == job.Append: // only numbers that the table gives lie past the last key
			set := pairFor(w.function.Set, f.origin)
			unnamed := set < 0 && fieldFor(p, f.origin) < 0 || set >= 0 && containsFold([]string{"null", "nil"}, strings.TrimSpace(w.function.Set[set].Value))
			return !unnamed || !w.function.Pure() || pairFor(w.target.Map, f.origin) >= 0 || !t.Storage[column.Position(t.Columns, f.origin)].AutoIncrement
		}
		return !w.steady(p, t, f.origin, false) || !containsFold(key, f.origin) && (!w.function.Pure() || t.Triggers)
	})
}

// steady reports whether a column of a written row has the value that its record was read with,
// provided that a program keeps it. If it is needed, the record must name it.
func (w *writing) steady(p *plan, t *db.Description, name string, needed bool) bool {
	at := column.Position(t.Columns, name)
	if at < 0 || t.Columns[at].Generated || t.Storage[at].Stamped || pairFor(w.function.Set, name) >= 0 || pairFor(w.target.Map, name) >= 0 {
		return false
	}
	i := fieldFor(p, name)
	if i < 0 {
		return !needed || w.target.Mode == job.Append && t.Storage[at].AutoIncrement
	}
	// A program may spell these otherwise and mean the same.
	inexact := []column.Kind{column.Decimal, column.Float, column.Binary, column.Vector}
	respelled := slices.Contains(inexact, p.fields[i].Type.Kind)
	return p.fields[i].table == t && p.fields[i].origin == t.Columns[at].Name && (w.function.Pure() || !respelled)
}

func pairFor(pairs []job.Pair, name string) int {
	return slices.IndexFunc(pairs, func(p job.Pair) bool { return record.Fold(p.Column) == record.Fold(name) })
}

func fieldFor(p *plan, name string) int {
	return slices.IndexFunc(p.fields, func(f field) bool { return record.Fold(f.Name) == record.Fold(name) })
}
