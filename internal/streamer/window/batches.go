package window

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/source"
)

// ready sums up the items that follow the last batch and have all been finished. One whose
// holder has left since stays ready, and is done again.
type ready struct {
	batched     int // how many of the window's items are in batches
	items       int
	rows, bytes int
	hasRows     bool
	since       time.Duration
}

func (r ready) holds(it *item, committed int64) bool {
	return it.number-committed <= int64(r.batched+r.items)
}

// watermarkLoad is how many rows take the memory of one source's watermark, on its way to the ledger.
const watermarkLoad = 30

// load is what an item adds to a batch. Records count too, so that a batch fills even when
// they give no rows.
func (it *item) load() int {
	if it.cut.Watermark.Done {
		return max(it.rows, it.cut.Records, watermarkLoad)
	}
	return max(it.rows, it.cut.Records, 1)
}

// batch is consecutive items. Once made it never changes, since a writer that was given up on
// may still commit it.
type batch struct {
	message protocol.Batch
	items   []*item
	writer  *member
	backoff backoff
}

// firstUnready returns the item that the ready ones wait for.
func (w *Window) firstUnready() *item {
	return w.item(w.committed + int64(w.ready.batched+w.ready.items) + 1)
}

func (w *Window) growReady() {
	for it := w.firstUnready(); it != nil && it.finished; it = w.firstUnready() {
		if w.ready.items == 0 {
			w.ready.since = w.now
		}
		w.ready.items++
		w.ready.rows += it.load()
		w.ready.bytes += it.bytes
		w.ready.hasRows = w.ready.hasRows || it.rows > 0
	}
}

// mayGrowReady reports whether waiting can add to the ready items before something is committed.
func (w *Window) mayGrowReady() bool {
	it := w.firstUnready()
	if w.halted {
		return it != nil && len(it.grants) > 0 && !it.grants[0].worker.idle
	}
	return it != nil || !w.closed && (!w.full() || len(w.batches) > 0)
}

func (w *Window) batchDue() bool {
	return w.ready.items > 0 && (w.backedUp() || w.now-w.ready.since >= batchAge || !w.mayGrowReady())
}

// NeedsTable reports whether the first batch with rows is due, and there is no table for it.
func (w *Window) NeedsTable() bool {
	return w.noTable && (w.rowsBatched || w.ready.hasRows && w.batchDue())
}

// handOutBatches answers writers' tickets in the order of the batches, so that the earliest
// batch is never left behind writers that wait for it.
func (w *Window) handOutBatches() {
	for _, b := range w.batches {
		if b.writer == nil && !w.grantBatch(b) {
			return
		}
	}
	for !w.paused && w.batchDue() && !w.NeedsTable() && w.writers.tickets() > 0 {
		w.grantBatch(w.formBatch())
	}
}

func (w *Window) formBatch() *batch {
	number := w.position.Batch + int64(len(w.batches)) + 1
	b := &batch{message: protocol.Batch{Number: number, Planned: w.planned, Distinct: w.distinct}}
	rows, bytes := 0, 0
	for _, it := range w.items[w.ready.batched:][:w.ready.items] {
		if w.fills(rows, bytes) {
			break
		}
		rows, bytes = rows+it.load(), bytes+it.bytes
		it.batch = b
		b.items = append(b.items, it)
		if it.held != nil {
			b.message.Watermarks = it.held.withMarks(b.message.Watermarks)
			continue
		}
		b.message.Watermarks = withWatermark(b.message.Watermarks, it)
		if it.cut.Records == 0 {
			b.message.Empty = append(b.message.Empty, it.number)
		}
	}
	b.message.First, b.message.Last = b.items[0].number, b.items[len(b.items)-1].number
	w.ready.batched += len(b.items)
	w.ready.items -= len(b.items)
	w.ready.rows -= rows
	w.ready.bytes -= bytes
	w.batches = append(w.batches, b)
	return b
}

// withWatermark moves the last watermark on to an item's, or starts the next source's.
func withWatermark(marks []job.Watermark, it *item) []job.Watermark {
	mark := it.cut.Watermark
	mark.Source, mark.Format, mark.Spellings = it.source.Name, it.source.Layout.Format, it.source.Layout.Spellings
	mark.Columns, mark.Table = it.source.Columns, it.source.Table
	if export := it.source.Layout.Export; export != (source.Export{}) {
		mark.Export, _ = json.Marshal(export) // texts always encode
	}
	if last := len(marks) - 1; last >= 0 && marks[last].Source == mark.Source {
		if mark.Kept == nil {
			mark.Kept = marks[last].Kept
		}
		if mark.Retried != nil {
			mark.Retried = append(slices.Clip(marks[last].Retried), mark.Retried...)
		}
		marks = marks[:last]
	}
	return append(marks, mark)
}

func (w *Window) grantBatch(b *batch) bool {
	m, ticket := w.writers.grant(nil)
	if m == nil {
		return false
	}
	b.writer, b.backoff = m, newBackoff(w.now)
	b.message.Ticket, b.message.Epoch = ticket, w.epoch
	w.sendBatch(b)
	w.askForResults(b, b.items)
	return true
}

func (w *Window) sendBatch(b *batch) {
	message := b.message
	w.tell(b.writer, protocol.Message{Batch: &message})
}

// askForResults has the holders of some of a batch's items publish them to its writer.
func (w *Window) askForResults(b *batch, items []*item) {
	if b == nil || b.writer == nil {
		return
	}
	for _, it := range items {
		if it.held != nil {
			w.tell(b.writer, protocol.Message{Results: []protocol.Result{it.held.result}, Body: it.held.rows})
		}
	}
	w.send(b.writer.id, items)
}

// send has the workers that hold some of the items' results publish them.
func (w *Window) send(to string, items []*item) {
	sends := map[*member]*protocol.Send{}
	for _, it := range items {
		if it.holder == nil {
			continue
		}
		if sends[it.holder] == nil {
			sends[it.holder] = &protocol.Send{Writer: to}
			w.tell(it.holder, protocol.Message{Send: sends[it.holder]})
		}
		sends[it.holder].Items = append(sends[it.holder].Items, it.number)
	}
}

// Cut is an item's records, with what it takes to parse them.
type Cut struct {
	Source
	source.Cut
}

// Cuts returns the cuts of a batch that is not yet committed.
func (w *Window) Cuts(number int64) (cuts []Cut) {
	if i := number - w.position.Batch - 1; i >= 0 && i < int64(len(w.batches)) {
		for _, it := range w.batches[i].items {
			if it.cut.Records > 0 {
				cuts = append(cuts, Cut{*it.source, it.cut})
			}
		}
	}
	return cuts
}
