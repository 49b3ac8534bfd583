package feeds

import (
	"maps"
	"slices"
	"time"

	"github.com/towline/towline/internal/feeds/leases"
)

// dueSince returns from when a feed wants to run, which may lie ahead.
func (l lineup) dueSince(f *feed, roster leases.Roster) time.Time {
	state := roster.Feeds[f.name]
	if state.Holder != "" { // it runs, or its instance died
		return state.LeaseEnd.Add(backoff(state.Failures))
	}
	since := state.Due
	if f.schedule.cron == nil && state.Failures == 0 {
		for _, name := range f.after {
			if ended := roster.Feeds[name].GoodEnd; ended.After(state.GoodStart) && ended.Before(since) {
				since = ended
			}
		}
	}
	return since
}

// awaited returns the feeds of f's after that hold it up, given since when it is due: those that have
// not succeeded, and those that have yet to do the run that comes before its own.
func (l lineup) awaited(f *feed, since time.Time, roster leases.Roster) (names []string) {
	if f.broken != nil { // it must run to fail
		return nil
	}
	for _, name := range f.after {
		other, state := l.byName[name], roster.Feeds[name]
		pending := state.GoodEnd.Before(since) && !l.dueSince(other, roster).After(roster.Now)
		if state.Runs == 0 || state.Failures > 0 || state.Holder != "" || state.Request != nil || pending ||
			other.schedule.cron == nil && len(l.awaited(other, since, roster)) > 0 {
			names = append(names, name)
		}
	}
	return names
}

// due returns those of some feeds that may start now: the requested first, then the longest waiting.
// A feed that has just failed so waits behind those that have not.
func (l lineup) due(among []*feed, roster leases.Roster) (due []*feed) {
	since := map[*feed]time.Time{}
	for _, f := range among {
		state, enrolled := roster.Feeds[f.name]
		from := l.dueSince(f, roster)
		switch {
		case !enrolled || state.Holder != "" && from.After(roster.Now):
		case state.Request != nil:
			due = append(due, f)
		case state.Paused || from.After(roster.Now) || !f.schedule.open(roster.Now):
		case len(l.awaited(f, from, roster)) == 0:
			due, since[f] = append(due, f), from
		}
	}
	slices.SortStableFunc(due, func(a, b *feed) int { return since[a].Compare(since[b]) })
	return due
}

// running counts the feeds that run on any instance.
func (l lineup) running(roster leases.Roster) (count int) {
	for name, state := range roster.Feeds {
		if l.byName[name] != nil && state.LeaseEnd.After(roster.Now) {
			count++
		}
	}
	return count
}

// needs names some feeds, and all whose states decide whether they are due.
func (l lineup) needs(feeds []*feed) []string {
	seen := map[string]bool{}
	for rest := slices.Clone(feeds); len(rest) > 0; rest = rest[1:] {
		if f := rest[0]; f != nil && !seen[f.name] {
			seen[f.name] = true
			for _, name := range f.after {
				rest = append(rest, l.byName[name])
			}
		}
	}
	return slices.Collect(maps.Keys(seen))
}

// enrollment returns a feed as the ledger should have it if it is new or changed. One that has
// never run is due at once, and so is a failing one, since the change may be the cure.
func enrollment(f *feed, roster leases.Roster) leases.Feed {
	state, now := roster.Feeds[f.name], roster.Now
	due := f.schedule.opening(now)
	if state.Runs > 0 && state.Failures == 0 && state.Due.After(now) {
		due = f.schedule.next(now, 0)
	}
	return leases.Feed{Name: f.name, Schedule: f.schedule.String(), Target: f.target(), Settings: f.digest(), Due: due}
}
