package feeds

import (
	"fmt"
	"testing"
	"time"

	"github.com/towline/towline/internal/feeds/leases"
)

func at(text string) time.Time {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		panic(err)
	}
	return t
}

func scheduled(t *testing.T, cron, zone string, windows ...string) feed {
	t.Helper()
	var f feed
	ok(t, f.set(Option{Name: "schedule", Values: []string{cron}}))
	ok(t, f.set(Option{Name: "timezone", Values: []string{zone}}))
	if windows != nil {
		ok(t, f.set(Option{Name: "window", Values: windows}))
	}
	return f
}

func TestSchedulesHoldAcrossDaylightSaving(t *testing.T) {
	for _, c := range []struct {
		feed  feed
		times []string // each is due after a run that ends at the one before
	}{
		{scheduled(t, "30 2 * * *", "Europe/Berlin"),
			[]string{"2027-03-27T02:30:00+01:00", "2027-03-28T03:00:00+02:00", "2027-03-29T02:30:00+02:00"}},
		{scheduled(t, "30 2 * * *", "Europe/Berlin"),
			[]string{"2027-10-30T02:30:00+02:00", "2027-10-31T02:30:00+02:00", "2027-11-01T02:30:00+01:00"}},
		{scheduled(t, "30 1 * * *", "America/New_York"),
			[]string{"2027-11-07T01:10:00-05:00", "2027-11-08T01:30:00-05:00"}},
		{scheduled(t, "15 * * * *", "Europe/Berlin"),
			[]string{"2027-10-31T02:15:00+02:00", "2027-10-31T02:15:00+01:00", "2027-10-31T03:15:00+01:00"}},
		{scheduled(t, "0 2 * * 7", "UTC"),
			[]string{"2027-01-01T00:00:00Z", "2027-01-03T02:00:00Z", "2027-01-10T02:00:00Z"}},
		{scheduled(t, "0 2 * * 2,6-7", "UTC"),
			[]string{"2027-01-02T02:00:00Z", "2027-01-03T02:00:00Z", "2027-01-05T02:00:00Z"}},
		{scheduled(t, "@every 90m", "UTC"), []string{"2027-01-01T00:00:00Z", "2027-01-01T01:30:00Z"}},
		{scheduled(t, "0 12 * * *", "UTC", "22:00-06:00"),
			[]string{"2027-01-01T05:00:00Z", "2027-01-01T22:00:00Z", "2027-01-02T22:00:00Z"}},
		{scheduled(t, "@daily", "Europe/Berlin", "2:00 - 2:45"),
			[]string{"2027-03-27T02:00:00+01:00", "2027-03-29T02:00:00+02:00"}},
	} {
		for i, want := range c.times[1:] {
			equal(t, c.feed.schedule.next(at(c.times[i]), 0).UTC(), at(want).UTC())
		}
	}
}

func TestADailyFeedRunsOnceOnEachDay(t *testing.T) {
	for _, zone := range []string{"Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Africa/Casablanca",
		"Asia/Kolkata"} {
		for _, cron := range []string{"0 0 * * *", "15 2 * * *", "30 1 * * *", "30 23 * * *"} {
			s := scheduled(t, cron, zone).schedule
			now := s.next(at("2027-01-01T00:00:00Z"), 0)
			for range 730 {
				next := s.next(now.Add(time.Minute), 0)
				days := s.wall(next).Truncate(24 * time.Hour).Sub(s.wall(now).Truncate(24 * time.Hour))
				if days != 24*time.Hour {
					t.Fatalf("%s: %s follows %s", s, next.In(s.zone), now.In(s.zone))
				}
				now = next
			}
		}
	}
}

func TestAFailingFeedBacksOff(t *testing.T) {
	s := scheduled(t, "0 2 * * *", "UTC", "01:00-05:00").schedule
	for failures, want := range map[int]string{1: "01T02:01", 2: "01T02:02", 8: "01T04:08", 9: "02T01:00",
		1000: "02T01:00"} {
		equal(t, s.next(at("2027-01-01T02:00:00Z"), failures).UTC().Format("02T15:04"), want)
	}
	equal(t, s.next(at("2027-01-02T01:00:00Z"), 10).UTC(), at("2027-01-02T02:00:00Z"))
}

func TestWhatIsDue(t *testing.T) {
	now := at("2027-01-01T12:00:00Z")
	roster := leases.Roster{Now: now, Feeds: map[string]leases.Feed{
		"late":    {Due: now.Add(-time.Hour)},
		"now":     {Due: now},
		"early":   {Due: now.Add(time.Second)},
		"running": {Holder: "h", LeaseEnd: now.Add(time.Second)},
		"dead":    {Holder: "h", LeaseEnd: now.Add(-time.Second)},
		"deadly":  {Holder: "h", LeaseEnd: now.Add(-time.Second), Failures: 1},
		"peak":    {Due: now.Add(-time.Hour)},
	}}
	l := lineup{byName: map[string]*feed{}}
	for _, name := range []string{"peak", "now", "early", "running", "dead", "deadly", "late", "unknown"} {
		f := scheduled(t, "@daily", "UTC")
		if name == "peak" {
			f = scheduled(t, "@daily", "UTC", "22:00-06:00")
		}
		f.name = name
		l.feeds, l.byName[name] = append(l.feeds, &f), &f
	}
	equal(t, dueNames(l, roster), "[late dead now]")
	equal(t, l.running(roster), 1)
}

func dueNames(l lineup, roster leases.Roster) (names []string) {
	for _, f := range l.due(l.feeds, roster) {
		names = append(names, f.name)
	}
	return names
}

func TestAfterWaitsForSuccess(t *testing.T) {
	file, err := parse("f", []byte(`defaults: {source: x, schedule: "@daily"}
feeds: {c: {after: b}, b: {after: a, schedule: null}, a: {}}`), env)
	ok(t, err)
	l := file.lineUp(t.Context(), nil)
	now := at("2027-01-02T00:10:00Z")
	midnight, lately, yesterday := now.Add(-10*time.Minute), now.Add(-time.Minute), now.Add(-24*time.Hour)
	good := func(ran, due time.Time) leases.Feed {
		return leases.Feed{Runs: 1, Due: due,
			FeedState: leases.FeedState{GoodStart: ran, GoodEnd: ran.Add(time.Second)}}
	}
	tomorrow := midnight.Add(24 * time.Hour)
	aDone, bOld := good(midnight, tomorrow), good(yesterday.Add(time.Minute), leases.Never)
	failing, paused, asked := aDone, good(yesterday, midnight), bOld
	failing.Failures, paused.Paused, asked.Request = 1, true, &leases.Request{}
	for name, c := range map[string]struct {
		a, b leases.Feed
		want string
	}{
		"nothing has run":      {leases.Feed{Due: midnight}, leases.Feed{Due: midnight}, "[a]"},
		"all are due":          {good(yesterday, midnight), bOld, "[a]"},
		"the first is done":    {aDone, bOld, "[b]"},
		"the second is done":   {aDone, good(lately, leases.Never), "[c]"},
		"the first failed":     {failing, bOld, "[]"},
		"the first is paused":  {paused, bOld, "[]"},
		"the first is weekly":  {good(yesterday, tomorrow), bOld, "[c]"},
		"the first is due yet": {good(midnight, lately), good(lately, leases.Never), "[c a]"},
		"a request":            {failing, asked, "[b]"},
	} {
		roster := leases.Roster{Now: now,
			Feeds: map[string]leases.Feed{"a": c.a, "b": c.b, "c": good(yesterday, midnight)}}
		if got := fmt.Sprint(dueNames(l, roster)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
