package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/spf13/pflag"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/streamer"
	"github.com/towline/towline/internal/worker"
	"github.com/towline/towline/internal/writer"
)

const (
	defaultWriters = 3
	// maxWorkers and maxWriters are far above real use, and keep a typing slip from starting
	// processes and connections without end.
	maxWorkers = 4096
	maxWriters = 64
	// discardLedger is in the user's state folder, so that a job with no table to keep its ledger
	// beside resumes from any folder.
	discardLedger = "discard.db"
)

// jobFlags are the flags of one job, on the command line or in a feeds file.
type jobFlags struct {
	specFlags
	db       db.Options
	database string
	window   size
	replicas replicaFlags

	workers, writers int
	cluster          *pflag.FlagSet
}

func (f *jobFlags) add(g *groups) {
	target := g.group("Target")
	addDatabaseFlags(target, &f.db, "the target's `DATABASE`: mysql://user:password@host:3306/db, or an SQLite file (default "+defaultDatabase+")")
	f.addTarget(target)
	f.replicas.add(target)
	f.addReading(g.group("Files"))
	f.addQuery(g.group("Queries"))
	f.addFunction(g.group("Function"))
	f.addRun(g.group("Run"))

	f.cluster, f.window = g.group("Cluster"), streamer.DefaultWindow
	f.cluster.IntVar(&f.workers, "workers", 0, "run `N` workers in this process (default: one for each core; none with --nats)")
	f.cluster.IntVar(&f.writers, "writers", defaultWriters, "run `N` writers in this process (with --nats, only if --db is given)")
	f.cluster.StringVar(&f.database, "database", "", "without --db, which database to use if writers point at several: its `NAME`, or host/name")
	f.cluster.Var(&f.window, "window", "how much may be under way between the source and the commit")
}

// task is a job with the workers and writers that run inside its streamer.
type task struct {
	job     *streamer.Job
	flags   *jobFlags
	exec    string
	db      *db.DB // nil without writers
	scratch string // a folder to remove at the end
	workers *worker.Pool
	writers *writer.Pool

	stopPacing func()
}

func checkCount(flag string, n, least, most int) error {
	if n < least || n > most {
		return job.Usagef("--%s must be from %d to %d", flag, least, most)
	}
	return nil
}

// check returns the job that the flags state, without looking at its sources or its database.
func (f *jobFlags) check(sources []string) (job.Spec, error) {
	spec, err := f.build(sources)
	return spec, errors.Join(err, checkCount("workers", f.workers, 0, maxWorkers), checkCount("writers", f.writers, 0, maxWriters))
}

// newTask finds the job's sources. On the user's own NATS, its members are expected to be there.
func (f *jobFlags) newTask(ctx context.Context, sources []string, ownNATS bool) (t *task, err error) {
	spec, err := f.check(sources)
	if err != nil {
		return nil, err
	}
	workers, writers := f.workers, f.writers
	if !f.cluster.Changed("workers") && !ownNATS {
		workers = runtime.GOMAXPROCS(0)
	}
	switch {
	case f.db.URL != "" && (writers == 0 || f.database != ""):
		return nil, job.Usagef("--db starts writers in this process, so it cannot go with --writers 0 or --database")
	case f.db.URL != "":
	case ownNATS && writers > 0 && f.cluster.Changed("writers"):
		return nil, job.Usagef("with --nats, --writers needs --db")
	case ownNATS || writers == 0 || f.database != "":
		writers = 0
	case spec.Target.Discard:
		if f.db.URL, err = statePath(discardLedger); err != nil {
			return nil, job.Usagef("--discard needs a place for its ledger (%v); name a file with --db", err)
		}
	default:
		f.db.URL = defaultDatabase
	}

	if path := strings.TrimPrefix(f.db.URL, "sqlite://"); !strings.Contains(path, "://") {
		spec.Reading.Database = path
	}
	spec.Reading.Query.Target.URL, spec.Reading.Query.Target.PasswordFile = f.db.URL, f.db.PasswordFile

	if writers == 0 && len(f.replicas.options.URLs) > 0 {
		return nil, job.Usagef("--replica slows the writers of its own process, and this one has none: give it to each writer")
	}
	pace, stopPacing, err := f.replicas.open(ctx)
	if err != nil {
		return nil, err
	}
	t = &task{flags: f, exec: spec.Function.Exec, stopPacing: stopPacing}
	if t.job, err = streamer.New(ctx, spec); err != nil {
		stopPacing()
		return nil, err
	}
	if workers > 0 {
		t.workers = worker.NewPool(workers, []string{t.exec})
	}
	if writers > 0 {
		if err = t.openDatabase(spec.DryRun); err != nil {
			t.close()
			return nil, err
		}
		t.writers = writer.NewPool(writers, t.db, pace)
	}
	return t, nil
}

// openDatabase opens --db. A dry run must not create an SQLite file, so it gets an empty one
// elsewhere in place of one that is missing.
func (t *task) openDatabase(dryRun bool) (err error) {
	if t.db, err = db.Open(t.flags.db); err != nil || !dryRun || !t.db.IsSQLite() {
		return err
	}
	if _, err := os.Stat(t.db.Label()); !errors.Is(err, os.ErrNotExist) {
		return nil
	}
	_ = t.db.Close() // it has not connected
	if t.scratch, err = os.MkdirTemp("", "towline"); err == nil {
		t.db, err = db.Open(db.Options{URL: filepath.Join(t.scratch, defaultDatabase)})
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

// run runs the job, with its own members on the same connection as any others.
func (t *task) run(ctx context.Context, options streamer.Options) (job.Receipt, error) {
	options.Run, options.Window = protocol.NewID(), int64(t.flags.window)
	options.OwnWriter, options.Database = t.writers != nil, t.flags.database

	var roles []protocol.Role
	if t.workers != nil {
		roles = append(roles, t.workers)
	}
	if t.writers != nil {
		roles = append(roles, t.writers)
	}
	attending, stop := context.WithCancel(context.WithoutCancel(ctx))
	var members sync.WaitGroup
	defer members.Wait()
	defer stop()
	for _, role := range roles {
		members.Go(func() { warn(options.Log, protocol.Attend(attending, options.Conn, role, options.Run, options.Log)) })
	}
	return t.job.Run(ctx, options)
}
