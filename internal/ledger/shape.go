package ledger

import (
	"context"
	"encoding/json"

	"github.com/towline/towline/internal/job"
)

// shapeOwner is the owner in towline_blobs of the shape that the run's sources should have. Tonight's
// file for a sync or replace may have another name than last night's.
func (at *runScope) shapeOwner() string {
	if at.whole() {
		return digest("shape", at.areaID)
	}
	return digest("shape", at.areaID, at.run.Series)
}

// shape returns nil if no run has left one.
func (at *runScope) shape(ctx context.Context, c conn) (shape *job.Shape, err error) {
	data, err := c.blob(ctx, "owner = ?", at.shapeOwner())
	if absent(err) || err == nil && data == nil {
		return nil, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &shape)
	}
	return shape, err
}

func (at *runScope) saveShape(ctx context.Context, c conn, shape *job.Shape) error {
	if shape == nil {
		return nil
	}
	data, _ := json.Marshal(shape) // a shape always encodes
	return at.replaceBlob(ctx, c, at.shapeOwner(), data)
}
