package plan

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/towline/towline/internal/extsort"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// A plan's rows hold looked-up values as the source has them, and are sorted as the lookup table compares those.
// So its order does not depend on what that table holds, and a run that has created values resumes in the same one.

// mayLackValues reports whether a lookup can reject records.
func (p *Plan) mayLackValues() bool {
	mayLack := func(l job.LookedUp) bool { return !l.In.Create }
	return slices.ContainsFunc(p.Table.AllLookups(), mayLack)
}

// noteCreated keeps the identities of the values that an exact plan's chunk would create.
func (p *Plan) noteCreated(list row.List) error {
	if !p.Exact || len(list) == 0 {
		return nil
	}
	if p.created == nil {
		p.created = extsort.New(listMemory)
	}
	identities, err := list.Elements()
	for i := 0; i < len(identities) && err == nil; i++ {
		err = p.created.Add(identities[i], nil)
	}
	return err
}

// countCreated counts each of those once.
func (p *Plan) countCreated() error {
	if p.created == nil {
		return nil
	}
	var last []byte
	return p.created.Each(func(identity, _ []byte) error {
		if !bytes.Equal(identity, last) {
			p.Counts.Created++
		}
		last = append(last[:0], identity...)
		return nil
	})
}

// resolve replaces the source's keys with those that the table would store for them. One with a value that its
// lookup lacks is no row's, and keeps none.
func (m *Missing) resolve(ctx context.Context, ask Ask, table job.Table) error {
	sent := m.keys
	m.keys = keySides{extsort.New(listMemory)}
	var page row.List
	n := 0
	flush := func() error {
		answer, err := ask(ctx, job.Question{Kind: job.AskResolved, Table: table, Data: page})
		if answer.Count > 0 {
			m.Unknown += answer.Count
			m.UnknownAt = cmp.Or(m.UnknownAt, "a value that very many rows of a lookup table have")
		}
		page, n = nil, 0
		return cmp.Or(err, m.keys.addList(answer.Data, inSource))
	}
	err := sent.Each(func(key, _ []byte) error {
		page = page.Append(key)
		if n++; n < lookupKeys {
			return nil
		}
		return flush()
	})
	if err == nil && n > 0 {
		err = flush()
	}
	return errors.Join(err, sent.Close())
}
