package streamer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/bus"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/plan"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/secret"
	"github.com/towline/towline/internal/streamer/window"
)

// DefaultWindow bounds the bytes of items and results between the source and the commit.
const DefaultWindow = 32 << 20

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
	coord   *coordinator
	notes   *notes
	id      job.Run
	opened  job.Opened // its Sources are with the inputs
	table   job.Table
	ddl     string // that made the table, or would

	holds      bool // it holds the job in the ledger
	keepsCalls bool // the ledger takes finished calls
	unplanned  bool // it could be planned, and need not be
	lacksTexts bool // the rejects that the database found may lack their records' texts
	exceeded   bool // see job.Stop

	read    int64         // records that were cut
	limited bool          // it has stopped cutting at --limit
	reached job.Watermark // of the last cut

	sharedMarks []*job.Watermark // the latest that marks share
	prepared    prepared
	since       sinceMark
	truncation  truncation
	lists       listFindings
	refused     refusedPlan
	retry       *retryState   // nil unless it tries stored rejects again
	missing     *plan.Missing // nil unless it is a sync
	remembered  *job.Shape    // the last good run's, if this one must keep to it
	shape       *job.Shape    // nil until a source has records
}

// Run runs the job until it is done, fails or ctx ends. The receipt is filled in either way.
func (j *Job) Run(ctx context.Context, options Options) (job.Receipt, error) {
	started := time.Now()
	// A member's failure ends the run at once. An interruption first lets finished work land.
	alive, fail := context.WithCancelCause(context.WithoutCancel(ctx))
	defer fail(nil)
	r := j.newRun(options, started, fail)
	end, err := r.coord.start(ctx)
	if err != nil {
		return job.Receipt{Job: j.ID, State: job.Failed, Source: j.Label, Error: err.Error()}, err
	}
	j.coord.Store(r.coord)

	working, stop := context.WithCancelCause(alive)
	defer stop(nil)
	defer context.AfterFunc(ctx, func() { stop(context.Canceled) })()
	defer context.AfterFunc(working, r.coord.stopPausing)()
	finished, err := r.attempt(working, alive)
	r.coord.stopPausing()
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
	receipt.Rejects = max(finished.Counts.Rejected, finished.Rejects) + max(finished.Uncommitted, r.refused.count)
	receipt.Calls = r.Status().Calls
	receipt.Notes = append(r.notes.all(), finished.Notes...)
	r.coord.update(func() {
		if latest := r.coord.writers.latestRejects(); len(latest) > 0 && err == nil {
			receipt.Notes = append(receipt.Notes,
				fmt.Sprintf("rejected %s:%d: %s", latest[0].Source, latest[0].Line, latest[0].Reason))
		}
	})
	receipt.Seconds = time.Since(started).Seconds()
	r.coord.showEnd(receipt)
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
	r := &run{Job: j, options: options, id: id, prepared: prepared{hinted: map[string]int{}}}
	r.notes = &notes{log: options.Log, said: map[string]bool{}}
	r.coord = &coordinator{
		conn: options.Conn, notes: r.notes, fail: fail, read: fieldsRead(j.spec),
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
		meter:   meter{phase: job.Starting, attach: options.Attach, details: map[job.Bottleneck]string{}},
	}
	r.coord.meter.status = job.Status{
		Job: j.ID, Run: id.ID, Name: j.spec.Name, Source: j.Label, Target: j.spec.Target.Table, Unit: j.unit(),
		State: job.Running, Started: started, Fraction: -1,
	}
	return r
}

// attempt takes the job from its ledger entry to its finish. alive outlasts ctx in an interruption.
func (r *run) attempt(ctx, alive context.Context) (job.Finished, error) {
	if err := r.findScripts(ctx); err != nil {
		return job.Finished{}, err
	}
	if err := r.open(ctx); err != nil {
		return job.Finished{}, err
	}
	if r.programWeighs(r.table.Columns) {
		r.spec.Target.ByLine, r.id.Target.ByLine = true, true
	}
	if r.isQuery() {
		r.describeTargetToQuery()
	}
	if err := r.recallMark(ctx); err != nil {
		return job.Finished{}, err
	}
	r.recall()
	r.tellSourcesFields()
	begin, err := r.resume(ctx)
	if err != nil {
		return job.Finished{}, err
	}
	err = r.openCalls(ctx)
	if err == nil {
		err = r.ensureTable(ctx)
	}
	if err == nil {
		err = r.checkAhead(ctx)
	}
	if err == nil {
		err = r.requireLists(ctx)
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
		err = r.runUnplanned(ctx, alive, begin)
	}
	if err == nil && r.lacksTexts {
		err = r.fillTexts(ctx)
	}
	if err != nil || r.limited {
		return job.Finished{}, err
	}
	return r.finish(ctx)
}
