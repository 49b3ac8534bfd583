// Package towline runs Towline's jobs from Go: a function over every record of files or a query, with
// the rows landing in a table exactly once.
//
// A [Job] has a field for each flag of `streamer run`, and is the same job as that command: either
// resumes what the other began. [Func] and [BatchFunc] make Go functions for jobs, which a [Runner] runs in
// its own process and [Worker] serves to a cluster.
//
// To send single updates to `writer live`, see the package client.
package towline

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/engine"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/options"
	"github.com/towline/towline/internal/report"
	"github.com/towline/towline/internal/secret"
)

type (
	// Job says what to read, what to do to each record, and where the rows land. Its fields are named
	// after the flags, so MaxDelete is --max-delete, and a zero value is the flag's default. No
	// TOWLINE_ variable is read.
	Job = options.Job
	// Receipt says how a run ended, and what became of each record.
	Receipt = job.Receipt
	// Limit is the value of MaxDelete or MaxRejects. [Count] and [Percent] make one.
	Limit = job.Limit
	// UsageError is the error of a job that cannot work as it is stated. It names fields by their flags.
	UsageError = job.UsageError
)

// The values of a job's Mode.
const (
	Append  = job.Append
	Upsert  = job.Upsert
	Update  = job.Update
	Sync    = job.Sync
	Replace = job.Replace
)

// The values of a receipt's State.
const (
	Done        = job.Done
	Limited     = job.Limited
	Interrupted = job.Interrupted
	Failed      = job.Failed
)

// Count returns a limit of n rows or records.
func Count(n int64) Limit { return Limit{Given: true, Value: float64(n)} }

// Percent returns a limit of a share of the rows or records, from 0 to 100.
func Percent(share float64) Limit { return Limit{Given: true, Value: share, Percent: true} }

// Run runs a job with the zero [Runner], which prints nothing.
func Run(ctx context.Context, j Job) (Receipt, error) { return Runner{}.Run(ctx, j) }

// Runner runs jobs, any number at once.
type Runner struct {
	// Functions are those that a job's Function may name.
	Functions []Function
	// Log, if set, gets a line of JSON for each event, such as a database that is waited for.
	Log io.Writer
	// Preview, if set, gets what a job with DryRun found, as text.
	Preview io.Writer
}

// Run runs a job, or resumes it, in this process. If ctx ends first, it lets finished work land and
// returns ctx's error. Rejects are no error: the receipt counts them.
//
// The receipt is filled in also when there is an error. The job's passwords and tokens are masked in
// both, and in the log.
func (r Runner) Run(ctx context.Context, j Job) (Receipt, error) {
	defer secret.Hold(engine.JobSecrets(j))()
	functions, err := codesOf(r.Functions)
	known := slices.ContainsFunc(functions, func(c job.Code) bool { return c.Text == j.Function })
	if err == nil && j.Function != "" && !known && j.Workers == nil && j.NATS == "" {
		err = job.Usagef("the Runner has no function %q; to wait for workers that have it, set Workers to 0",
			j.Function)
	}
	if err != nil {
		return Receipt{State: Failed, Error: err.Error()}, err
	}
	e := engine.Engine{Functions: functions}
	if r.Log != nil {
		masked := zerolog.SyncWriter(secret.JSONWriter{Out: r.Log})
		e.Log = zerolog.New(masked).Level(zerolog.InfoLevel).With().Timestamp().Logger()
	}
	if r.Preview != nil {
		e.Show = func(p job.Preview) { engine.Warn(e.Log, report.Preview(r.Preview, p)) }
	}
	receipt, err := e.Run(ctx, j)
	switch {
	case err == nil:
		return receipt, nil
	case ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, ctx.Err())):
		return receipt, ctx.Err()
	case job.IsUsage(err):
		return receipt, &UsageError{Message: secret.Mask(err.Error())}
	}
	return receipt, errors.New(secret.Mask(err.Error()))
}
