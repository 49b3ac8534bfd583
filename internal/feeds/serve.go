package feeds

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/ledger"
)

const (
	// onceOutage is how long Once goes on without a database that it has had. It outlasts a restart.
	onceOutage = time.Minute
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
	DB     *db.DB // has the leases and the history, and answers for_each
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
	trouble    trouble
	background sync.WaitGroup

	// The rest belongs to Serve's goroutine.
	feeds    []feed
	enrolled time.Time
	running  map[string]bool
	tried    map[string]bool // with Once
	next     []string        // the first of the feeds that were due when last read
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
		tick: tickEvery, term: leaseTerm, trouble: trouble{entries: map[string]error{}},
		running: map[string]bool{}, tried: map[string]bool{}, ended: make(chan ending),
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
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	in.background.Go(func() { in.watchDatabase(watching) })
	if err := in.check(ctx); err != nil {
		return err
	}
	ticker := time.NewTicker(in.tick)
	defer ticker.Stop()
	in.expand(ctx)
	in.Log.Info().Int("feeds", len(in.feeds)).Str("instance", in.name).Msg("serving")
	var failure, logged error
	var looked time.Time // when that last worked
	for step := in.look; ctx.Err() == nil && failure == nil; {
		waiting, err := step(ctx)
		if err == nil || looked.IsZero() && len(in.tried) > 0 {
			looked = time.Now()
		} else if in.Once && (db.Classify(err) != db.Redo || time.Since(looked) > onceOutage) {
			failure = fmt.Errorf("cannot look for due feeds in %s: %w", in.DB.Label(), err)
			break
		}
		if in.Once && err == nil && waiting == 0 && len(in.running) == 0 {
			break
		}
		if err != nil && ctx.Err() == nil && (logged == nil || err.Error() != logged.Error()) {
			in.Log.Error().Err(err).Msg("cannot look for due feeds; trying on")
		}
		logged = err
		in.trouble.update(func() { in.trouble.look = err })
		select {
		case <-ctx.Done():
		case e := <-in.ended:
			if in.note(e); err == nil { // the feeds are enrolled, and there may be thousands
				step = in.start
			}
		case <-ticker.C:
			in.expand(ctx)
			step = in.look
		}
	}
	for len(in.running) > 0 {
		in.note(<-in.ended)
	}
	if in.Once && len(in.tried) == 0 && failure == nil {
		in.Log.Info().Msg("no feed is due; `streamer status` shows when each will be")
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

// look brings the ledger and the listing up to date around a start.
func (in *Instance) look(ctx context.Context) (waiting int, err error) {
	roster, err := in.enroll(ctx)
	if err != nil {
		return 0, err
	}
	chosen, waiting := in.choose(roster)
	if len(chosen) > 0 { // a claim locks the other instances out
		if waiting, err = in.start(ctx); err != nil {
			return 0, err
		}
	}
	return waiting, in.list(ctx)
}

// claimAmong is how many due feeds a claim reads beyond those it could start. Reading thousands
// for each run would take longer than small runs do.
const claimAmong = 100

// choose returns the due feeds that there is room for, and how many are due.
func (in *Instance) choose(roster ledger.Roster) (chosen []string, waiting int) {
	names, running := due(in.feeds, roster)
	names = slices.DeleteFunc(names, func(name string) bool { return in.running[name] || in.tried[name] })
	if len(names) > claimAmong || len(in.next) > 0 {
		in.next = names[:min(len(names), in.File.concurrency+claimAmong)]
	}
	return names[:min(len(names), max(in.File.concurrency-max(running, len(in.running)), 0))], len(names)
}

// start claims and starts what it chooses, and returns how many feeds were due.
func (in *Instance) start(ctx context.Context) (waiting int, err error) {
	among := in.next
	leases, err := in.ledger.Claim(ctx, in.name, in.term, among, func(roster ledger.Roster) (chosen []string) {
		chosen, waiting = in.choose(roster)
		return chosen
	})
	for _, lease := range leases {
		f := in.feeds[slices.IndexFunc(in.feeds, func(f feed) bool { return f.name == lease.Feed })]
		in.running[f.name], in.tried[f.name] = true, in.Once
		go func() { in.ended <- ending{feed: f.name, good: in.run(ctx, f, lease)} }()
	}
	if err == nil && len(among) > 0 && waiting == len(leases) { // those are used up, and others may be due
		in.next = nil
		more, err := in.start(ctx)
		return waiting + more, err
	}
	return waiting, err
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
		if stored := roster.Feeds[f.name]; all || stored.Schedule != f.schedule.String() || stored.Settings != f.digest() {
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
