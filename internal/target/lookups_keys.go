package target

import (
	"bytes"
	"context"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// What an Inspector answers where a looked-up column is part of a key.

// collated is a column of a table's key.
type collated struct {
	t     *table
	index *db.Key
	at    int
}

// collation returns the column by whose collation the cells of one of the target's are equal. Values of a lookup are
// equal if its table holds them so.
func (o *otherTables) collation(ctx context.Context, s *db.Statement, own collated) (collated, error) {
	if o == nil || o.sent.LookupAt(own.at) == nil {
		return own, nil
	}
	set, err := o.sources[o.sourceOf(o.sent.LookupAt(own.at))].open(ctx, s)
	if err != nil {
		return own, err
	}
	return collated{set.t, &set.t.Key, 0}, nil
}

// ownCells returns rows as they are sent without their lists, and without their looked-up values.
func (o *otherTables) ownCells(rows []row.Cells) []row.Cells {
	if o == nil {
		return rows
	}
	var arena row.Arena
	rows = slices.DeleteFunc(rows, func(cells row.Cells) bool { return !cells.Holds(len(o.sent.Columns)) })
	for i := range rows {
		cells := rows[i].Head(nil, o.sent.Width())
		for _, l := range o.sent.Lookups {
			cells[l.At] = row.Cell{}
		}
		rows[i] = arena.Add(cells)
	}
	return rows
}

// maxCandidates bounds the stored keys that one key of the source may stand for, where its values match several rows.
const maxCandidates = 100

// resolveKeys answers job.AskResolved.
func (o *otherTables) resolveKeys(ctx context.Context, s *db.Statement, keys []row.Cells) (a job.Answer, err error) {
	candidates := slices.Repeat([][]row.Cells{{nil}}, len(keys)) // for each key, the starts of its stored forms
	for part := range o.sent.Key {
		ids, err := o.idsOf(ctx, s, keys, part)
		if err != nil {
			return a, err
		}
		for i, starts := range candidates {
			if candidates[i] = nil; len(starts)*len(ids[i]) > maxCandidates {
				a.Count++
				continue
			}
			for _, start := range starts {
				for _, id := range ids[i] {
					longer := slices.Clip(start).Append(row.Cell{State: row.Present, Data: id})
					candidates[i] = append(candidates[i], longer)
				}
			}
		}
	}
	for _, key := range slices.Concat(candidates...) {
		a.Data = row.List(a.Data).Append(key)
	}
	return a, nil
}

// idsOf returns what one part of each key may be stored as. It stops at one more than maxCandidates.
func (o *otherTables) idsOf(ctx context.Context, s *db.Statement, keys []row.Cells, part int) ([][][]byte, error) {
	ids, l := make([][][]byte, len(keys)), o.sent.LookupAt(o.sent.Key[part])
	if l == nil {
		for i, key := range keys {
			ids[i] = [][]byte{key.At(part).Data}
		}
		return ids, nil
	}
	set, err := o.sources[o.sourceOf(l)].open(ctx, s)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		set.add(key.At(part))
	}
	err = set.find(ctx, set.all, "")
	last := len(set.t.Columns) - 1
	for i := 0; i < len(keys) && err == nil; i++ {
		if v := set.add(keys[i].At(part)); v.id != nil {
			ids[i] = [][]byte{v.id}
		} else if v.several {
			err = newFinder(s, set.t, &set.t.Key, []int{last}).match(ctx, []row.Cells{v.key}, func(found []row.Cell) {
				if len(ids[i]) <= maxCandidates && found[last].State == row.Present {
					ids[i] = append(ids[i], bytes.Clone(found[last].Data))
				}
			})
		}
	}
	return ids, err
}
