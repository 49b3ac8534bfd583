package window

import "github.com/towline/towline/internal/job"

const (
	// BatchRows and batchBytes make a transaction long enough that its commit costs little, and
	// short enough that others never wait long for its locks.
	BatchRows  = 20_000
	batchBytes = 3 << 19
	// appendRows is for an append, which locks no stored row and keeps less for each new one.
	appendRows = 30_000
	// backfillRows is for a backfill, whose locks the application waits for.
	backfillRows = 4000
	// farFactor is how many times larger batches are for a far database. More would save further
	// round trips, but each step costs about 45 MB.
	farFactor = 2
)

// BatchSize is when a batch is full: at so many rows or records, or else at so many bytes.
type BatchSize struct{ Rows, Bytes int }

// BatchSizes has a size for a database that is near, and one for while it is far.
type BatchSizes struct{ Near, Far BatchSize }

// BatchSizesFor returns the sizes for a job of a mode.
func BatchSizesFor(mode job.Mode) BatchSizes {
	sizes := BatchSizes{BatchSize{BatchRows, batchBytes}, BatchSize{farFactor * BatchRows, farFactor * batchBytes}}
	if mode == job.Append {
		sizes.Near.Rows = appendRows
	}
	return sizes
}

// SizeForBackfill makes batches short, however far the database is.
func (w *Window) SizeForBackfill() {
	w.config.Near.Rows, w.config.Far.Rows = backfillRows, backfillRows
}

// fills reports whether so many rows, of so many bytes, are a whole batch.
func (w *Window) fills(rows, bytes int) bool {
	size := w.config.Near
	if w.far {
		size = w.config.Far
	}
	return rows >= size.Rows || bytes >= size.Bytes
}
