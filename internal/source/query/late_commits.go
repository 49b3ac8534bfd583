package query

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
	"github.com/towline/towline/internal/source"
)

// A transaction may commit after a copy has read past its keys. So an append by --by looks at its last
// keys again whenever it goes on. A row among them is late if the target's unique key lacks it, and the
// ledger does not list it as read: one that was filtered, rejected or since deleted must not come twice.

const (
	// recentRows is how many of the last rows are sure to be looked at again.
	recentRows = 10_000
	// maxRecentKeys bounds the keys that are looked at, if a great many have turned up among them.
	maxRecentKeys = 100_000
	hashSize      = 8
)

// recent is the range of keys whose rows are listed as read, in an older and a newer half. Their hashes
// are the watermark's Kept.
type recent struct {
	Floor  key `json:"floor,omitempty"`  // the range starts after it
	Middle key `json:"middle,omitempty"` // and the newer half after this
	Older  int `json:"older,omitempty"`  // the hashes in the older half
}

// findsLate reports whether a plan's job looks for rows that committed late.
func (q *query) findsLate(p *plan) bool {
	return q.writes.target.Mode == job.Append && len(q.spec.By) > 0 && q.each == nil && p.paged && !p.readsTarget
}

// markRead lists a row as read, given its values. Unless it is late, it is the last so far.
func (r *reader) markRead(values []record.Value, late bool) {
	k := r.pick(values, r.keyFields)
	r.read = binary.BigEndian.AppendUint64(r.read, xxhash.Sum64(k))
	if at := r.at.Recent; !late && len(r.read)/hashSize-at.Older >= recentRows {
		r.read = r.read[at.Older*hashSize:] // earlier watermarks share the bytes, which never change
		*at = recent{Floor: at.Middle, Middle: slices.Clone(k), Older: len(r.read) / hashSize}
	}
}

// findLate gives a reader the keys of the rows that have turned up below its watermark.
func (q *query) findLate(ctx context.Context, s *session, r *reader, from job.Watermark) error {
	p := r.plan
	if !q.findsLate(p) {
		r.at.Recent = nil
		return nil
	}
	for _, f := range p.key {
		r.keyFields = append(r.keyFields, p.position(f.Name))
	}
	listed := r.at.Recent != nil && len(from.Kept) >= r.at.Recent.Older*hashSize // a ledger of format 1 has no list
	if listed {
		r.read = slices.Clip(from.Kept)
	} else {
		r.at.Recent = &recent{}
	}
	if r.at.After == nil {
		return nil
	}
	keys, err := r.recentKeys(ctx, s, q, listed)
	if err != nil || len(keys) == 0 {
		return err
	}
	fates, err := q.writes.fatesOf(ctx, p, keys)
	if err != nil {
		return err
	}
	for i, k := range keys {
		// A stopped run with no list may have filtered or rejected any of them a moment ago.
		if fates == nil && listed || fates != nil && fates[i] == job.New && (listed || from.Done) {
			r.late = append(r.late, k)
		} else {
			r.read = binary.BigEndian.AppendUint64(r.read, xxhash.Sum64(k))
		}
	}
	if len(r.late) > 0 {
		p.hints = append(p.hints, fmt.Sprintf("rows that committed after their keys were passed: %d", len(r.late)))
	}
	if fates == nil {
		p.hints = append(p.hints, fmt.Sprintf("the table has no unique key that --by fills, so a row that "+
			"commits late is found only among the last %d that the ledger lists as read", recentRows))
	}
	return nil
}

// recentKeys returns, in order, the keys of the recent range that are not listed as read.
func (r *reader) recentKeys(ctx context.Context, s *session, q *query, listed bool) (keys []key, err error) {
	p, at, limit := r.plan, r.at.Recent, int64(maxRecentKeys)
	if !listed {
		limit = recentRows + 1
	}
	ask, err := p.between(p.key, q.args, at.Floor, r.at.After)
	if err != nil {
		return nil, err
	}
	ask.add(p.descending()+" LIMIT ?", limit)
	read := make(map[uint64]bool, len(r.read)/hashSize)
	for hash := range slices.Chunk(r.read, hashSize) {
		read[binary.BigEndian.Uint64(hash)] = true
	}
	err = s.each(ctx, ask, p.key, func(k []byte) error {
		if limit--; limit == 0 {
			at.Floor = slices.Clone(k)
		} else if !read[xxhash.Sum64(k)] {
			keys = append(keys, slices.Clone(k))
		}
		return nil
	})
	if !listed {
		at.Middle = at.Floor
	} else if limit == 0 {
		p.hints = append(p.hints, fmt.Sprintf("so many rows have turned up below the last key that only those among "+
			"the highest %d keys are copied", maxRecentKeys))
	}
	slices.Reverse(keys)
	return keys, err
}

// fatesOf asks the target which of the keys it has. It returns nil if they fill none of its unique keys.
func (w *jobTarget) fatesOf(ctx context.Context, p *plan, keys []key) ([]job.Fate, error) {
	if !w.Table.Exists || w.target.Sharded() || !w.function.Pure() { // a program may answer with other keys
		return nil, nil
	}
	parts := make([]int, len(w.Table.Columns)) // of the key, for each column
	for at, c := range w.Table.Columns {
		filler := w.fieldFor(p, at)
		parts[at] = slices.IndexFunc(p.key, func(f field) bool {
			computed := pairFor(w.function.Set, c.Name) >= 0 || pairFor(w.function.Set, f.Name) >= 0
			return p.position(f.Name) == filler && !computed
		})
	}
	var fates []job.Fate
	for some := range slices.Chunk(keys, maxListKeys) {
		var list row.List
		for _, k := range some {
			values, _, err := source.ReadRow(nil, k)
			if err != nil {
				return nil, err
			}
			list = list.Append(w.cellsOf(values, parts))
		}
		answer, err := w.Ask(ctx, job.Question{Kind: job.AskPresent, Table: w.Table, Data: list})
		if err != nil || len(answer.Fates) != len(some) {
			return nil, err
		}
		fates = append(fates, answer.Fates...)
	}
	return fates, nil
}

// cellsOf returns a row of the target that holds only a key's values and the scope. A value that its
// column cannot hold is NULL, which equals none.
func (w *jobTarget) cellsOf(values []record.Value, parts []int) (cells row.Cells) {
	for at, c := range w.Table.Columns {
		var v record.Value
		if scope := pairFor(w.target.Scope, c.Name); scope >= 0 {
			v = record.Value{Kind: record.Text, Data: []byte(w.target.Scope[scope].Value)}
		} else if parts[at] >= 0 {
			v = values[parts[at]]
		}
		var cell row.Cell
		if v.Kind != record.Absent {
			data, null, err := c.Type.Cell(nil, v, record.Spelling{Decimal: ".", HasNull: true})
			if cell = (row.Cell{State: row.Present, Data: data}); null || err != nil {
				cell = row.Cell{State: row.Null}
			}
		}
		cells = cells.Append(cell)
	}
	return cells
}

// fetchLate reads the rows of a part's late keys.
func (f *fetcher) fetchLate(ctx context.Context, p *part) error {
	for some := range slices.Chunk(p.late, maxListKeys) {
		q, err := f.plan.among(p.args, f.plan.key, some)
		if err != nil {
			return err
		}
		q.add(f.plan.ascending())
		err = retry(ctx, func() error {
			f.queue.dropUnreleased(p)
			return f.session.each(ctx, q, f.plan.fields, func(row []byte) error { return f.queue.add(p, row) })
		})
		if err == nil {
			err = f.queue.release(p, nil, 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
