package streamer

import (
	"context"
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
	"github.com/towline/towline/internal/transform"
)

// leftOutKeys returns the keys that a sync must not delete, given the rows that a source left out on
// a guess: each row's own, and the one that --set makes of it. A program is not run for them.
func (r *run) leftOutKeys(ctx context.Context, in *input, leftOut []record.Record) (keys []row.Cells, err error) {
	if r.spec.Target.Mode != job.Sync || len(leftOut) == 0 {
		return nil, nil
	}
	table := r.currentTable()
	spec := r.spec.Function
	if !spec.Pure() {
		spec = job.Function{}
	}
	t, err := transform.New(spec, r.spec.Target, table)
	if err != nil || len(table.Key) == 0 {
		return nil, err
	}
	for i := range leftOut {
		keys = append(keys, t.Mapper.Key(&leftOut[i]))
	}
	computed, _ := t.Keys(ctx, in.name, leftOut) // an expression that fails on a title must not stop the job
	for _, key := range computed {
		keys = append(keys, key.Cells)
	}
	return slices.DeleteFunc(keys, func(key row.Cells) bool { return key == nil }), nil
}
