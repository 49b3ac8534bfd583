package window

// LimitBatches makes batches end at so many rows, however far the database is.
func (w *Window) LimitBatches(rows int) { w.config.BatchRows, w.config.FarRows = rows, rows }
