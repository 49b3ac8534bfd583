package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"math"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/secret"
)

// encodeWatermark returns what a source's row holds of its watermark.
func encodeWatermark(mark job.Watermark) ([]byte, error) {
	text, err := json.Marshal(storable(mark))
	if err != nil {
		return nil, fmt.Errorf("the watermark of %s: %w", mark.Source, err)
	}
	return text, nil
}

// storable returns a watermark without what is stored elsewhere, and without any part that holds a secret.
func storable(mark job.Watermark) job.Watermark {
	mark.Source, mark.Kept, mark.LeftOutKeys = "", nil, nil
	if secret.MaskRecord(mark.Path) != mark.Path {
		mark.Path = ""
	}
	if export := string(mark.Export); secret.MaskRecord(export) != export {
		mark.Export = nil
	}
	if mark.Plan.End != nil {
		mark.Plan.End = new(storable(*mark.Plan.End))
	}
	return mark
}

// restate replaces the watermarks that begin gives, and removes what the records that it takes
// back have left. It is part of the transaction that lets the run commit batches, so it happens once.
func (at *runScope) restate(ctx context.Context, c conn, begin job.Begin, byLine lineTable) error {
	rows := make([][]any, len(begin.Restated))
	for i, mark := range begin.Restated {
		text, err := encodeWatermark(mark)
		if err != nil {
			return err
		}
		rows[i] = []any{at.sourceID(mark.Source), text}
	}
	err := c.insert(ctx, "INSERT INTO towline_sources (id, watermark)", rows,
		c.onDuplicate("id", "watermark = new(watermark)"))
	for i := 0; i < len(begin.Retracted) && err == nil; i++ {
		err = at.retract(ctx, c, begin.Retracted[i], byLine)
	}
	return err
}

// retract removes the reject, or the row by line, of a source's last record.
func (at *runScope) retract(ctx context.Context, c conn, record job.Retraction, byLine lineTable) error {
	id := at.sourceID(record.Source)
	rejects, err := c.change(ctx, "DELETE FROM towline_rejects WHERE source = ? AND line >= ?", id, record.Line)
	if err != nil {
		return err
	}
	err = c.exec(ctx, "UPDATE towline_sources SET finished = 0, rejected = rejected - ? WHERE id = ?", rejects, id)
	if err != nil || !at.clearsRows() {
		return err
	}
	name := []any{record.Source}
	err = c.q.Try(ctx, func() error { return byLine.remove(ctx, c, name, name, record.Line, math.MaxInt64) })
	if !db.IsMissingTable(err) {
		return err
	}
	return nil
}
