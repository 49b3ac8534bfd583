package writer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/ledger"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/row"
)

func (m *member) openSession(ctx context.Context) {
	session := m.pool.ledger.Session(m.setup.Run, m.setup.Table, func(err error) {
		m.post(ctx, func() { m.setStall(job.OnTarget, err) })
	})
	session.Advance(m.queue.position)
	m.queue.sessions = append(m.queue.sessions, session)
}

// startBatches starts batches strictly in order. A later one that took the last slot would wait
// there for ever for an earlier one.
func (m *member) startBatches(ctx context.Context) {
	q := &m.queue
	for len(q.waiting) > 0 && len(q.writing) < m.pool.size && m.failure == nil {
		b := q.waiting[0]
		if m.tickets.OpenBefore(b.Ticket) {
			return
		}
		results, rows, complete := q.gather(b)
		width := len(m.setup.Table.Columns)
		if !complete || rows > 0 && width == 0 { // the setup with the table is still on its way
			return
		}
		q.waiting = q.waiting[1:]
		batchCtx, cancel := context.WithCancel(ctx)
		q.writing[b] = cancel
		session := q.sessions[len(q.sessions)-1]
		m.background(ctx, func() func() {
			defer cancel()
			start := time.Now()
			position, err := m.write(batchCtx, session, b, results, width)
			took, abandoned := time.Since(start), batchCtx.Err() != nil
			return func() { m.written(b, position, took, err, abandoned) }
		})
	}
}

// write runs in the background, and so touches none of its state.
func (m *member) write(ctx context.Context, session *ledger.Session, b *protocol.Batch, results []result, width int) (
	job.Position, error,
) {
	if err := m.awaitPace(ctx); err != nil {
		return job.Position{}, err
	}
	m.pool.busy.Add(1)
	defer m.pool.busy.Add(-1)

	buffer, release := row.Borrow()
	defer release()
	rows := 0
	for _, r := range results {
		rows += r.Rows
	}
	batch := job.Batch{
		Number: b.Number, Watermarks: b.Watermarks, Planned: b.Planned, Distinct: b.Distinct,
		Rows: slices.Grow(*buffer, rows),
	}
	defer func() { *buffer = batch.Rows }()
	if b.Planned == 0 {
		batch.FillTexts = func(ctx context.Context, rejects []job.Reject) error {
			return m.fetchTexts(ctx, b.Number, rejects)
		}
	}
	for _, r := range results {
		if err := r.addTo(&batch, width); err != nil {
			return job.Position{}, fmt.Errorf("a worker's result for %s: %w", r.Source, err)
		}
	}
	position, err := session.Write(ctx, batch)
	if err == nil {
		m.pool.batches.Add(1)
		m.pool.rows.Add(int64(len(batch.Rows)))
	}
	return position, err
}

func (m *member) awaitPace(ctx context.Context) error {
	if m.pool.pace == nil {
		return nil
	}
	defer m.post(ctx, func() { m.setStall(job.OnReplica, nil) })
	return m.pool.pace(ctx, func(reason string) {
		m.post(ctx, func() { m.setStall(job.OnReplica, errors.New(reason)) })
	})
}

func (m *member) written(b *protocol.Batch, position job.Position, took time.Duration, err error, abandoned bool) {
	delete(m.queue.writing, b)
	switch {
	case err == nil:
		m.tickets.Worked(took)
		m.queue.advance(position)
		m.queue.forget(b.Last)
		m.unreachable = nil
		m.setStall(job.OnTarget, nil)
	case abandoned:
		return
	case m.failure == nil:
		m.failure = protocol.FailureOf(err)
	}
	m.ask(true)
}
