package streamer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/secret"
)

// A run's life in the ledger: it opens its job, begins to write, and then finishes or stops.

const (
	// stopWithin bounds the wait for the ledger to record that a run stopped. Nothing depends on
	// that but the receipt's last counts.
	stopWithin = 3 * time.Second
	// maxTakeovers bounds the tries to open a job that other runs keep opening too.
	maxTakeovers = 20
)

func (r *run) openRequest() job.Open {
	open := job.Open{Label: r.Label}
	for inputs := range slices.Chunk(r.inputs, job.PageSize) {
		page := make([]job.Source, len(inputs))
		for i, in := range inputs {
			page[i] = in.id
		}
		open.Sources.Add(page)
	}
	return open
}

// open makes this run the job's holder, and adopts what the ledger knows.
func (r *run) open(ctx context.Context) error {
	if err := r.coord.chooseDatabase(ctx); err != nil {
		return err
	}
	open := r.openRequest()
	for range maxTakeovers {
		reply, err := r.call(ctx, protocol.Call{Open: &open})
		if err != nil {
			return err
		}
		if reply.Opened.Holder == r.id.ID {
			r.holds, r.table = true, reply.Opened.Table
			r.coord.update(func() { r.coord.meter.status.Target = r.table.Label })
			return r.adoptAll(reply.Opened, r.inputs)
		}
		if err := r.mayTakeOver(ctx, open); err != nil {
			return err
		}
		open.Previous = reply.Opened.Holder
	}
	return fmt.Errorf("other runs keep starting job %s; stop them and run it once", r.ID)
}

// adoptAll takes the ledger's answer for the job, and for those of inputs that are not nil.
func (r *run) adoptAll(opened job.Opened, inputs []*input) error {
	answered := 0
	err := opened.Sources.Each(func(first int, page []job.Progress) (err error) {
		answered += len(page)
		for i := 0; i < len(page) && answered <= len(inputs) && err == nil; i++ {
			if in := inputs[first+i]; in != nil {
				err = r.adopt(in, page[i])
			}
		}
		return err
	})
	if err == nil && answered != len(inputs) {
		err = fmt.Errorf("the ledger answered for %d sources, not %d", answered, len(inputs))
	}
	r.opened, r.opened.Sources = opened, nil
	return err
}

// begin readies the ledger and the table for the first batch.
func (r *run) begin(ctx context.Context, begin job.Begin) error {
	if r.spec.Target.ByLine {
		begin.Sources = r.names()
	}
	reply, err := r.call(ctx, protocol.Call{Begin: &begin})
	if err != nil {
		return err
	}
	r.coord.update(func() {
		status := &r.coord.meter.status
		status.Counts = job.Counts{Read: begin.Resumed, Resumed: begin.Resumed}
		status.StoredRejects = reply.Finished.Rejects
	})
	return nil
}

// finish ends a run whose batches are all committed.
func (r *run) finish(ctx context.Context) (_ job.Finished, err error) {
	r.coord.enter(job.Finishing)
	finish := job.Finish{Table: r.table, Shape: r.shape}
	if finish.Mark, err = r.nextMark(ctx); err != nil {
		return job.Finished{}, err
	}
	finish.Last = r.coord.position()
	if r.spec.Target.Mode == job.Sync {
		if finish.SkippedDeletes, err = r.deleteMissing(ctx, finish.Last); err != nil {
			return job.Finished{}, err
		}
	}
	finish.Notes = secret.MaskAll(r.notes.all())
	reply, err := r.call(ctx, protocol.Call{Finish: &finish})
	return reply.Finished, err
}

// stop records an early end, and returns the counts as far as they can be known.
func (r *run) stop(ctx context.Context, stop job.Stop) job.Finished {
	stop.Notes, stop.Rejects, stop.Exceeded = secret.MaskAll(r.notes.all()), r.refused.rejects, r.exceeded
	stop.Sources = r.refusedSources()
	r.coord.update(r.coord.window.Halt)
	var finished job.Finished
	if r.holds && !r.spec.DryRun {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopWithin)
		defer cancel()
		reply, err := r.call(ctx, protocol.Call{Stop: &stop})
		if err != nil {
			r.notes.add("the ledger could not be asked for the last counts, so a few more records may have landed")
		}
		finished = reply.Finished
	}
	if known := r.Status().Counts; known.Read > finished.Counts.Read {
		finished.Counts = known
	}
	return finished
}

// mayTakeOver refuses an append that would be refused anyway, before it ends a run under way.
func (r *run) mayTakeOver(ctx context.Context, open job.Open) error {
	if r.spec.Target.Mode != job.Append || r.spec.Restart {
		return nil
	}
	looking := r.id
	looking.DryRun = true
	reply, err := r.coord.call(ctx, protocol.Call{Run: looking, Open: &open})
	if err != nil || reply.Opened.Emptied {
		return err
	}
	if err := r.adoptAll(reply.Opened, r.inputs); err != nil {
		return err
	}
	recipe := r.recipe()
	for _, in := range r.inputs {
		if err := r.checkRecipe(in, in.stored.mark, recipe); err != nil {
			return r.refusal(err)
		}
	}
	_, err = r.otherVersion()
	return err
}
