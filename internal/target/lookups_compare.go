package target

import (
	"bytes"
	"context"
	"slices"
	"strconv"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// sentComparison tells what writing rows as they are sent would do.
type sentComparison struct {
	*resolver
	stored  *resolved
	answer  job.Answer        // for the stored rows
	changes map[int]string    // how the lists of some of those differ
	emptied []string          // see job.Answer
	planned map[*value][]byte // the identity of each value that would be created
}

// compareWithOthers is compareRows for rows as they are sent.
func (in *Inspector) compareWithOthers(ctx context.Context, tx *db.Tx, q job.Question, sent input) (
	a job.Answer, err error,
) {
	s := tx.Statement()
	defer s.Release()
	c := &sentComparison{
		resolver: &resolver{otherTables: in.others, s: s, input: sent, results: new(newResults(len(sent.rows)))},
		changes:  map[int]string{}, planned: map[*value][]byte{},
	}
	if c.stored, err = c.resolve(ctx, make([]bool, len(sent.rows)), c.pretend); err != nil {
		return a, err
	}
	c.hidePretended(in.keyed)
	if len(c.stored.rows) > 0 {
		c.answer, err = in.compareRows(ctx, tx, q, c.stored.input)
	}
	if err == nil && in.keyed {
		err = in.compareChildren(ctx, c, q.Exact)
	}
	if err != nil {
		return a, err
	}
	a.Fates = slices.Repeat([]job.Fate{job.Rejected}, len(sent.rows))
	for i, from := range c.stored.from {
		a.Fates[from] = c.answer.Fates[i]
		for _, u := range c.parts[from].uses {
			if u.missing && c.planned[u.value] != nil && (a.Fates[from] == job.New || a.Fates[from] == job.Changed) {
				a.Data, c.planned[u.value] = row.List(a.Data).Append(c.planned[u.value]), nil
			}
		}
	}
	a.Emptied = c.emptied
	a.Examples, err = c.examples(ctx, a.Fates)
	return a, err
}

// aboveAnyID starts the ids of values that are not created yet.
const aboveAnyID = 9_000_000_000_000_000_000

// pretend gives values that would be created an id that no row has, and equal values the same.
func (c *sentComparison) pretend(ctx context.Context, set *valueSet, values []*value) error {
	if len(values) == 0 {
		return nil
	}
	rows := make([]row.Row, len(values))
	for i, v := range values {
		rows[i].Cells = set.rowOf(v)
	}
	identities, err := set.set.identities(ctx, c.s.Tx, rows)
	ids := map[string][]byte{}
	for i, identity := range identities {
		switch {
		case ids[identity] != nil:
		case len(set.Columns) == 1: // the value is its own key
			ids[identity] = values[i].key.At(0).Data
		default:
			ids[identity] = strconv.AppendInt(nil, aboveAnyID+int64(i), 10)
		}
		values[i].id, c.planned[values[i]] = ids[identity], append([]byte{byte(slices.Index(c.sets, set))}, identity...)
	}
	return err
}

// hidePretended keeps pretended ids from reaching the database: a row that would be searched for by one is compared
// with a table that has no rows.
func (c *sentComparison) hidePretended(keyed bool) {
	empty := slices.Clone(c.stored.tables)
	withoutRows(empty)
	for i, t := range c.stored.tables {
		for _, u := range c.parts[c.stored.from[i]].uses {
			at := u.lookup.At
			if u.missing && t != nil && c.sent.LookupAt(at) == u.lookup && (t.InKey(at) || !keyed && t.Contested[at]) {
				c.stored.tables[i] = empty[i]
			}
		}
	}
}

// examples returns the first rows of each fate, in the form in which rows are sent.
func (c *sentComparison) examples(ctx context.Context, fates []job.Fate) (examples []job.Example, err error) {
	known := map[int]job.Example{}
	for _, e := range c.answer.Examples {
		known[c.stored.from[e.Row]] = e
	}
	var shown [job.Deleted]int
	for from, fate := range fates {
		if shown[fate]++; !isExample(fate, shown[fate]) {
			continue
		}
		e, isKnown := known[from]
		i, isStored := slices.BinarySearch(c.stored.from, from)
		switch {
		case !isStored:
			e.Reason = c.reasons[c.recordStart(from)]
		case fate == job.Changed:
			e.Reason = c.changes[i]
		}
		if !isKnown && e.Reason != "" && isStored { // only its lists differ
			e.Stored = c.stored.rows[i].Cells
		}
		for _, cells := range []*row.Cells{&e.Stored, &e.Cells} {
			if *cells, err = c.asSent(ctx, i, *cells); err != nil {
				return nil, err
			}
		}
		e.Row = from
		examples = append(examples, e)
	}
	return examples, nil
}

// asSent returns a state of a stored row with values in place of ids, and with its record's lists.
func (c *sentComparison) asSent(ctx context.Context, i int, state row.Cells) (_ row.Cells, err error) {
	if state == nil {
		return nil, nil
	}
	sent, stored := c.rows[c.stored.from[i]].Cells.Split(nil), c.stored.rows[i].Cells.Split(nil)
	cells := append(state.Split(nil), sent[len(stored):]...)
	for _, l := range c.sent.Lookups {
		switch id := cells[l.At]; {
		case id.State != row.Present || err != nil:
		case bytes.Equal(id.Data, stored[l.At].Data):
			cells[l.At] = sent[l.At]
		default:
			t := c.sets[c.sourceOf(&l)].t
			cells[l.At] = row.Cell{}
			byID := newFinder(c.s, t, t.keyOf([]int{len(t.Columns) - 1}), []int{0})
			err = byID.match(ctx, []row.Cells{row.Cells{}.Append(id)}, func(found []row.Cell) {
				cells[l.At] = c.arena.Add(found[:1]).At(0)
			})
		}
	}
	return c.arena.Add(cells), err
}
