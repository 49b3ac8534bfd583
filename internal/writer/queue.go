package writer

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/ledger"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/row"
)

// result is an item's result with its encoded rows.
type result struct {
	protocol.Result
	rows []byte
}

func (r result) addTo(batch *job.Batch, width int) (err error) {
	first := len(batch.Rows)
	if batch.Rows, err = row.Decode(batch.Rows, r.rows, r.Source, width); err != nil {
		return err
	}
	if len(batch.Rows)-first != r.Rows {
		return errors.New("it has the wrong number of rows")
	}
	for source, rows := range r.RowSources {
		for _, i := range rows {
			batch.Rows[first+i].Source = source
		}
	}
	batch.Counts, batch.Rekeyed = batch.Counts.Plus(r.Counts), batch.Rekeyed || r.Rekeyed
	batch.Rejects = append(batch.Rejects, r.Rejects...)
	return nil
}

// queue holds a member's batches, from their grant to their commit.
type queue struct {
	epoch     int64
	position  job.Position
	committed int64 // the last item

	waiting []*protocol.Batch                      // by ticket, and so by number
	writing map[*protocol.Batch]context.CancelFunc // those that were started and not given up on
	results map[int64]result                       // by item; one may come before its batch

	// sessions has one entry for each setup, since batches begun under the earlier may still wait.
	sessions []*ledger.Session
}

func newQueue() queue {
	return queue{writing: map[*protocol.Batch]context.CancelFunc{}, results: map[int64]result{}}
}

func (q *queue) size() int { return len(q.waiting) + len(q.writing) }

// enter moves on to a later epoch, in which the streamer has taken back every batch.
func (q *queue) enter(epoch int64) {
	if epoch > q.epoch {
		q.epoch = epoch
		q.abandon()
	}
}

func (q *queue) abandon() {
	for _, cancel := range q.writing {
		cancel()
	}
	clear(q.writing)
	q.waiting = nil
}

func (q *queue) advance(position job.Position) {
	if position.Batch <= q.position.Batch {
		return
	}
	q.position = position
	for _, session := range q.sessions {
		session.Advance(position)
	}
	q.waiting = slices.DeleteFunc(q.waiting, func(b *protocol.Batch) bool { return b.Number <= position.Batch })
}

func (q *queue) forget(committed int64) {
	if committed > q.committed {
		q.committed = committed
		maps.DeleteFunc(q.results, func(item int64, _ result) bool { return item <= committed })
	}
}

func (q *queue) add(b *protocol.Batch) {
	q.enter(b.Epoch)
	if b.Epoch < q.epoch || b.Number <= q.position.Batch {
		return
	}
	for _, item := range b.Empty {
		q.results[item] = result{}
	}
	q.waiting = append(q.waiting, b)
	slices.SortFunc(q.waiting, func(a, b *protocol.Batch) int { return cmp.Compare(a.Ticket, b.Ticket) })
}

func (q *queue) collect(results []protocol.Result, body []byte) {
	for _, r := range results {
		if r.Item > q.committed {
			q.results[r.Item] = result{Result: r, rows: body[:r.Bytes]}
		}
		body = body[r.Bytes:]
	}
}

func (q *queue) lacking() (items []int64) {
	for _, b := range q.waiting {
		for item := b.First; item <= b.Last; item++ {
			if _, have := q.results[item]; !have {
				items = append(items, item)
			}
		}
	}
	return items
}

// gather returns a batch's results, if all have come.
func (q *queue) gather(b *protocol.Batch) (results []result, rows int, complete bool) {
	for item := b.First; item <= b.Last; item++ {
		r, have := q.results[item]
		if !have {
			return nil, 0, false
		}
		results, rows = append(results, r), rows+r.Rows
	}
	return results, rows, true
}
