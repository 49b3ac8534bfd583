package plan

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/extsort"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

const (
	// deleteKeys bounds the rows that one transaction deletes, and so how long others wait.
	deleteKeys = 1000
	// maxDeleteRounds is the deepest tree of rows that one run is sure to delete.
	maxDeleteRounds = 100
	// lookupKeys is how many keys one question looks up.
	lookupKeys = 10_000
)

// Missing finds the rows that a sync's table has and its source lacks. It first sees every key of
// the source. A nil Missing sees nothing.
type Missing struct {
	// Stored is how many rows the scope has, and Count how many of them the source lacks.
	Stored, Count int64
	// Unknown counts the rejected records whose keys are not known, and UnknownAt is the first one's place.
	Unknown   int64
	UnknownAt string

	keys     keySides
	missing  *extsort.Sorter
	presumed string // the place of the first reject with a presumed key
	rekeyed  bool
	scratch  row.Cells
}

// NewMissing returns a Missing that has seen no key. The caller closes it.
func NewMissing() *Missing {
	return &Missing{keys: keySides{extsort.New(listMemory)}, missing: extsort.New(listMemory)}
}

// Close removes its files.
func (m *Missing) Close() error {
	if m == nil {
		return nil
	}
	return errors.Join(m.keys.Close(), m.missing.Close())
}

// SeeRow sees the key of a row.
func (m *Missing) SeeRow(table job.Table, cells []row.Cell) error {
	if m == nil {
		return nil
	}
	m.scratch = table.AppendKey(m.scratch[:0], cells)
	return m.keys.Add(m.scratch, inSource)
}

// SeeReject sees the key of a rejected record, whose row is to stay.
func (m *Missing) SeeReject(r job.Reject) error {
	if m == nil {
		return nil
	}
	var seen job.Seen
	seen.AddReject(r)
	return m.See(seen)
}

// See sees what a batch saw.
func (m *Missing) See(seen job.Seen) error {
	if m == nil {
		return nil
	}
	if seen.Unknown != "" {
		m.Unknown, m.UnknownAt = m.Unknown+1, cmp.Or(m.UnknownAt, seen.Unknown)
	}
	m.presumed, m.rekeyed = cmp.Or(m.presumed, seen.Presumed), m.rekeyed || seen.Rekeyed
	return m.keys.addList(seen.Keys, inSource)
}

// Find reads the table's keys, and counts those that the source lacks.
func (m *Missing) Find(ctx context.Context, ask Ask, table job.Table) error {
	if m.rekeyed && m.presumed != "" {
		m.Unknown, m.UnknownAt = m.Unknown+1, cmp.Or(m.UnknownAt, m.presumed)
	}
	if table.LooksUpKey() {
		if err := m.resolve(ctx, ask, table); err != nil {
			return err
		}
	}
	seen := m.keys.Len()
	for q := (job.Question{Kind: job.AskKeys, Table: table}); len(table.Key) > 0; {
		page, err := ask(ctx, q)
		if err == nil {
			err = m.keys.addList(page.Data, inTable)
		}
		if err != nil {
			return err
		}
		if q.After = page.Next; len(q.After) == 0 {
			break
		}
	}
	if m.Stored = m.keys.Len() - seen; m.Stored == 0 {
		return nil
	}

	// A key that the table does not store in the same bytes may be another spelling of one that it does.
	rest, unstored := keySides{extsort.New(listMemory)}, extsort.New(listMemory)
	defer rest.Close()
	defer unstored.Close()
	err := m.keys.eachUnpaired(func(key, side []byte) error {
		if bytes.Equal(side, inTable) {
			return rest.Add(key, inTable)
		}
		return unstored.Add(nil, key)
	})
	if err != nil || rest.Len() == 0 {
		return err
	}
	err = eachPage(unstored, lookupKeys, func(keys row.List) error {
		found, err := ask(ctx, job.Question{Kind: job.AskStored, Table: table, Data: keys})
		return cmp.Or(err, rest.addList(found.Data, inSource))
	})
	if err == nil {
		err = rest.eachUnpaired(func(key, side []byte) error {
			if bytes.Equal(side, inSource) {
				return nil
			}
			return m.missing.Add(nil, key)
		})
	}
	m.Count = m.missing.Len()
	return err
}

// First returns the first few of the missing keys.
func (m *Missing) First() (keys []row.Cells, err error) {
	err = eachPage(m.missing, job.MaxExamples, func(page row.List) error {
		keys, _ = page.Elements() // eachPage made it
		return errEnough
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return keys, err
}

// Delete hands the missing keys to remove. It tries those that the database keeps again while that
// helps, since they may be kept by others that go too.
func (m *Missing) Delete(label string, remove func(row.List) (job.Deletion, error)) error {
	for round := 1; m.missing.Len() > 0; round++ {
		tried, reason := m.missing, ""
		m.missing = extsort.New(listMemory)
		err := eachPage(tried, deleteKeys, func(keys row.List) error {
			d, err := remove(keys)
			for _, key := range d.Refused {
				err = cmp.Or(err, m.missing.Add(nil, key))
			}
			reason = cmp.Or(d.Reason, reason)
			return err
		})
		if err := errors.Join(err, tried.Close()); err != nil {
			return err
		}
		if kept := m.missing.Len(); kept == tried.Len() || kept > 0 && round == maxDeleteRounds {
			return fmt.Errorf("the database refuses to delete %d of the rows of %s that the source no longer has, "+
				"such as %s; remove what keeps them and run the same command again, or use --mode upsert",
				kept, label, reason)
		}
	}
	return nil
}

// eachPage calls f with up to size of a sorter's values at a time.
func eachPage(values *extsort.Sorter, size int, f func(row.List) error) error {
	var page row.List
	n := 0
	err := values.Each(func(_, value []byte) (err error) {
		page = page.Append(value)
		if n++; n%size == 0 {
			page, err = nil, f(page)
		}
		return err
	})
	if err != nil || page == nil {
		return err
	}
	return f(page)
}

// keySides holds keys by their bytes, each with the side that has it.
type keySides struct{ *extsort.Sorter }

var inSource, inTable = []byte{'s'}, []byte{'t'}

func (s keySides) addList(list row.List, side []byte) error {
	keys, err := list.Elements()
	for i := 0; i < len(keys) && err == nil; i++ {
		err = s.Add(keys[i], side)
	}
	return err
}

// eachUnpaired calls f once on each key that only one side has.
func (s keySides) eachUnpaired(f func(key, side []byte) error) error {
	var last, only []byte // only is empty once both sides have had the last key
	flush := func() error {
		if len(only) == 0 {
			return nil
		}
		return f(last, only)
	}
	err := s.Each(func(key, side []byte) error {
		if last != nil && bytes.Equal(key, last) {
			if !slices.Equal(side, only) {
				only = only[:0]
			}
			return nil
		}
		err := flush()
		last, only = append(last[:0], key...), append(only[:0], side...)
		return err
	})
	if err != nil {
		return err
	}
	return flush()
}
