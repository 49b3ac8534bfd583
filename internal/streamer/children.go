package streamer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/function"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/transform"
)

// minListRecords is how many records must lack a list before that is a departure from the source's shape. A few may
// well have no children.
const minListRecords = 10

// checkLists checks that the elements of a source's lists fit the child tables, and are like those of the last good
// run. It returns what they show. If the first records leave a doubt it reads on, since a list or an optional field
// may first come far down.
func (r *run) checkLists(ctx context.Context, in *input, table job.Table) ([]*listOutline, error) {
	if len(table.Children) == 0 || !r.spec.Function.Pure() {
		return nil, nil
	}
	t, err := transform.New(r.spec.Function, r.spec.Target, table)
	if err != nil {
		return nil, err
	}
	t.SetSource(in.name, in.layout)
	lists := r.newListOutlines(table)
	var lacking []job.Child
	var fault error
	see := func(records []record.Record) error {
		// What stops the function here stops a worker too, which can also have a spelling settled.
		_ = t.Apply(ctx, nil, in.name, records, func(_ *record.Record, a function.Answer) error {
			if len(a.Rows) == 0 {
				return nil
			}
			return t.Mapper.SeeLists(&a.Rows[0], func(child int, element *record.Record) {
				r.outlineRecord(lists[child].outline, element)
			})
		})
		lacking, fault = t.Mapper.CheckLists(in.namesOwnFields())
		if fault == nil || r.spec.AcceptChanges && errors.Is(fault, mapping.ErrOtherList) {
			fault = r.compareLists(in, t.Mapper, lists)
		} else if fault = fmt.Errorf("%s: %w", in.name, fault); !in.namesOwnFields() {
			return errScanned
		}
		if seeking := r.seeksLists(in) && slices.ContainsFunc(lists, r.isUnmet); fault == nil && !seeking {
			return errScanned
		}
		return nil
	}
	records, _, err := in.parseSample()
	if err == nil && see(records) == nil {
		lists = r.newListOutlines(table) // the scan meets the first records again
		err = r.scanAndReopen(ctx, in, see)
	}
	if err = cmp.Or(err, fault); err != nil {
		return nil, err
	}
	for _, child := range lacking {
		r.notes.caution(fmt.Sprintf("%s: the first records have no field %q for %s", in.name, child.Field, child.Table))
	}
	return lists, nil
}

// otherTablesRecipe is the part of a recipe that --lookup and --child decide. --create-missing is left out, so that
// it can be added to try the rejects again.
func otherTablesRecipe(target job.Target) (parts []string) {
	addLookups := func(lookups []job.Lookup) {
		for _, l := range lookups {
			parts = append(parts, l.String())
		}
	}
	addLookups(target.Lookups)
	for _, c := range target.Children {
		parts = append(parts, c.String(), encode(c.Map), fmt.Sprintf("%q", c.Set))
		addLookups(c.Lookups)
	}
	return parts
}

// scanAndReopen scans an open source, and leaves it open.
func (r *run) scanAndReopen(ctx context.Context, in *input, visit func([]record.Record) error) error {
	if err := in.keep(ctx); err != nil {
		return err
	}
	if err := r.scan(ctx, in, in.layout.Spellings, visit); err != nil {
		return err
	}
	return in.open(ctx)
}
