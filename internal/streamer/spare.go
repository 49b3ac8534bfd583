package streamer

import (
	"context"

	"github.com/towline/towline/internal/function"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
)

// sparedKeys returns the keys that a sync must not delete, given the rows that a source left out on
// a guess: each row's own, and the one that --set makes of it. A program is not run for them.
func (r *run) sparedKeys(ctx context.Context, in *input, leftOut []record.Record) (keys []row.Cells, err error) {
	if r.spec.Target.Mode != job.Sync || len(leftOut) == 0 {
		return nil, nil
	}
	var table job.Table
	r.hub.update(func() { table = r.table })
	mapper, err := mapping.New(r.spec.Target, table)
	if err != nil || len(table.Key) == 0 {
		return nil, err
	}
	spare := func(records []record.Record) {
		for i := range records {
			if key := mapper.Key(&records[i]); key != nil {
				keys = append(keys, key)
			}
		}
	}
	spare(leftOut)
	if !r.spec.Function.Pure() {
		return keys, nil
	}
	f, err := function.New(r.spec.Function, r.spec.Target)
	if err != nil {
		return nil, err
	}
	// An expression that fails on a title or a total must not stop the job.
	_ = f.Apply(ctx, in.name, leftOut, func(_ *record.Record, a function.Answer) error {
		spare(a.Rows)
		return nil
	})
	return keys, nil
}
