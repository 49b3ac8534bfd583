package feeds

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/feeds/leases"
	"github.com/towline/towline/internal/job"
)

const (
	// onceOutage is how long Once goes on without a database that it has had. It outlasts a restart.
	onceOutage = time.Minute
	// tickEvery is how often an instance reads for_each and looks for due feeds. It also looks
	// whenever one of its own ends.
	tickEvery = 2 * time.Second
	// leaseTerm is how long a dead instance's feed waits for another. It outlasts a short failover.
	leaseTerm = 30 * time.Second
)

// Options is what an instance needs.
type Options struct {
	File   *File
	DB     *db.DB // has the leases and the history, and answers for_each
	Runner Runner
	Log    zerolog.Logger
	Once   bool // run what is due, each feed at most once, and return
	// Watched says that Status will be called.
	Watched bool
	// Reload asks for the file to be read again.
	Reload <-chan os.Signal
	// Adopt is called with each file that comes into force.
	Adopt func(*File)
}

// Instance is one of the processes that share a file's feeds.
type Instance struct {
	Options
	leases     *leases.Store
	name       string
	tick, term time.Duration
	watch      watch
	background sync.WaitGroup

	// The rest belongs to Serve's goroutine.
	lineup
	queue             []*feed // those that were due at the last look, and have not started
	running           map[string]bool
	ended             chan ending
	started, enrolled time.Time
	caughtUp          bool            // with the feeds that were due when it started
	failingSince      time.Time       // to look for due feeds
	tried             map[string]bool // with Once
	tally             tally           // with Once
}

type ending struct {
	feed string
	run  job.FeedRun
}

// New returns an instance that has yet to serve.
func New(o Options) *Instance {
	host, _ := os.Hostname() // the process id will do
	return &Instance{
		Options: o, leases: leases.New(o.DB), name: fmt.Sprintf("%.200s:%d", host, os.Getpid()),
		tick: tickEvery, term: leaseTerm, started: time.Now(), watch: watch{faults: map[string]error{}},
		running: map[string]bool{}, tried: map[string]bool{}, ended: make(chan ending),
	}
}

// Serve runs feeds as they come due. It first refuses a wrong file, with a job.UsageError. When
// ctx ends it interrupts its feeds, leaves them for any instance to resume, and returns ctx's
// error. With Once, it returns an error if a feed had trouble.
func (in *Instance) Serve(ctx context.Context) error {
	defer in.background.Wait()
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	if in.Watched {
		in.background.Go(func() { in.watchDatabase(watching) })
	}
	if err := in.adopt(ctx, in.File); err != nil {
		return err
	}
	in.Log.Info().Int("feeds", len(in.feeds)).Str("instance", in.name).Msg("serving")
	err := in.loop(ctx)
	for len(in.running) > 0 {
		in.note(<-in.ended)
	}
	if err == nil && len(in.tried) == 0 {
		in.Log.Info().Msg("no feed is due; `streamer status` shows when each will be")
	}
	return cmp.Or(ctx.Err(), err, in.tally.err("; `streamer status` says why"))
}

// loop takes a step after each event, until ctx ends or, with Once, nothing is left to do.
func (in *Instance) loop(ctx context.Context) error {
	ticker := time.NewTicker(in.tick)
	defer ticker.Stop()
	for ctx.Err() == nil {
		err := in.step(ctx)
		if in.Once && err == nil && len(in.queue)+len(in.running) == 0 {
			return nil
		}
		if err := in.endure(ctx, err); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case e := <-in.ended:
			in.note(e)
		case <-ticker.C:
			in.setLineup(ctx, in.File.lineUp(ctx, in.DB))
		case <-in.Reload:
			in.reload(ctx)
		}
	}
	return ctx.Err()
}

// endure takes how a step went, and returns an error when Once should give up.
func (in *Instance) endure(ctx context.Context, err error) error {
	before := in.watch.look // which only this goroutine changes
	in.watch.update(func() { in.watch.look = err })
	if err == nil || ctx.Err() != nil {
		return nil //nolint:nilerr // the loop ends with ctx
	}
	if before == nil {
		in.failingSince = time.Now()
	}
	if in.Once && (db.Classify(err) != db.Redo || time.Since(in.failingSince) > onceOutage) {
		return fmt.Errorf("cannot look for due feeds in %s: %w", in.DB.Label(), err)
	}
	if before == nil || before.Error() != err.Error() {
		in.Log.Error().Err(err).Msg("cannot look for due feeds; trying on")
	}
	return nil
}

func (in *Instance) note(e ending) {
	delete(in.running, e.feed)
	if in.Once {
		in.tally.add(e.feed, e.run)
	}
}
