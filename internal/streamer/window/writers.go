package window

import (
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
)

// HearWriter takes in a writer's request.
func (w *Window) HearWriter(r *protocol.WriterRequest) {
	if r.Away && w.writers.byID[r.Member] == nil {
		return
	}
	m, latest := w.writers.hear(r.Request, w.now)
	w.far = r.Far
	w.commit(r.Position)
	if latest && (r.Away || r.Returns > m.returns) {
		w.dropWriter(m)
		m.gone, m.returns = r.Away, r.Returns
	}
	if latest && !m.gone && r.Clock != 0 {
		w.echoWriter(m, r)
	}
	w.advance()
}

// commit lets go of every batch up to a position.
func (w *Window) commit(position job.Position) {
	count := position.Batch - w.position.Batch
	if count <= 0 || count > int64(len(w.batches)) {
		return
	}
	for _, b := range w.batches[:count] {
		for _, it := range b.items {
			if !it.finished { // its holder left after the writer had the result
				w.withdraw(it)
			}
			w.bytes -= it.weight()
			w.fraction = it.fraction
			if b.writer != nil {
				b.writer.records += int64(max(it.cut.Records, it.rows))
			}
		}
		clear(w.items[:len(b.items)])
		w.items = w.items[len(b.items):]
		w.ready.batched -= len(b.items)
		w.committed = b.message.Last
	}
	w.batches = slices.Delete(w.batches, 0, int(count))
	w.position = position
}

// echoWriter repairs what was lost on the way to a writer.
func (w *Window) echoWriter(m *member, r *protocol.WriterRequest) {
	echo := &protocol.Echo{Clock: r.Clock}
	if m.leaving {
		m.granted = m.asked
	}
	answered := map[int64]bool{}
	for _, b := range w.batches {
		if b.writer != m {
			continue
		}
		answered[b.message.Ticket] = true
		var lacking []*item
		for _, number := range r.Lacking {
			if it := w.item(number); it != nil && it.batch == b {
				lacking = append(lacking, it)
			}
		}
		lost := slices.Contains(r.Open, b.message.Ticket)
		if (lost || len(lacking) > 0) && b.backoff.due(w.now) {
			if lost {
				w.sendBatch(b)
			}
			w.askForResults(b, lacking)
		}
	}
	for _, ticket := range r.Open {
		if ticket <= m.granted && !answered[ticket] {
			echo.Void = append(echo.Void, ticket)
		}
	}
	w.tell(m, protocol.Message{Echo: echo})
}

// dropWriter takes back every batch if the writer had one. The other writers may all be waiting
// for it with later batches, and would have no ticket left to take it with.
func (w *Window) dropWriter(m *member) {
	m.gone = true
	if !slices.ContainsFunc(w.batches, func(b *batch) bool { return b.writer == m }) {
		return
	}
	w.epoch++
	for _, b := range w.batches {
		b.writer = nil
	}
}
