package feeds

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/towline/towline/internal/feeds/leases"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/phrase"
)

const (
	// enrollEvery is how often an instance tells the ledger that its feeds still exist.
	enrollEvery = 24 * time.Hour
	// claimAmong is how many queued feeds a claim reads. Reading thousands for each run would take
	// longer than small runs do.
	claimAmong = 100
)

// step starts as many due feeds as there is room for. It looks for them only if the queue has run out.
func (in *Instance) step(ctx context.Context) error {
	if err := in.startQueued(ctx); err != nil || len(in.queue) > 0 {
		return err
	}
	roster, err := in.enroll(ctx)
	if err != nil {
		return err
	}
	in.queue = in.startable(in.feeds, roster)
	if err := in.tellOverdue(ctx, roster); err != nil {
		return err
	}
	if in.room(roster) > 0 { // a claim locks the other instances out
		if err := in.startQueued(ctx); err != nil {
			return err
		}
	}
	return in.list(ctx)
}

func (in *Instance) startable(among []*feed, roster leases.Roster) []*feed {
	return slices.DeleteFunc(in.due(among, roster),
		func(f *feed) bool { return in.running[f.name] || in.tried[f.name] })
}

// room returns how many more feeds may run, on all instances together.
func (in *Instance) room(roster leases.Roster) int {
	return max(in.File.concurrency-max(in.lineup.running(roster), len(in.running)), 0)
}

// startQueued claims and starts feeds from the head of the queue, until it is empty or there is no room.
// It drops those that another instance has run meanwhile.
func (in *Instance) startQueued(ctx context.Context) error {
	for len(in.queue) > 0 {
		head := in.queue[:min(len(in.queue), claimAmong)]
		var waiting []*feed
		choose := func(roster leases.Roster) (names []string) {
			due := in.startable(head, roster)
			room := min(len(due), in.room(roster))
			for _, f := range due[:room] {
				names = append(names, f.name)
			}
			waiting = due[room:]
			return names
		}
		claimed, err := in.leases.Claim(ctx, in.name, in.term, in.needs(head), choose)
		if err != nil {
			return err
		}
		for _, lease := range claimed {
			f := in.byName[lease.Feed]
			in.running[f.name], in.tried[f.name] = true, in.Once
			go func() { in.ended <- ending{feed: f.name, run: in.run(ctx, f, lease)} }()
		}
		in.queue = slices.Concat(waiting, in.queue[len(head):])
		if len(waiting) > 0 {
			break
		}
	}
	return nil
}

// enroll gives the ledger the feeds that it lacks or has otherwise, and returns the roster.
func (in *Instance) enroll(ctx context.Context) (leases.Roster, error) {
	roster, err := in.leases.Roster(ctx)
	if err != nil {
		return roster, err
	}
	all := roster.Now.Sub(in.enrolled) > enrollEvery
	var changed []leases.Feed
	for _, f := range in.feeds {
		stored := roster.Feeds[f.name]
		if all || stored.Schedule != f.schedule.String() || stored.Settings != f.digest() {
			changed = append(changed, enrollment(f, roster))
		}
	}
	if len(changed) == 0 {
		return roster, nil
	}
	if err := in.leases.Enroll(ctx, changed); err != nil {
		return roster, err
	}
	if all {
		in.enrolled = roster.Now
	}
	return in.leases.Roster(ctx)
}

// tellOverdue tells, once, of each feed that has been due for too long. Feeds are not judged while they
// queue for room, unless the queue has been stuck for long.
func (in *Instance) tellOverdue(ctx context.Context, roster leases.Roster) error {
	// Those that fell due while no instance was up first get their chance to run.
	in.caughtUp = in.caughtUp || len(in.queue)+len(in.running) == 0 || time.Since(in.started) > job.OverdueAfter
	if !in.caughtUp || len(in.queue) > 0 && (in.room(roster) > 0 || roster.Advancing()) {
		return nil
	}
	in.tally.overdue = nil
	for _, f := range in.feeds {
		state, since := roster.Feeds[f.name], in.dueSince(f, roster)
		if state.Paused || in.running[f.name] || in.tried[f.name] || roster.Now.Sub(since) <= f.overdue {
			continue
		}
		in.tally.overdue = append(in.tally.overdue, f.name)
		if state.Overdue {
			continue
		}
		first, err := in.leases.MarkOverdue(ctx, state)
		if err != nil {
			return err
		} else if !first {
			continue
		}
		why := "for room to run; concurrency sets how many feeds run at once"
		if awaited := in.awaited(f, since, roster); awaited != nil {
			why = "for the success of " + phrase.List(awaited)
		} else if !f.schedule.open(roster.Now) {
			why = "for its window"
		}
		why = fmt.Sprintf("it has waited since %s %s", since.In(f.schedule.zone).Format("2006-01-02 15:04 MST"), why)
		in.Log.Warn().Str("feed", f.name).Str("detail", why).Msg("overdue")
		in.notify(ctx, f, alert{Event: overdue, Error: why, Failures: state.Failures, Next: since})
	}
	return nil
}
