package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
)

var errOwnRows = errors.New("the job writes to a table that it reads, and going on now could read rows that " +
	"it wrote; undo what it wrote and run it with --restart, or give it a WHERE that leaves out all that is done")

// ReadsTarget reports whether a source is a query, already opened, that may read its job's rows.
func ReadsTarget(s source.Source) bool {
	q, ok := s.(*query)
	return ok && q.latest.Load() != nil && q.latest.Load().readsTarget
}

// BackfillOf returns how a source, already opened, reads its job's table. It is nil for most.
func BackfillOf(s source.Source) *job.Backfill {
	if !ReadsTarget(s) {
		return nil
	}
	return s.(*query).latest.Load().backfill
}

// planBackfill applies the rule for a query that reads its job's table: it is read in pages only by a key
// that the job leaves as it is, and otherwise whole before its first row lands. Groups cannot be read
// whole, so the job must leave each row in its own. shared counts the parameters that all groups have.
func (w *jobTarget) planBackfill(ctx context.Context, p *plan, shared int) error {
	reads, places, err := w.readsOfTarget(ctx, p)
	if reads == 0 {
		return err
	}
	if w.target.Mode == job.Replace { // which writes to a copy
		p.hints = append(p.hints, "a replace swaps the whole table, so what others write to it meanwhile is lost")
		return nil
	}
	p.readsTarget, p.onePage = true, p.paged
	own := w.ownTable(p, places)
	// Rows of another table may be looked up in the target, as to find those that it lacks.
	if len(p.tables) > 0 && own.fromIndex != 0 && p.described[0].Exists && !p.described[0].View && !own.selected() {
		return nil
	}

	key := slices.DeleteFunc(slices.Clone(w.Table.Key), own.scoped)
	inPlace := w.target.Mode.Matches() && all(key, own.passesThrough)
	b := &job.Backfill{Fields: own.fields}
	b.Checked = inPlace && !w.function.PerGroup && all(w.Table.Key, own.passesThrough)
	pageKey := own.columnsOf(p.key)
	if p.paged && inPlace && reads == 1 && !w.function.PerGroup && all(pageKey, own.identifies) {
		p.onePage, b.Fixed = false, slices.Concat(key, pageKey)
	} else if b.Checked {
		b.Fixed = key
	}
	if p.flag == eachFlag {
		group := own.columnsNamed(p.groupColumns(shared))
		stays := inPlace && all(group, own.untouched) || w.target.Mode == job.Append && all(group, own.passesThrough)
		if !stays || reads > 1 || own.table == nil {
			return job.Usagef("a later group of --each could read rows that this job has written to %s; "+
				"write to another table, or use one --query. If a view that it reads does not read that table, "+
				"GRANT SHOW VIEW lets Towline see so", w.target.Table)
		}
		b.Fixed = slices.Concat(b.Fixed, group)
	}
	slices.Sort(b.Fixed)
	if b.Fixed = slices.Compact(b.Fixed); b.Checked || len(b.Fixed) > 0 {
		p.backfill = b
	}
	if w.target.Mode.Matches() {
		p.hints = append(p.hints, own.unprotected(b.Checked)...)
	}
	return nil
}

// ownTable is the target as one table of a query's FROM. Columns are positions in the job's table.
type ownTable struct {
	*jobTarget
	plan      *plan
	fromIndex int             // in FROM, or -1
	table     *db.Description // nil without a place
	fields    []int           // for each column, the field that is that column and nothing more, or -1
}

// ownTable picks, of the target's places in FROM, the one that gives the job's key, or else the first.
func (w *jobTarget) ownTable(p *plan, places []int) *ownTable {
	at := func(place int) *ownTable {
		o := &ownTable{jobTarget: w, plan: p, fromIndex: place}
		if place >= 0 {
			o.table = &p.described[place]
		}
		for _, c := range w.Table.Columns {
			o.fields = append(o.fields, slices.IndexFunc(p.fields, func(f field) bool { return o.holds(f, c) }))
		}
		return o
	}
	for _, place := range places {
		if o := at(place); all(w.Table.Key, o.passesThrough) {
			return o
		}
	}
	return at(append(places, -1)[0])
}

func (o *ownTable) holds(f field, c column.Column) bool {
	return o.table != nil && f.Table == o.table && strings.EqualFold(f.Origin, c.Name)
}

func (o *ownTable) selected() bool {
	return slices.ContainsFunc(o.fields, func(f int) bool { return f >= 0 })
}

func (o *ownTable) scoped(at int) bool { return pairFor(o.target.Scope, o.Table.Columns[at].Name) >= 0 }

// untouched reports whether nothing but a program changes a column. The mapper stops one that does.
func (o *ownTable) untouched(at int) bool {
	c := o.Table.Columns[at]
	if o.table == nil || c.Generated || pairFor(o.function.Set, c.Name) >= 0 {
		return false
	}
	if stored := column.Position(o.table.Columns, c.Name); stored < 0 || o.table.Storage[stored].Stamped {
		return false
	}
	if field := o.fieldFor(o.plan, at); field >= 0 {
		return o.holds(o.plan.fields[field], c) && pairFor(o.function.Set, o.plan.fields[field].Name) < 0
	}
	return pairFor(o.target.Map, c.Name) < 0
}

// passesThrough reports whether a column is read, and is written as it was read.
func (o *ownTable) passesThrough(at int) bool { return o.untouched(at) && o.fieldFor(o.plan, at) >= 0 }

// identifies reports whether a column is an untouched part of the job's key or of the table's first.
// Others' writes could move a row along any other, to where it would be read a second time.
func (o *ownTable) identifies(at int) bool {
	if at < 0 || !o.untouched(at) {
		return false
	}
	stored := column.Position(o.table.Columns, o.Table.Columns[at].Name)
	first := len(o.table.Unique) > 0 && slices.Contains(o.table.Unique[0].Columns, stored)
	return first || slices.Contains(o.Table.Key, at)
}

// columnsOf returns the column that each field is, or -1.
func (o *ownTable) columnsOf(fields []field) (columns []int) {
	for _, f := range fields {
		at := slices.IndexFunc(o.Table.Columns, func(c column.Column) bool { return o.holds(f, c) })
		columns = append(columns, at)
	}
	return columns
}

func (o *ownTable) columnsNamed(names []string) (columns []int) {
	for at, c := range o.Table.Columns {
		if containsFold(names, c.Name) {
			columns = append(columns, at)
		}
	}
	return columns
}

// unprotected tells what others may change without the job's noticing.
func (o *ownTable) unprotected(checked bool) (hints []string) {
	const lead = "the job writes the table that it reads, and "
	p := o.plan
	switch {
	case o.function.PerGroup:
		return []string{lead + "with --per-group it overwrites what others write meanwhile"}
	case !checked:
		var key []string
		for _, at := range o.Table.Key {
			key = append(key, o.Table.Columns[at].Name)
		}
		return []string{fmt.Sprintf(lead+"overwrites what others write meanwhile; to protect that, select %s from "+
			"the table itself and write it as it is", strings.Join(key, ", "))}
	}
	var unseen []string
	mentioned := p.columnNames(p.tables[o.fromIndex].alias)
	for at, c := range o.Table.Columns {
		written := pairFor(o.function.Set, c.Name) >= 0 || o.fieldFor(p, at) >= 0
		if o.fields[at] < 0 && (written || containsFold(mentioned, c.Name)) {
			unseen = append(unseen, c.Name)
		}
	}
	if !o.function.Pure() && slices.Contains(o.fields, -1) {
		unseen = append(unseen, "a column that only the program sets")
	}
	if len(unseen) > 0 {
		hints = append(hints, fmt.Sprintf(lead+"does not notice if others change %s meanwhile; to protect a column, "+
			"also select it as it is, under any name", strings.Join(unseen, ", ")))
	}
	if len(p.tableNames(p.text)) > 1 {
		hints = append(hints, lead+"does not notice changes to the rows that it joins or looks up")
	}
	if p.flag == eachFlag {
		hints = append(hints, lead+"may miss a row, or do it twice, if others move it to another group")
	}
	if o.target.Mode == job.Sync {
		hints = append(hints, lead+"as a sync it also deletes the rows that others add meanwhile")
	}
	return hints
}

func all(columns []int, holds func(int) bool) bool {
	return !slices.ContainsFunc(columns, func(at int) bool { return !holds(at) })
}
