package engine

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/db/dialects"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/options"
	"github.com/towline/towline/internal/streamer"
	"github.com/towline/towline/internal/worker"
	"github.com/towline/towline/internal/writer"
)

const (
	// DefaultWriters is how many writers a process runs for a job.
	DefaultWriters = 3
	// maxWorkers and maxWriters are far above real use, and keep a typing slip from starting
	// processes and connections without end.
	maxWorkers = 4096
	maxWriters = 64
)

// task is a job with the workers and writers that run inside its streamer.
type task struct {
	job     *streamer.Job
	db      *db.DB // nil without writers
	scratch string // a folder to remove at the end
	code    job.Code
	workers *worker.Pool
	writers *writer.Pool

	stopPacing func()
}

// CheckCounts refuses a number of workers or writers that is out of range. One that was not given is nil.
func CheckCounts(least int, workers, writers *int) error {
	if workers != nil && (*workers < least || *workers > maxWorkers) {
		return job.Usagef("--workers must be from %d to %d", least, maxWorkers)
	}
	if writers != nil && (*writers < least || *writers > maxWriters) {
		return job.Usagef("--writers must be from %d to %d", least, maxWriters)
	}
	return nil
}

// newTask finds the job's sources. On the user's own NATS, its members are expected to be there.
func newTask(ctx context.Context, o options.Job, functions []job.Code, ownNATS bool) (t *task, err error) {
	spec, err := o.Spec()
	if err = errors.Join(err, CheckCounts(0, o.Workers, o.Writers)); err != nil {
		return nil, err
	}
	workers, writers := *cmp.Or(o.Workers, new(0)), *cmp.Or(o.Writers, new(DefaultWriters))
	if o.Workers == nil && !ownNATS {
		workers = runtime.GOMAXPROCS(0)
		if o.InFlight > 0 {
			workers = 1 // so that the flag gives the whole number
		}
	}
	if at := slices.IndexFunc(functions, func(c job.Code) bool { return c.Text == o.Function }); at >= 0 {
		spec.Function.Code = functions[at]
	} else if o.Function != "" {
		// A dry run writes no join file, so no worker could come for the records of --limit.
		if o.Workers != nil && workers > 0 || o.DryRun && o.Limit > 0 && !ownNATS {
			return nil, job.Usagef("this process lacks the Go function %q, so it can run no workers; "+
				"attach workers that are built with it", o.Function)
		}
		workers = 0
	}
	switch {
	case o.DB != "" && (writers == 0 || o.Database != ""):
		return nil, job.Usagef("--db starts writers in this process, so it cannot go with --writers 0 or --database")
	case o.DB != "":
	case ownNATS && writers > 0 && o.Writers != nil:
		return nil, job.Usagef("with --nats, --writers needs --db")
	case ownNATS || writers == 0 || o.Database != "":
		writers = 0
	case o.Discard:
		if o.DB, err = StatePath(DiscardLedger); err != nil {
			return nil, job.Usagef("--discard needs a place for its ledger (%v); name a file with --db", err)
		}
	default:
		o.DB = DefaultDatabase
	}

	spec.Reading.Database = dialects.Path(o.DB)
	spec.Reading.Query.Target.URL, spec.Reading.Query.Target.PasswordFile = o.DB, o.DBPasswordFile

	if writers == 0 && len(o.Replica) > 0 {
		return nil, job.Usagef("--replica slows the writers of its own process, and this one has none: " +
			"give it to each writer")
	}
	pace, stopPacing, err := OpenReplicas(ctx, o.Replicas)
	if err != nil {
		return nil, err
	}
	t = &task{code: spec.Function.Code, stopPacing: stopPacing}
	if t.job, err = streamer.New(ctx, spec); err != nil {
		stopPacing()
		return nil, err
	}
	if workers > 0 {
		t.workers = worker.NewPool(workers, []job.Code{t.code})
	}
	if writers > 0 {
		if err = t.openDatabase(o); err != nil {
			t.close()
			return nil, err
		}
		t.writers = writer.NewPool(writers, t.db, pace)
	}
	return t, nil
}

// openDatabase opens --db. A dry run must not create a file, so it gets an empty one
// elsewhere in place of one that is missing.
func (t *task) openDatabase(o options.Job) (err error) {
	t.db, err = dialects.Open(db.Options{URL: o.DB, PasswordFile: o.DBPasswordFile})
	if err != nil || !o.DryRun || t.db.File() == "" {
		return err
	}
	if _, err := os.Stat(t.db.File()); !errors.Is(err, os.ErrNotExist) {
		return nil
	}
	_ = t.db.Close() // it has not connected
	if t.scratch, err = os.MkdirTemp("", "towline"); err == nil {
		t.db, err = dialects.Open(db.Options{URL: filepath.Join(t.scratch, DefaultDatabase)})
	}
	return err
}

// close frees what the task read and wrote through. All that matters is committed by then.
func (t *task) close() {
	_ = t.job.Close()
	t.stopPacing()
	if t.db != nil {
		_ = t.db.Close()
	}
	if t.scratch != "" {
		_ = os.RemoveAll(t.scratch)
	}
}
