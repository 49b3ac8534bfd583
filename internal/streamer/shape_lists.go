package streamer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/record"
)

// listOutline is what the elements of one child's list show in one source. They are its records.
type listOutline struct {
	*outline
	job.Child
	table job.Table
	own   string // the field of an element that is a bare value
}

// listFindings is what a run knows of its lists, beside its shape.
type listFindings struct {
	converted map[string]bool // the elements' fields that are used, and not as text, by their spellings' names
	absent    []job.Child     // the children for which no source has an element, and whose rows that would delete
}

func (r *run) newListOutlines(table job.Table) (lists []*listOutline) {
	for i, child := range r.spec.Target.Children {
		lists = append(lists, &listOutline{outline: newOutline(), Child: child, table: table.Children[i].Table})
	}
	return lists
}

// seeksLists reports whether a source is read until each list has shown an element. A stream of JSON may never end,
// and its records keep their child rows if they lack the list.
func (r *run) seeksLists(in *input) bool {
	return r.hasShape() && (!r.streams || r.planned() || in.source.Traits().Repeats)
}

// hasList reports whether some source has shown an element for a child table.
func hasList(s *job.Shape, child job.Child) bool {
	if s == nil {
		return false
	}
	_, has := s.Lists[child.Table]
	return has
}

func (r *run) isUnmet(l *listOutline) bool { return l.records == 0 && !hasList(r.shape, l.Child) }

// compareLists completes the outlines with what fills each column, and compares them with the last good run's.
func (r *run) compareLists(in *input, mapper *mapping.Mapper, lists []*listOutline) error {
	for i, l := range lists {
		if l.records == 0 {
			continue
		}
		fills, own, err := mapper.ListFills(i)
		if err != nil {
			return err
		}
		if l.filled, l.own = byColumn(l.table, fills), own; r.remembered == nil {
			continue
		}
		if lost := r.lostFields(r.remembered.Lists[l.Table], l.table, l.outline, l.Table+"."); lost != nil {
			return departure(in, "in the list %q, %s", l.Field, strings.Join(lost, "; "))
		}
	}
	return nil
}

// addLists adds a source's lists to the run's shape.
func (r *run) addLists(in *input, lists []*listOutline) error {
	if r.lists.converted == nil {
		r.lists.converted = map[string]bool{}
	}
	for _, l := range lists {
		if l.records == 0 {
			continue
		}
		used, prefix := r.usedFields(l.outline), l.Field+"."
		if !hasList(r.shape, l.Child) {
			r.shape.Lists[l.Table] = maps.Clone(used)
		}
		keepShared(r.shape.Lists[l.Table], used)
		for field, name := range used {
			if r.lists.converted[prefix+field] = !isText(l.table, name); field == l.own {
				r.lists.converted[prefix+record.OwnText] = !isText(l.table, name)
			}
		}
		if err := r.addNamedCurrencies(in, prefix, l.outline, used); err != nil {
			return err
		}
	}
	return nil
}

// requireLists stops a job if a list that had elements in the last good run has none in any source.
func (r *run) requireLists(ctx context.Context) error {
	for _, child := range r.spec.Target.Children {
		absent, err := r.lacksList(ctx, child)
		switch {
		case err != nil:
			return err
		case absent && hasList(r.remembered, child):
			return departure(r.inputs[0], "no record has an element in the list %q, from which the last good run "+
				"filled %s; if it was renamed, name it in --child", child.Field, child.Table)
		case absent && r.guardsShape() && r.inputs[0].source.Traits().Repeats:
			r.lists.absent = append(r.lists.absent, child)
		case !absent && r.shape != nil && !hasList(r.shape, child) && hasList(r.remembered, child):
			r.shape.Lists[child.Table] = r.remembered.Lists[child.Table] // it may be in what was not read
		}
	}
	return nil
}

// lacksList reports whether the sources have records, and surely no element for a child table.
func (r *run) lacksList(ctx context.Context, child job.Child) (bool, error) {
	for _, in := range r.inputs {
		if hasList(r.shape, child) || in.complete || !r.seeksLists(in) || !r.spec.Function.Pure() {
			return false, nil
		}
		if in.checked {
			continue
		}
		if err := r.prepare(ctx, in); err != nil {
			return false, err
		}
		if err := in.closeReader(); err != nil {
			return false, err
		}
	}
	return r.shape != nil && !hasList(r.shape, child), nil
}

// askKeepingLists is ask for a plan. It refuses one that would delete child rows for want of a list that is nowhere
// in the sources, which needs no earlier run to be suspect.
func (r *run) askKeepingLists(ctx context.Context, q job.Question) (job.Answer, error) {
	q.Exact = q.Exact || len(r.lists.absent) > 0
	answer, err := r.ask(ctx, q)
	for _, child := range r.lists.absent {
		if slices.Contains(answer.Emptied, child.Table) {
			return answer, fmt.Errorf("%s: no record has an element in the list %q, so the rows that they have in %s "+
				"would be deleted; if it has another name, put that in --child\n"+
				"If the change is meant, run again with --accept-changes", child, child.Field, child.Table)
		}
	}
	return answer, err
}
