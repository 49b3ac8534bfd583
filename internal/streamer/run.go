package streamer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/bus"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/plan"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/row"
	"github.com/towline/towline/internal/secret"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/streamer/window"
)

const (
	// DefaultWindow bounds the bytes of items and results between the source and the commit.
	DefaultWindow = 32 << 20
	// stopWithin bounds the wait for the ledger to record that a run stopped. Nothing depends on
	// that but the receipt's last counts.
	stopWithin = 3 * time.Second
	// maxTakeovers bounds the tries to open a job that other runs keep opening too.
	maxTakeovers = 20
)

// Options says where a run's members are.
type Options struct {
	Run        string // its id, from protocol.NewID
	Conn       *bus.Conn
	Log        zerolog.Logger
	Window     int64  // bytes
	OwnWorkers bool   // this process has workers
	OwnWriter  bool   // this process has writers, and their database is the job's
	Database   string // otherwise, which database if writers point at several
	Attach     string // the command that attaches a worker
	Last       bool   // once the job is done, attached members have nothing to wait for
	// Show receives what a dry run found.
	Show func(job.Preview)
}

// run is one attempt at a job.
type run struct {
	*Job
	options Options
	hub     *hub
	id      job.Run
	table   job.Table
	ddl     string // that made the table, or would
	opened  bool
	// keepsCalls says that the ledger takes finished calls.
	keepsCalls bool

	read    int64         // records that were cut
	limited bool          // it has stopped cutting at --limit
	reached job.Watermark // of the last cut

	lastLayout *source.Layout // of the source that was prepared last

	markSpoiled bool          // that of --since
	retriedMark *job.Progress // the one whose rejects are being tried again

	retry *retry // nil unless it tries stored rejects again

	remembered *job.Shape // the last good run's, if this one must keep to it
	shape      *job.Shape // nil until a source has records
	openEnds   []openEnd
	lastKey    row.Cells // of the last record that had no line end

	unplanned    bool          // it could be planned, and need not be
	lacksTexts   bool          // the rejects that the database found may lack their records' texts
	missing      *plan.Missing // of a sync
	refused      []job.Reject  // for which the plan was refused
	refusedCount int64         // of all its rejects
	exceeded     bool          // see job.Stop
}

// Run runs the job until it is done, fails or ctx ends. The receipt is filled in either way.
func (j *Job) Run(ctx context.Context, options Options) (job.Receipt, error) {
	started := time.Now()
	// A member's failure ends the run at once. An interruption first lets finished work land.
	alive, fail := context.WithCancelCause(context.WithoutCancel(ctx))
	defer fail(nil)
	r := j.newRun(options, started, fail)
	end, err := r.hub.start(ctx)
	if err != nil {
		return job.Receipt{Job: j.ID, State: job.Failed, Source: j.Label, Error: err.Error()}, err
	}
	j.hub.Store(r.hub)

	working, stop := context.WithCancelCause(alive)
	defer stop(nil)
	defer context.AfterFunc(ctx, func() { stop(context.Canceled) })()
	defer context.AfterFunc(working, r.hub.stopPausing)()
	finished, err := r.attempt(working, alive)
	r.hub.stopPausing()
	_, _ = r.missing.Close(), r.retry.close() // their files are temporary

	receipt := job.Receipt{Job: j.ID, State: job.Done, Source: j.Label, Target: r.table.Label, DryRun: j.spec.DryRun}
	if err == nil && r.limited {
		receipt.State = job.Limited
		if !j.spec.DryRun {
			finished = r.stop(ctx, job.Stop{State: job.Limited})
		}
	}
	if err != nil {
		if alive.Err() != nil {
			err = context.Cause(alive)
		}
		receipt.State, receipt.Error, receipt.TakenOver = job.Failed, err.Error(), job.IsTakenOver(err)
		if ctx.Err() != nil && (alive.Err() == nil || errors.Is(err, context.Canceled)) {
			receipt.State, receipt.Error, err = job.Interrupted, "", context.Canceled
		}
		finished = r.stop(ctx, job.Stop{State: receipt.State, Reason: secret.Mask(receipt.Error)})
	}
	r.closeCalls(ctx, receipt.State)
	end(options.Last && receipt.State == job.Done)

	receipt.Counts = finished.Counts
	receipt.Rejects = max(finished.Counts.Rejected, finished.Rejects) + max(finished.Uncommitted, r.refusedCount)
	receipt.Calls = r.Status().Calls
	receipt.Notes = append(r.hub.allNotes(), finished.Notes...)
	r.hub.update(func() {
		if latest := r.hub.writers.latestRejects(); len(latest) > 0 && err == nil {
			receipt.Notes = append(receipt.Notes,
				fmt.Sprintf("rejected %s:%d: %s", latest[0].Source, latest[0].Line, latest[0].Reason))
		}
	})
	receipt.Seconds = time.Since(started).Seconds()
	r.hub.showEnd(receipt)
	return receipt, err
}

func (j *Job) newRun(options Options, started time.Time, fail context.CancelCauseFunc) *run {
	id := job.Run{Job: j.ID, ID: options.Run, Name: j.spec.Name, Series: j.series(), Target: j.spec.Target,
		DryRun: j.spec.DryRun}
	sent := []string{j.spec.Name, fmt.Sprint(j.spec.Target, j.spec.Function.Set), j.spec.Function.Where}
	for _, in := range j.inputs {
		sent = append(sent, in.id.Name)
	}
	id.Secrets = secret.Within(strings.Join(sent, "\n"))
	return &run{Job: j, options: options, id: id, hub: &hub{
		conn: options.Conn, log: options.Log, fail: fail, read: fieldsRead(j.spec),
		window: window.New(window.Config{
			Bytes: options.Window, BatchSizes: window.BatchSizesFor(j.spec.Target.Mode),
			Pure: j.spec.Function.Pure(), Rate: j.spec.Rate,
			InFlight: j.spec.Function.InFlight, Batch: j.spec.Function.Batch,
		}),
		beat: protocol.Beat{
			Version: protocol.Version, Run: id.ID, Label: secret.Mask(j.Label),
			Code: protocol.SpellCode(id.ID, j.spec.Function.Code),
		},
		writers: writers{own: options.OwnWriter, name: options.Database},
		meter: meter{phase: job.Starting, attach: options.Attach, details: map[job.Bottleneck]string{},
			status: job.Status{
				Job: j.ID, Run: id.ID, Name: j.spec.Name, Source: j.Label, Target: j.spec.Target.Table, Unit: j.unit(),
				State: job.Running, Started: started, Fraction: -1,
			}},
	}}
}

// attempt takes the job from its ledger entry to its finish. alive outlasts ctx in an interruption.
func (r *run) attempt(ctx, alive context.Context) (job.Finished, error) {
	if err := r.findScripts(ctx); err != nil {
		return job.Finished{}, err
	}
	opened, err := r.open(ctx)
	if err != nil {
		return job.Finished{}, err
	}
	if r.programWeighs(r.table.Columns) {
		r.spec.Target.ByLine, r.id.Target.ByLine = true, true
	}
	if r.spec.Reading.Query.SQL != "" {
		r.introduce()
	}
	if err := r.recallMark(ctx, opened); err != nil {
		return job.Finished{}, err
	}
	r.recall(opened)
	r.giveEvidence()
	begin, err := r.resume(ctx, &opened)
	if err != nil {
		return job.Finished{}, err
	}
	err = r.openCalls(ctx, opened)
	opened.Sources = nil // the inputs have what they need of it
	if err == nil {
		err = r.ensureTable(ctx)
	}
	if err == nil {
		err = r.checkAhead(ctx)
	}
	if err == nil {
		r.unplanned, err = r.needsNoPlan(ctx)
	}
	if err != nil {
		return job.Finished{}, err
	}
	switch {
	case r.spec.DryRun:
		return r.dryRun(ctx, alive, begin)
	case r.planned():
		err = r.runPlanned(ctx, alive, begin)
	default:
		err = r.runUnplanned(ctx, alive, begin, opened.Finished)
	}
	if err == nil && r.lacksTexts {
		err = r.fillTexts(ctx)
	}
	if err != nil || r.limited {
		return job.Finished{}, err
	}
	return r.finish(ctx)
}

// runUnplanned commits the sources' records as they come.
func (r *run) runUnplanned(ctx, alive context.Context, begin job.Begin, finished bool) error {
	for _, in := range r.inputs {
		begin.Resumed += in.from.Plan.Records
		// A run that sorted a source may have been stopped just before it gave its rejects their texts.
		r.lacksTexts = r.lacksTexts ||
			in.from.Records > 0 && !finished && in.source.Size() >= largeSource && in.isFile()
	}
	if err := r.forgetMark(ctx); err != nil {
		return err
	}
	if err := r.readyBackfill(ctx, &begin); err != nil {
		return err
	}
	if err := r.begin(ctx, begin); err != nil {
		return err
	}
	if !slices.ContainsFunc(r.inputs, func(in *input) bool { return !in.complete }) && finished && r.retry == nil {
		r.hub.note("this job had already finished and has no new records, so nothing was written; " +
			"--restart runs it again, and --retry-rejects only its rejects")
	}
	if err := r.stream(ctx, alive); err != nil {
		return err
	}
	return r.completeShape()
}

func (r *run) begin(ctx context.Context, begin job.Begin) error {
	if r.spec.Target.ByLine {
		begin.Sources = r.names()
	}
	reply, err := r.hub.call(ctx, protocol.Call{Run: r.id, Begin: &begin})
	if err != nil {
		return err
	}
	r.hub.update(func() {
		status := &r.hub.meter.status
		status.Counts = job.Counts{Read: begin.Resumed, Resumed: begin.Resumed}
		status.StoredRejects = reply.Finished.Rejects
	})
	return nil
}

// names returns what the ledger calls the sources.
func (r *run) names() (names []string) {
	for _, in := range r.inputs {
		names = append(names, in.name)
	}
	return names
}

// finish ends a run whose batches are all committed.
func (r *run) finish(ctx context.Context) (_ job.Finished, err error) {
	r.hub.enter(job.Finishing)
	finish := job.Finish{Table: r.table, Shape: r.shape}
	if finish.Mark, err = r.nextMark(ctx); err != nil {
		return job.Finished{}, err
	}
	r.hub.update(func() { finish.Last, _, _ = r.hub.window.Progress() })
	if r.spec.Target.Mode == job.Sync {
		if finish.SkippedDeletes, err = r.deleteMissing(ctx, finish.Last); err != nil {
			return job.Finished{}, err
		}
	}
	finish.Notes = secret.MaskAll(r.hub.allNotes())
	reply, err := r.hub.call(ctx, protocol.Call{Run: r.id, Finish: &finish})
	return reply.Finished, err
}

// open makes this run the job's holder.
func (r *run) open(ctx context.Context) (job.Opened, error) {
	if err := r.hub.chooseDatabase(ctx); err != nil {
		return job.Opened{}, err
	}
	open := job.Open{Label: r.Label}
	for _, in := range r.inputs {
		open.Sources = append(open.Sources, in.id)
	}
	for range maxTakeovers {
		reply, err := r.hub.call(ctx, protocol.Call{Run: r.id, Open: &open})
		opened := reply.Opened
		if err == nil && opened.Holder == r.id.ID {
			r.opened, r.table = true, opened.Table
			r.hub.update(func() { r.hub.meter.status.Target = opened.Table.Label })
			return opened, nil
		}
		if err == nil {
			err = r.mayTakeOver(ctx, open)
		}
		if err != nil {
			return job.Opened{}, err
		}
		open.Previous = opened.Holder
	}
	return job.Opened{}, fmt.Errorf("other runs keep starting job %s; stop them and run it once", r.ID)
}

// stop records an early end, and returns the counts as far as they can be known.
func (r *run) stop(ctx context.Context, stop job.Stop) job.Finished {
	stop.Notes, stop.Rejects, stop.Exceeded = secret.MaskAll(r.hub.allNotes()), r.refused, r.exceeded
	stop.Sources = r.refusedSources()
	r.hub.update(r.hub.window.Halt)
	var finished job.Finished
	if r.opened && !r.spec.DryRun {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopWithin)
		defer cancel()
		reply, err := r.hub.call(ctx, protocol.Call{Run: r.id, Stop: &stop})
		if err != nil {
			r.hub.note("the ledger could not be asked for the last counts, so a few more records may have landed")
		}
		finished = reply.Finished
	}
	if known := r.Status().Counts; known.Read > finished.Counts.Read {
		finished.Counts = known
	}
	return finished
}
