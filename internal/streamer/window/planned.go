package window

import (
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/source"
)

// A planned run passes through the window twice. First it gathers: workers send their results to the
// streamer, which takes them out in order. Then it applies: the streamer adds results of its own
// making, and they go to the writers in batches like any others.

// heldResult is a result that the streamer holds itself.
type heldResult struct {
	result protocol.Result
	rows   []byte
	marks  []job.Watermark // of a result that it made
}

// Gather opens an empty window for items whose results come to the streamer.
func (w *Window) Gather() { w.gathering, w.closed, w.planned = true, false, 0 }

// Stream opens an empty window for items whose results go to the writers.
func (w *Window) Stream() { w.gathering, w.closed, w.planned = false, false, 0 }

// fetchResults asks the holders of finished items for their results.
func (w *Window) fetchResults() {
	if w.noTable && w.ready.hasRows {
		return
	}
	var due []*item
	for _, it := range w.items[:w.ready.items] {
		switch {
		case it.holder == nil:
		case it.fetch == backoff{}:
			it.fetch, due = newBackoff(w.now), append(due, it)
		case it.fetch.due(w.now):
			due = append(due, it)
		}
	}
	w.send(protocol.Streamer, due)
}

// HearResults takes in results that a worker sent to the streamer. The rows of each follow in body.
func (w *Window) HearResults(results []protocol.Result, body []byte) {
	for _, r := range results {
		if it := w.item(r.Item); w.gathering && it != nil && it.finished && it.held == nil {
			it.held, it.holder = &heldResult{result: r, rows: body[:r.Bytes]}, nil
		}
		body = body[r.Bytes:]
	}
}

// Taken is an item with its result.
type Taken struct {
	Source   Source
	Cut      source.Cut
	Mark     job.Watermark // of its source, once it is committed
	Result   protocol.Result
	Rows     []byte
	Fraction float64
}

// CanTake reports whether the first item's result has come.
func (w *Window) CanTake() bool {
	return w.ready.items > 0 && (w.items[0].held != nil || w.items[0].cut.Records == 0)
}

// Take removes the first item, if its result has come.
func (w *Window) Take() (taken Taken, ok bool) {
	if !w.CanTake() {
		return taken, false
	}
	it := w.items[0]
	taken = Taken{Source: *it.source, Cut: it.cut, Mark: withWatermark(nil, it)[0], Fraction: it.fraction}
	if it.held != nil {
		taken.Result, taken.Rows = it.held.result, it.held.rows
	}
	w.items[0] = nil
	w.items, w.committed = w.items[1:], it.number
	w.bytes -= it.weight()
	w.ready.items--
	w.ready.rows -= it.load()
	w.ready.bytes -= it.bytes
	w.advance()
	return taken, true
}

// Apply opens a window that has gathered and is drained, for the results of a plan of so many records.
func (w *Window) Apply(records int64, distinct bool) {
	w.gathering, w.closed, w.planned = false, false, max(records, 1)
	w.distinct = distinct
}

// WantsResult reports whether the next of a plan's results is wanted now.
func (w *Window) WantsResult() bool { return !w.paused && !w.full() && !w.backedUp() && !w.throttled() }

// AddResult takes the next of a plan's results. The first comes with every source's watermark, and
// the others with the first source's.
func (w *Window) AddResult(result protocol.Result, rows []byte, marks []job.Watermark, fraction float64) {
	if w.closed {
		return
	}
	it := &item{number: w.committed + int64(len(w.items)) + 1, fraction: fraction, finished: true, bytes: len(rows)}
	it.rows = result.Rows + len(result.Rejects)
	for _, r := range result.Rejects {
		it.bytes += len(r.Text) + len(r.Reason)
	}
	result.Item = it.number
	it.held = &heldResult{result: result, rows: rows, marks: marks}
	w.items = append(w.items, it)
	w.bytes += it.weight()
	w.allowance -= float64(result.Counts.Read)
	w.advance()
}

// withMarks moves a batch's watermarks on to those of a plan's result.
func (h *heldResult) withMarks(marks []job.Watermark) []job.Watermark {
	if marks == nil {
		return slices.Clone(h.marks)
	}
	marks[0] = h.marks[0]
	return marks
}
