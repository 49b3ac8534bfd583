package live

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/towline/towline/internal/job"
)

const (
	// sharedTimeout is how long one table may hold up those that share its transaction.
	sharedTimeout = time.Second
	// aloneTimeout bounds each step of a table that is flushed by itself.
	aloneTimeout = time.Minute
	// maxLanes bounds the tables that are flushed by themselves at once, and so the connections.
	maxLanes = 8
	// pingWithin is how long a database may take to show that a failure was only one table's.
	pingWithin = 3 * time.Second
	// retryAfterFailure keeps a full buffer from hammering a database that is down.
	retryAfterFailure = 500 * time.Millisecond
	// expireEvery is the time between removals of old rejects, which are dated by the day.
	expireEvery = 24 * time.Hour
	// drainWithin bounds the last flush, within the 10 s that container engines allow.
	drainWithin = 5 * time.Second
)

// flushUntil flushes at each interval and size limit, and a last time once no more can arrive.
func (w *Writer) flushUntil(ctx context.Context, journaled <-chan struct{}) {
	defer w.background.Wait()
	tidying, stop := context.WithCancel(ctx)
	defer stop()
	var err error
	for {
		last := false
		select {
		case <-journaled:
			last = true
		default:
		}
		if err != nil {
			err = w.ping(ctx) // cheaper than reading batches for a database that is still down
		}
		if err == nil {
			err = w.flush(ctx)
		}
		for last && err == nil && len(w.due()) > 0 {
			err = w.flush(ctx)
		}
		if last {
			return
		}
		w.noteFlushError(err)
		if err == nil {
			w.expireRejects(tidying)
		}
		pause, full := w.Flush, w.full
		if err != nil {
			pause, full = retryAfterFailure, nil
		}
		select {
		case <-time.After(pause):
		case <-full:
		case <-journaled:
		}
	}
}

// flush writes a batch of each table that has updates waiting. The tables share transactions, and
// one that fails or is slow is set aside. An error is the whole database's, or the journal's.
func (w *Writer) flush(ctx context.Context) error {
	if err := w.retryJournal(); err != nil {
		return err
	}
	if w.ledger == nil {
		if err := w.connect(ctx); err != nil {
			return err
		}
	}
	defer w.flushAside(ctx)
	due := w.due()
	// The table may have gained a column for which updates are being refused.
	if len(due) == 0 && time.Since(w.definitionChecked) >= checkDefinitionEvery {
		if _, err := w.checkDefinitions(ctx, nil); err != nil {
			return err
		}
		w.definitionChecked = time.Now()
	}
	for len(due) > 0 {
		if err := w.waitForReplicas(ctx); err != nil {
			return err
		}
		n, err := w.write(ctx, due, sharedTimeout)
		blamed, ok := errors.AsType[*tableError](err)
		switch {
		case err == nil:
			due, w.definitionChecked = due[n:], time.Now()
		case !ok:
			return err
		default:
			if err := w.ping(ctx); err != nil {
				return err
			}
			w.setAside(blamed.queue, true, blamed)
			due = slices.DeleteFunc(due, func(q *queue) bool { return q == blamed.queue })
		}
	}
	w.due() // what came meanwhile, or did not fit, may fill another
	return nil
}

// expireRejects has old rejects removed now and then, and does not wait for that.
func (w *Writer) expireRejects(ctx context.Context) {
	if time.Since(w.rejectsExpired) < expireEvery {
		return
	}
	w.rejectsExpired = time.Now()
	w.background.Go(func() {
		if err := w.ledger.Expire(ctx); err != nil && ctx.Err() == nil {
			w.Log.Warn().Err(err).Msg("old rejects stay for now")
		}
	})
}

// due returns the tables that wait for the shared flush, in the order in which every writer locks
// them. It forgets idle ones, and requests another flush only if a size limit is still reached.
func (w *Writer) due() (due []*queue) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.shared = load{}
	full := false
	for shard, q := range w.queues {
		if q.waiting.updates > 0 && !q.aside {
			due, w.shared = append(due, q), w.shared.plus(q.waiting)
			full = full || q.waiting.fills(batchLimit)
		} else if q.journalBytes == 0 && !q.busy && time.Since(q.used) > forgetAfter {
			delete(w.queues, shard)
		}
	}
	select {
	case <-w.full:
	default:
	}
	if full || w.shared.fills(flushLimit) {
		w.requestFlush()
	}
	slices.SortFunc(due, func(a, b *queue) int { return cmp.Compare(a.shard, b.shard) })
	return due
}

func (w *Writer) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pingWithin)
	defer cancel()
	return w.DB.PingContext(ctx)
}

func (w *Writer) waitForReplicas(ctx context.Context) error {
	if w.Pace == nil {
		return nil
	}
	defer w.setStall(job.OnReplica, nil)
	began := time.Now()
	return w.Pace(ctx, func(reason string) {
		if time.Since(began) > w.Flush/4 { // a shorter wait is part of keeping in step
			w.setStall(job.OnReplica, errors.New(reason))
		}
	})
}

// flushAside starts a flush of each table that was set aside, and does not wait for it.
func (w *Writer) flushAside(ctx context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, q := range w.queues {
		if q.aside && !q.busy && q.waiting.updates > 0 {
			q.busy = true
			w.background.Go(func() { w.flushAlone(ctx, q) })
		}
	}
}

// flushAlone writes one table's batches while they are full. A quick one brings the table back.
func (w *Writer) flushAlone(ctx context.Context, q *queue) {
	w.lanes <- struct{}{}
	defer func() { <-w.lanes }()
	for {
		err := w.waitForReplicas(ctx)
		began := time.Now()
		if err == nil {
			_, err = w.write(ctx, []*queue{q}, aloneTimeout)
		}
		if !w.setAside(q, err != nil || time.Since(began) > sharedTimeout, err) {
			return
		}
	}
}

// setAside says how a table is flushed from now on, and why its last flush failed. It reports
// whether the table's lane should go on at once; if not, the lane has ended.
func (w *Writer) setAside(q *queue, aside bool, err error) (more bool) {
	trouble := ""
	if err != nil {
		trouble, q.loader, q.definition = err.Error(), nil, 0 // the table may be mended before the next try
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch name := w.tableName(q); {
	case trouble == q.lastError || w.closing:
	case err != nil:
		w.Log.Warn().Str("table", name).Str("detail", trouble).Msg("updates wait in the journal")
	default:
		w.Log.Info().Str("table", name).Msg("the table is being written again")
	}
	q.aside, q.lastError = aside, trouble
	q.busy = aside && err == nil && q.waiting.fills(batchLimit)
	if !aside && q.waiting.fills(batchLimit) {
		w.requestFlush()
	}
	return q.busy
}

func (w *Writer) tableName(q *queue) string { return cmp.Or(q.shard, w.Target.Table) }
