package streamer

import (
	"context"
	"fmt"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/source/query"
)

// describeTargetToQuery tells a job's query what the job writes.
func (r *run) describeTargetToQuery() {
	to := query.Destination{Run: r.id.ID, Table: r.table, Ask: r.ask}
	r.coord.update(func() {
		to.Database = r.coord.writers.database
		for way := range r.coord.writers.routes {
			if way.database == to.Database {
				to.Label = way.label
			}
		}
	})
	query.Writes(r.inputs[0].source, to, r.spec)
	query.FillsColumns(r.inputs[0].source, r.table.Columns, r.spec.Target.Map)
}

// withBackfill adds to the table how the job's query reads it, once that is open.
func (r *run) withBackfill(table job.Table) job.Table {
	table.Backfill = query.BackfillOf(r.inputs[0].source)
	return table
}

func (r *run) backfills() bool {
	b := query.BackfillOf(r.inputs[0].source)
	return b != nil && b.Checked && (r.retry == nil || !r.retry.only)
}

// readyBackfill takes out of begin the stale records that earlier runs left, which this one will count.
func (r *run) readyBackfill(ctx context.Context, begin *job.Begin) error {
	if !r.backfills() {
		return nil
	}
	r.reached = r.inputs[0].unpack(r.inputs[0].from)
	r.coord.update(r.coord.window.SizeForBackfill)
	if begin.Resumed == 0 {
		return nil
	}
	reply, err := r.call(ctx, protocol.Call{Stale: &protocol.Stale{Source: r.inputs[0].name}})
	begin.Resumed -= reply.Stale.Waiting
	return err
}

// redoStale reads and computes again the records whose rows had changed before they could be
// written, until none is left. The window must be drained.
func (r *run) redoStale(ctx, alive context.Context) error {
	in, c := r.inputs[0], r.coord
	for redone := 0; r.backfills(); {
		ask := protocol.Stale{Source: in.name, Last: new(c.position())}
		reply, err := r.call(ctx, protocol.Call{Stale: &ask})
		if err != nil {
			return err
		}
		if len(reply.Stale.Records) == 0 {
			if redone > 0 {
				r.notes.add(fmt.Sprintf("rows that had changed or were locked, and were read again: %d", redone))
			}
			break
		}
		if reply.Stale.Tries == 1 {
			redone += len(reply.Stale.Records)
		}
		c.update(c.window.Stream)
		if err := c.drain(ctx, alive, r.cutStale(ctx, in, reply.Stale)); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) cutStale(ctx context.Context, in *input, page job.StalePage) error {
	if in.shared == nil { // an earlier run read all of it, and this only cuts its last watermark
		if err := r.cut(ctx, in, newProgress(r.inputs)); err != nil {
			return err
		}
	}
	c, again := r.coord, query.Reread(in.source, page)
	for again.More() {
		limit, err := c.demand(ctx)
		if err != nil {
			return err
		}
		cut, err := again.Cut(ctx, limit, r.reached)
		if err != nil {
			return err
		}
		c.update(func() { c.window.Add(in.shared, cut, c.window.Fraction()) })
	}
	return nil
}
