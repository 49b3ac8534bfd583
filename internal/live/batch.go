package live

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/phrase"
	"github.com/towline/towline/internal/row"
)

// batch is one table's oldest updates, on their way into one transaction.
type batch struct {
	queue   *queue
	load    load
	last    int64     // the number of its last update
	rows    []row.Row // each with its update's number as its Line
	texts   [][]byte  // each row's update, as it came
	rejects []job.Reject
	written int64
	stale   int64
	// staleLines holds the numbers of the stale updates, if a caller waits to hear of them.
	staleLines []int64
}

// tableError is a failure that one table may have to itself.
type tableError struct {
	error
	queue *queue
}

// write commits a batch of each of the first tables in one transaction, and returns how many fitted.
// Each table's steps may take at most limit.
func (w *Writer) write(ctx context.Context, queues []*queue, limit time.Duration) (n int, err error) {
	if slices.ContainsFunc(queues, func(q *queue) bool { return q.definition == 0 }) {
		if _, err := w.checkDefinitions(ctx, queues); err != nil {
			return 0, err
		}
	}
	for range maxAltered {
		if n, err = w.writeOnce(ctx, queues, limit); !errors.Is(err, errAltered) && !errors.Is(err, errUnlisted) {
			break
		}
	}
	return n, err
}

func (w *Writer) writeOnce(ctx context.Context, queues []*queue, limit time.Duration) (int, error) {
	step := func(q *queue, f func(ctx context.Context) error) error {
		bounded, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		err := f(bounded)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case bounded.Err() != nil:
			err = fmt.Errorf("it is locked or slow, and took more than %s", limit)
		}
		return &tableError{err, q}
	}

	if err := w.journal.drainInbox(); err != nil {
		return 0, err
	}
	var batches []*batch
	for total := (load{}); len(batches) < len(queues) && !total.fills(flushLimit); {
		q := queues[len(batches)]
		if err := step(q, func(ctx context.Context) error { return w.prepareLoader(ctx, q) }); err != nil {
			return 0, err
		}
		b, err := w.read(q)
		if err != nil {
			return 0, err
		}
		if err := step(q, func(ctx context.Context) error { return q.loader.Prepare(ctx, b.rows) }); err != nil {
			return 0, err
		}
		batches, total = append(batches, b), total.plus(b.load)
	}

	// Not Transact, which would retry a locked table with all the others behind it.
	tx, err := w.DB.Begin(ctx)
	if err != nil {
		return 0, err
	}
	defer func() { _ = tx.Rollback() }()
	applied := map[string]int64{}
	var rejects []job.Reject
	for _, b := range batches {
		if err := step(b.queue, func(ctx context.Context) error { return w.apply(ctx, tx, b) }); err != nil {
			return 0, err
		}
		if int64(len(b.staleLines)) < b.stale && w.awaited(b) {
			return 0, errUnlisted
		}
		rejects = append(rejects, b.rejects...)
		if w.Target.Version == "" {
			applied[b.queue.shard] = b.last
		}
	}
	if altered, err := w.checkDefinitions(ctx, queues[:len(batches)]); err != nil || altered {
		return 0, cmp.Or(err, errAltered)
	}
	if err := w.ledger.Seal(ctx, tx, applied, rejects); err != nil {
		return 0, fmt.Errorf("write to the ledger: %w", err)
	}
	for _, b := range batches {
		b.keepFirstVerdicts()
		b.queue.inDoubtUpTo = max(b.queue.inDoubtUpTo, b.last)
		b.queue.inDoubtRejects, b.queue.inDoubtStale = b.rejects, b.staleLines
	}
	if err := tx.Commit(); err != nil {
		return 0, fmt.Errorf("commit: %w", err)
	}
	if err := w.journal.trim(batches); err != nil {
		return 0, err
	}
	w.committed(batches)
	return len(batches), nil
}

// read returns a table's next batch. An update that no longer fits the table is a reject.
func (w *Writer) read(q *queue) (*batch, error) {
	chunks, err := w.journal.oldest(q.shard)
	b := &batch{queue: q}
	for _, c := range chunks {
		b.load, b.last = b.load.plus(c.load()), c.last
	}
	b.rows, b.texts = make([]row.Row, 0, b.load.updates), make([][]byte, 0, b.load.updates)
	cells := make(row.Cells, 0, b.load.bytes/2)
	for _, c := range chunks {
		number := c.first()
		for line := range bytes.Lines(c.lines) {
			line = line[:len(line)-1]
			err := q.schema.read(line, func(update *row.Row) error {
				from := len(cells)
				cells = append(cells, update.Cells...)
				b.rows = append(b.rows, row.Row{Line: number, Shard: q.shard, Cells: slices.Clip(cells[from:])})
				b.texts = append(b.texts, line)
				return nil
			})
			if err != nil && q.schema != q.model && q.model.read(line, func(*row.Row) error { return nil }) == nil {
				err = fmt.Errorf("%w, though its model %s has: alter it likewise", err, w.Target.Like)
				return nil, &tableError{err, q}
			}
			if err != nil {
				b.rejects = append(b.rejects, job.Reject{Line: number, Text: line, Reason: err.Error()})
			}
			number++
		}
	}
	return b, err
}

// apply writes a batch. Versions make it harmless to write an update twice. Without them, the
// ledger says which were committed before a crash, or by a COMMIT whose answer was lost.
func (w *Writer) apply(ctx context.Context, tx *db.Tx, b *batch) error {
	q, rows := b.queue, b.rows
	if q.inDoubtUpTo > 0 && w.Target.Version == "" {
		applied, err := w.ledger.Applied(ctx, tx, q.shard)
		if err != nil {
			return err
		}
		if applied <= q.inDoubtUpTo { // a later one is that of a journal which this one was copied from
			done := func(r job.Reject) bool { return r.Line <= applied }
			earlier := slices.DeleteFunc(slices.Clone(q.inDoubtRejects), func(r job.Reject) bool { return !done(r) })
			b.rejects = append(earlier, slices.DeleteFunc(b.rejects, done)...)
			for len(rows) > 0 && rows[0].Line <= applied {
				rows = rows[1:]
			}
		}
	}
	out, err := w.merge(ctx, tx, b, rows)
	for i, r := range out.Rejects {
		at, _ := slices.BinarySearchFunc(b.rows, r.Line, func(r row.Row, line int64) int {
			return cmp.Compare(r.Line, line)
		})
		out.Rejects[i].Text = b.texts[at]
	}
	b.rejects, b.written = append(b.rejects, out.Rejects...), out.Written
	if w.Target.Version != "" {
		b.stale, b.staleLines = out.Unchanged, out.UnchangedLines
	} else {
		b.written += out.Unchanged
	}
	return err
}

// committed counts batches, frees their room and answers those who wait for them.
func (w *Writer) committed(batches []*batch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.counts.Transactions++
	for _, b := range batches {
		q, rejected := b.queue, int64(len(b.rejects))
		q.inDoubtRejects, q.inDoubtStale = nil, nil
		if q.inDoubtUpTo <= b.last {
			q.inDoubtUpTo = 0
		}
		q.waiting, q.used = q.waiting.minus(b.load), time.Now()
		w.release(q, b.load.bytes)
		w.counts.Written += b.written
		w.counts.Stale += b.stale
		w.counts.Rejected += rejected
		w.counts.Merged += b.load.updates - b.written - b.stale - rejected
		if rejected > 0 {
			w.Log.Warn().Str("table", w.tableName(q)).Int64("rejected", rejected).Int64("updates", b.load.updates).
				Str("detail", b.rejects[0].Reason).Str("command", "streamer rejects "+phrase.ShellWord(w.Source())).
				Msg("updates were rejected")
		}
		slices.SortFunc(b.rejects, func(a, b job.Reject) int { return int(a.Line - b.Line) })
		n := 0
		for rejects := b.rejects; n < len(q.waiters) && q.waiters[n].last <= b.last; n++ {
			q.waiters[n].countStale(b.staleLines)
			rejects = q.waiters[n].settle(rejects)
		}
		q.waiters = slices.Delete(q.waiters, 0, n)
	}
}

// settle tells a part's request of its commit. It takes rejects in order, and returns the later ones.
func (p *part) settle(rejects []job.Reject) []job.Reject {
	r := p.request
	for ; len(rejects) > 0 && rejects[0].Line <= p.last; rejects = rejects[1:] {
		if at := rejects[0].Line - p.first(); at >= 0 {
			r.Rejected = appendRefusal(r.Rejected, refusal{Line: p.lineNumbers[at], Reason: rejects[0].Reason})
		}
	}
	if r.open--; r.open == 0 {
		close(r.committed)
	}
	return rejects
}
