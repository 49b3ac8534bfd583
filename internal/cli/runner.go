package cli

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/feeds"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/secret"
	"github.com/towline/towline/internal/streamer"
)

// endedShown is how many ended runs stay on the page. The feeds' history has the rest.
const endedShown = 5

// feedRunner runs feeds as streamer run would, on one connection.
type feedRunner struct {
	db      db.Options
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
		if !slices.Contains([]string{"name", "dry-run", "restart", "limit", "database"}, flag.Name) {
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
	database, err := db.Open(f.db) // which does not connect
	if err != nil {
		return err
	}
	return database.Close()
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
		return job.Receipt{}, err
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
		last := secret.MaskAll(j.Status()) // while the feed's secrets are held
		r.mu.Lock()
		defer r.mu.Unlock()
		r.running = slices.DeleteFunc(r.running, func(other *streamer.Job) bool { return other == j })
		r.ended = append([]job.Status{last}, r.ended[:min(len(r.ended), endedShown-1)]...)
	}
}

func (r *feedRunner) statuses() (statuses []job.Status) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, j := range r.running {
		statuses = append(statuses, secret.MaskAll(j.Status())) // the feed may end before the page is made
	}
	return append(statuses, r.ended...)
}
