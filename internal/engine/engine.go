// Package engine assembles a job from its options and runs it: the streamer, with its own workers,
// writers and NATS server. The command line, feeds and the public package all start jobs here. It
// may import any package of the product but those three.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/db/dialects"
	"github.com/towline/towline/internal/function"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/options"
	"github.com/towline/towline/internal/report"
	"github.com/towline/towline/internal/secret"
	"github.com/towline/towline/internal/streamer"
)

// announceAfter is how long a job runs before it is worth saying how to attach a worker.
const announceAfter = time.Second

// Engine is what a caller lends to its jobs. Each field may be left out.
type Engine struct {
	Log zerolog.Logger
	// Network is shared by several jobs. Without it, each job opens its own.
	Network *Network
	// Watch is called as a job starts, and what it returns as the job ends.
	Watch func(status func() job.Status) (ended func())
	// Show gets what a dry run found.
	Show func(job.Preview)
	// Functions are the Go functions that this process has.
	Functions []job.Code
	// Resume spells the command that resumes a job which ended so.
	Resume func(job.Receipt) string
}

// Check says what is wrong with the options, without reading a source or touching a database.
func Check(o options.Job) error {
	spec, err := o.Spec()
	if err == nil {
		err = function.CheckExpressions(spec.Function, spec.Target)
	}
	if err = errors.Join(err, CheckCounts(0, o.Workers, o.Writers)); err != nil || o.DB == "" {
		return err
	}
	database, err := dialects.Open(db.Options{URL: o.DB, PasswordFile: o.DBPasswordFile}) // which does not connect
	if err != nil {
		return err
	}
	return database.Close()
}

// Run runs a job, or resumes it, until it ends or ctx does. The receipt of a job that could not
// start has no Job.
func (e Engine) Run(ctx context.Context, o options.Job) (job.Receipt, error) {
	started := time.Now()
	receipt, err := e.run(e.Log.WithContext(ctx), o) // sources say when they try again
	receipt.Seconds = time.Since(started).Seconds()
	switch {
	case receipt.State != "":
	case errors.Is(err, context.Canceled):
		receipt.State = job.Interrupted
	default:
		receipt.State, receipt.Error = job.Failed, err.Error()
	}
	return secret.MaskAll(receipt), err
}

func (e Engine) run(ctx context.Context, o options.Job) (receipt job.Receipt, err error) {
	n := e.Network
	t, err := newTask(ctx, o, e.Functions, o.NATS != "" || n != nil && n.server == nil)
	if err != nil {
		return receipt, err
	}
	defer t.close()

	if n == nil {
		if n, err = OpenNetwork(ctx, o.Network, t.joinName(o), e.Log); err != nil {
			return receipt, err
		}
		defer func() {
			unbegun := receipt.State == job.Failed && receipt.Read == 0 && !n.inherited
			Warn(e.Log, n.Close(receipt.State == job.Done || unbegun))
		}()
	}
	status := e.statusOf(t, o, n)
	attach := status().Commands.Attach
	board := func() report.Board { return report.Board{Jobs: []job.Status{status()}} }
	stopPage, err := ServePage(ctx, o.Page, e.Log, board, n.Conn, t.workers, t.writers)
	if err != nil {
		return receipt, err
	}
	defer stopPage()
	if e.Watch != nil {
		defer e.Watch(status)()
	}

	if attach != "" && e.Network == nil {
		after := announceAfter
		if t.workers == nil || !n.passing {
			after = 0
		}
		defer time.AfterFunc(after, func() { Announce(e.Log, attach) }).Stop()
	}
	return t.run(ctx, streamer.Options{
		Conn: n.Conn, Log: e.Log, Attach: attach, Last: e.Network == nil && n.passing && n.server != nil,
		Window: int64(cmp.Or(o.Window, streamer.DefaultWindow)), Database: o.Database,
		Show: func(p job.Preview) {
			if e.Show != nil {
				e.Show(secret.MaskAll(p))
			}
		},
	})
}

// joinName tells a task's join file from that of the same job run into another database. A dry run
// has none, and so leaves alone any real run beside it.
func (t *task) joinName(o options.Job) string {
	if o.DryRun {
		return ""
	}
	if t.db == nil {
		return t.job.ID
	}
	return fmt.Sprintf("%s-%04x", t.job.ID, uint16(xxhash.Sum64String(t.db.Label())))
}
