package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/towline/towline/internal/database"
	"github.com/towline/towline/internal/feeds"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/report"
	"github.com/towline/towline/internal/streamer"
)

// endedShown is how many ended runs stay on the page. The feeds' history has the rest.
const endedShown = 5

type serveFlags struct {
	db      database.Options
	network networkFlags
	page    pageFlags
	once    bool
}

func serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve FEEDS.yaml",
		Short: "Run named feeds on their schedules",
		Long: `Run the feeds in a file on their schedules. Any number of instances may share
one file and one database: a due feed runs on exactly one, and another resumes
it if that one dies.`,
		Example: `  streamer serve feeds.yaml --db mysql://app@db/shop --http :8080
  streamer serve feeds.yaml --db mysql://app@db/shop --once`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return job.Usagef("name one feeds file")
			}
			return f.serve(cmd, args[0])
		},
	}
	cmd.Flags().SortFlags = false
	addDatabaseFlags(cmd.Flags(), &f.db, "the `DATABASE` of the leases and the history, and of feeds that name no other (default "+defaultDatabase+")")
	cmd.Flags().BoolVar(&f.once, "once", false, "run what is due and exit, for cron")
	f.page.add(cmd.Flags(), "the live page, /metrics and /healthz")
	f.network.add(cmd.Flags())
	return cmd
}

func (f *serveFlags) serve(cmd *cobra.Command, path string) error {
	ctx, log := cmd.Context(), newLogger(cmd, cmd.ErrOrStderr())
	file, err := loadFeeds(path)
	if err != nil {
		return err
	}
	f.db.URL = cmp.Or(f.db.URL, defaultDatabase)
	db, err := openTarget(ctx, f.db, log)
	if err != nil {
		return err
	}
	defer db.Close()

	absolute, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	n, err := f.network.open(ctx, fmt.Sprintf("serve-%016x", xxhash.Sum64String(absolute)), log)
	if err != nil {
		return err
	}
	defer func() { warn(log, n.close(false)) }()
	if attach := n.attach(""); attach != "" && !f.once {
		log.Info().Msg("to attach a worker: " + attach)
	}

	runner := &feedRunner{db: f.db, network: n, log: log}
	instance := feeds.New(feeds.Options{File: file, DB: db, Runner: runner, Log: log, Once: f.once})
	stopPage, err := f.page.serve(ctx, log, report.Options{
		Board: func() report.Board { return report.Board{Jobs: runner.statuses(), Feeds: instance.Feeds()} },
	}, n.conn, nil, nil)
	if err != nil {
		return err
	}
	defer stopPage()

	err = instance.Serve(ctx)
	if !f.once && errors.Is(err, context.Canceled) {
		return nil // being told to stop is how a service ends
	}
	return err
}

// loadFeeds reads a feeds file, and takes its credentials out of the environment that programs inherit.
func loadFeeds(path string) (*feeds.File, error) {
	taken := map[string]string{}
	file, err := feeds.Load(path, func(name string) (string, bool) {
		if value, ok := taken[name]; ok {
			return value, true
		}
		return os.LookupEnv(name)
	})
	if err != nil {
		return nil, err
	}
	for _, name := range file.Private() {
		taken[name] = os.Getenv(name)
		err = errors.Join(err, os.Unsetenv(name))
	}
	return file, err
}

// feedRunner runs feeds as streamer run would, on one connection.
type feedRunner struct {
	db      database.Options
	network *network
	log     zerolog.Logger

	mu      sync.Mutex
	running []*streamer.Job
	ended   []job.Status // the latest first
}

// parse reads a feed's options as the flags that they are.
func (r *feedRunner) parse(options []feeds.Option) (*jobFlags, error) {
	f, all := &jobFlags{}, pflag.NewFlagSet("run", pflag.ContinueOnError)
	var g groups
	f.add(&g)
	g.addTo(all)
	flags := pflag.NewFlagSet("feed", pflag.ContinueOnError)
	all.VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"name", "dry-run", "restart", "database"}, flag.Name) {
			flags.AddFlag(flag)
		}
	})
	for _, o := range options {
		flag := flags.Lookup(o.Name)
		if flag == nil {
			return nil, o.Errorf("a feed has no option %q%s", o.Name, cmp.Or(suggest(flags, o.Name, ""), "; `streamer run --help` lists them"))
		}
		if _, repeats := flag.Value.(pflag.SliceValue); !repeats && len(o.Values) > 1 {
			return nil, o.Errorf("%s takes one value", o.Name)
		}
		for _, value := range o.Values {
			if err := flags.Set(o.Name, value); err != nil {
				return nil, o.Errorf("%s %s", o.Name, wanted(err))
			}
		}
	}
	if f.db.URL == "" {
		f.db = r.db
	}
	return f, nil
}

// Check implements feeds.Runner.
func (r *feedRunner) Check(sources []string, options []feeds.Option) error {
	f, err := r.parse(options)
	if err != nil {
		return err
	}
	if _, err = f.check(sources); err != nil || f.db.URL == "" {
		return err
	}
	db, err := database.Open(f.db) // which does not connect
	if err != nil {
		return err
	}
	return db.Close()
}

// Run implements feeds.Runner.
func (r *feedRunner) Run(ctx context.Context, feed string, sources []string, options []feeds.Option) (job.Receipt, error) {
	f, err := r.parse(options)
	if err != nil {
		return job.Receipt{}, err
	}
	f.spec.Name = feed
	log := r.log.With().Str("feed", feed).Logger()
	ctx = log.WithContext(ctx) // for sources, which say when they try again
	t, err := f.newTask(ctx, sources, r.network.server == nil)
	if err != nil {
		words := slices.Clone(sources)
		for _, o := range options {
			words = append(words, o.Values...)
		}
		return job.Receipt{}, errors.New(redact(err.Error(), words...))
	}
	defer t.close()
	defer r.show(t.job)()
	return t.run(ctx, streamer.Options{
		Conn: r.network.conn, Log: log, Attach: r.network.attach(t.exec),
	})
}

// show puts a job on the page, and returns what to call when it has ended.
func (r *feedRunner) show(j *streamer.Job) (ended func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running = append(r.running, j)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.running = slices.DeleteFunc(r.running, func(other *streamer.Job) bool { return other == j })
		r.ended = append([]job.Status{j.Status()}, r.ended[:min(len(r.ended), endedShown-1)]...)
	}
}

func (r *feedRunner) statuses() (statuses []job.Status) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, j := range r.running {
		statuses = append(statuses, j.Status())
	}
	return append(statuses, r.ended...)
}
