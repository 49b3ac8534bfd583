package feeds

import (
	"slices"
	"time"

	"github.com/towline/towline/internal/ledger"
)

// due returns the feeds that may start now, the longest waiting first, and how many feeds are
// running on any instance. A feed that has just failed waits behind those that have not.
func due(feeds []feed, roster ledger.Roster) (names []string, running int) {
	since := map[string]time.Time{}
	for _, f := range feeds {
		state, enrolled := roster.Feeds[f.name]
		if state.LeaseEnd.After(roster.Now) {
			running++
			continue
		}
		start := state.Due
		if state.Holder != "" { // it died
			start = state.LeaseEnd.Add(backoff(state.Failures))
		}
		if enrolled && !start.After(roster.Now) && f.schedule.open(roster.Now) {
			names, since[f.name] = append(names, f.name), start
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return since[a].Compare(since[b]) })
	return names, running
}

// enrollment returns a feed as the ledger should have it if it is new or changed. One that has
// never run is due at once, and so is a failing one, since the change may be the cure.
func enrollment(f feed, roster ledger.Roster) ledger.Feed {
	state, now := roster.Feeds[f.name], roster.Now
	due := f.schedule.opening(now)
	if state.Runs > 0 && state.Failures == 0 && state.Due.After(now) {
		due = f.schedule.next(now, 0)
	}
	return ledger.Feed{Name: f.name, Schedule: f.schedule.String(), Target: f.target(), Settings: f.digest(), Due: due}
}
