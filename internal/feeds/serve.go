package feeds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/database"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/ledger"
)

const (
	// tickEvery is how often an instance reads for_each and looks for due feeds. It also looks
	// whenever one of its own ends.
	tickEvery = 2 * time.Second
	// leaseTerm is how long a dead instance's feed waits for another. It outlasts a short failover.
	leaseTerm = 30 * time.Second
	// enrollEvery is how often an instance tells the ledger that its feeds still exist.
	enrollEvery = 24 * time.Hour
)

// Options is what an instance needs.
type Options struct {
	File   *File
	DB     *database.DB // has the leases and the history, and answers for_each
	Runner Runner
	Log    zerolog.Logger
	Once   bool // run what is due, each feed at most once, and return
}

// Instance is one of the processes that share a file's feeds.
type Instance struct {
	Options
	ledger     *ledger.Ledger
	name       string
	tick, term time.Duration
	listing    atomic.Pointer[[]job.Feed]
	background sync.WaitGroup

	// The rest belongs to Serve's goroutine.
	feeds    []feed
	enrolled time.Time
	faults   map[string]bool // the entries whose fault has been reported
	running  map[string]bool
	tried    map[string]bool // with Once
	failed   []string        // with Once
	ended    chan ending
}

type ending struct {
	feed string
	good bool
}

// New returns an instance that has yet to serve.
func New(o Options) *Instance {
	host, _ := os.Hostname() // the process id will do
	return &Instance{
		Options: o, ledger: ledger.New(o.DB), name: fmt.Sprintf("%.200s:%d", host, os.Getpid()),
		tick: tickEvery, term: leaseTerm,
		faults: map[string]bool{}, running: map[string]bool{}, tried: map[string]bool{}, ended: make(chan ending),
	}
}

// Feeds returns the file's feeds as the instance last saw them, for the page. It does not wait.
func (in *Instance) Feeds() []job.Feed {
	if listing := in.listing.Load(); listing != nil {
		return *listing
	}
	return nil
}

// Serve runs feeds as they come due. It first refuses a wrong file, with a job.UsageError. When
// ctx ends it interrupts its feeds, leaves them for any instance to resume, and returns ctx's
// error. With Once, it returns an error if a feed failed.
func (in *Instance) Serve(ctx context.Context) error {
	defer in.background.Wait()
	if err := in.check(ctx); err != nil {
		return err
	}
	ticker := time.NewTicker(in.tick)
	defer ticker.Stop()
	in.expand(ctx)
	in.Log.Info().Int("feeds", len(in.feeds)).Str("instance", in.name).Msg("serving")
	var failure, logged error
	for ctx.Err() == nil && failure == nil {
		waiting, err := in.start(ctx)
		if in.Once && (err != nil || waiting == 0 && len(in.running) == 0) {
			failure = err
			break
		}
		if err != nil && ctx.Err() == nil && (logged == nil || err.Error() != logged.Error()) {
			in.Log.Error().Err(err).Msg("cannot look for due feeds; trying on")
		}
		logged = err
		select {
		case <-ctx.Done():
		case e := <-in.ended:
			in.note(e)
		case <-ticker.C:
			in.expand(ctx)
		}
	}
	for len(in.running) > 0 {
		in.note(<-in.ended)
	}
	if len(in.failed) > 0 && failure == nil {
		slices.Sort(in.failed)
		failure = fmt.Errorf("failed: %s; `streamer status` says why", strings.Join(slices.Compact(in.failed), ", "))
	}
	return cmp.Or(ctx.Err(), failure)
}

func (in *Instance) note(e ending) {
	delete(in.running, e.feed)
	if in.Once && !e.good {
		in.failed = append(in.failed, e.feed)
	}
}

// check refuses an entry that gives no feed that could run. One bad row among good ones is left to
// fail by itself, so that one client's data cannot keep the others' feeds from running.
func (in *Instance) check(ctx context.Context) error {
	// Plain entries come first, since they are checked without a database.
	for _, plain := range []bool{true, false} {
		for _, e := range in.File.entries {
			if plain != (len(e.forEach().Values) == 0) {
				continue
			}
			if err := in.checkEntry(ctx, e); err != nil {
				return err
			}
		}
		if plain {
			if err := in.await(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// await returns once the ledger answers. Without Once it waits for a database that is not up yet.
func (in *Instance) await(ctx context.Context) error {
	read := func() error {
		_, err := in.ledger.Roster(ctx)
		return err
	}
	if in.Once {
		return read()
	}
	var once sync.Once
	return database.Retry(ctx, func(err error) {
		once.Do(func() { in.Log.Warn().Err(err).Msg("waiting for the database") })
	}, read)
}

func (in *Instance) checkEntry(ctx context.Context, e entry) error {
	feeds, failure := in.File.feeds(ctx, in.DB, e)
	for _, f := range feeds {
		err := f.broken
		if err == nil {
			err = in.checkOptions(f)
		}
		if err == nil {
			return nil
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

func (in *Instance) checkOptions(f feed) error {
	if err := in.Runner.Check(f.sources, f.options); err != nil {
		return job.Usagef("%s", f.secrets.hide(placed(in.File.path, f.line, err).Error()))
	}
	return nil
}

// expand reads every for_each again. An entry whose query fails has no feeds until it works.
func (in *Instance) expand(ctx context.Context) {
	in.feeds = nil
	positions := map[string]int{}
	for _, e := range in.File.entries {
		feeds, err := in.File.feeds(ctx, in.DB, e)
		if ctx.Err() == nil {
			in.report(ctx, e, err)
		}
		for _, f := range feeds {
			if i, ok := positions[f.name]; ok {
				in.feeds[i].broken = placed(in.File.path, e.line,
					errors.New("two feeds have this name; put columns in the name that tell the rows of for_each apart"))
				continue
			}
			positions[f.name] = len(in.feeds)
			in.feeds = append(in.feeds, f)
		}
	}
}

// report tells of an entry's fault when it first appears.
func (in *Instance) report(ctx context.Context, e entry, fault error) {
	if fault == nil {
		delete(in.faults, e.name)
		return
	}
	if in.faults[e.name] {
		return
	}
	in.faults[e.name] = true
	in.Log.Error().Str("feed", e.name).Msg(fault.Error())
	if in.Once {
		in.failed = append(in.failed, e.name)
	}
	if f, err := in.File.feed(e, nil); err == nil {
		in.background.Go(func() { in.notify(ctx, f, failure{Feed: e.name, Error: fault.Error()}) })
	}
}

// start claims and starts the due feeds that there is room for, and returns how many were due.
func (in *Instance) start(ctx context.Context) (waiting int, err error) {
	roster, err := in.enroll(ctx)
	if err != nil {
		return 0, err
	}
	choose := func(roster ledger.Roster) []string {
		names, running := due(in.feeds, roster)
		names = slices.DeleteFunc(names, func(name string) bool { return in.running[name] || in.tried[name] })
		waiting = len(names)
		return names[:min(len(names), max(in.File.concurrency-max(running, len(in.running)), 0))]
	}
	if len(choose(roster)) > 0 {
		leases, err := in.ledger.Claim(ctx, in.name, in.term, choose)
		if err != nil {
			return 0, err
		}
		for _, lease := range leases {
			f := in.feeds[slices.IndexFunc(in.feeds, func(f feed) bool { return f.name == lease.Feed })]
			in.running[f.name], in.tried[f.name] = true, in.Once
			go func() { in.ended <- ending{feed: f.name, good: in.run(ctx, f, lease)} }()
		}
	}
	return waiting, in.list(ctx)
}

// enroll gives the ledger the feeds that it lacks or has otherwise, and returns the roster.
func (in *Instance) enroll(ctx context.Context) (ledger.Roster, error) {
	roster, err := in.ledger.Roster(ctx)
	if err != nil {
		return roster, err
	}
	all := roster.Now.Sub(in.enrolled) > enrollEvery
	var changed []ledger.Feed
	for _, f := range in.feeds {
		if stored := roster.Feeds[f.name]; all || stored.Schedule != f.schedule.String() || stored.Target != f.target() {
			changed = append(changed, enrollment(f, roster))
		}
	}
	if len(changed) == 0 {
		return roster, nil
	}
	if err := in.ledger.Enroll(ctx, changed); err != nil {
		return roster, err
	}
	if all {
		in.enrolled = roster.Now
	}
	return in.ledger.Roster(ctx)
}

func (in *Instance) list(ctx context.Context) error {
	listing, err := in.ledger.Feeds(ctx)
	if err != nil {
		return err
	}
	own := map[string]bool{}
	for _, f := range in.feeds {
		own[f.name] = true
	}
	listing = slices.DeleteFunc(listing, func(f job.Feed) bool { return !own[f.Name] })
	in.listing.Store(&listing)
	return nil
}
