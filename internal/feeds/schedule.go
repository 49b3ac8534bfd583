package feeds

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // Windows and small containers have no zone database

	"github.com/robfig/cron/v3"

	"github.com/towline/towline/internal/feeds/leases"
)

const (
	// firstBackoff and lastBackoff bound the wait after a failure, which doubles: a hiccup costs
	// a minute, and a distributor that is down is asked six times a day.
	firstBackoff = time.Minute
	lastBackoff  = 4 * time.Hour
	// everyHour is the bits of cron's hour field when it allows any.
	everyHour = 1<<24 - 1
)

// schedule says when a feed may start. It is a plain value that is told the time.
type schedule struct {
	text    string
	cron    cron.Schedule // nil if the feed only follows others
	zone    *time.Location
	windows []window // none allows any time of day
}

// window is a part of the day, in minutes since midnight. It may span midnight.
type window struct{ from, to int }

func parseCron(text string) (cron.Schedule, error) {
	if strings.Contains(text, "TZ=") {
		return nil, errors.New("give the time zone as timezone, beside the schedule")
	}
	if pause, ok := strings.CutPrefix(text, "@every "); ok {
		every, err := time.ParseDuration(pause)
		if err != nil || every < time.Second {
			return nil, fmt.Errorf("the schedule %q is not a time in hours, minutes or seconds, such as @every 90m",
				text)
		}
		return cron.Every(every), nil
	}
	parsed, err := cron.ParseStandard(sundayFirst(text))
	if err != nil {
		return nil, fmt.Errorf(`the schedule %q is not five cron fields such as "30 2 * * *": %w`, text, err)
	}
	// From here the library's five years of search take in a leap day.
	if parsed.Next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, fmt.Errorf("the schedule %q names a day that never comes", text)
	}
	return parsed, nil
}

// sundayFirst spells a crontab's weekday 7 as the 0 that the library knows.
func sundayFirst(text string) string {
	fields := strings.Fields(text)
	if len(fields) != 5 {
		return text
	}
	days := strings.Split(fields[4], ",")
	for i, day := range days {
		if from, ok := strings.CutSuffix(day, "-7"); day == "7" || day == "7-7" {
			days[i] = "0"
		} else if ok {
			days[i] = from + "-6,0"
		}
	}
	return strings.Join(fields[:4], " ") + " " + strings.Join(days, ",")
}

func parseZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	// Instances must agree, so the machine's own zone is not one.
	if err != nil || name == "Local" {
		return nil, fmt.Errorf("%q is not a time zone such as Europe/Berlin or UTC", name)
	}
	return zone, nil
}

func parseWindow(text string) (window, error) {
	from, to, _ := strings.Cut(strings.ReplaceAll(text, " ", ""), "-")
	if to == "24:00" {
		to = "00:00"
	}
	start, startErr := time.Parse("15:04", from)
	end, endErr := time.Parse("15:04", to)
	if startErr != nil || endErr != nil || start.Equal(end) {
		return window{}, fmt.Errorf("the window %q is not two different times of day, such as 22:00-06:00", text)
	}
	return window{minuteOfDay(start), minuteOfDay(end)}, nil
}

func minuteOfDay(t time.Time) int { return t.Hour()*60 + t.Minute() }

// String is for people, and changes whenever the schedule does.
func (s schedule) String() string {
	text := s.text
	if s.cron != nil || len(s.windows) > 0 {
		text += " " + s.zone.String()
	}
	for _, w := range s.windows {
		text += fmt.Sprintf(", %02d:%02d-%02d:%02d", w.from/60, w.from%60, w.to/60, w.to%60)
	}
	return text
}

// next returns when a feed is due after a run that ended now, with failures in a row.
func (s schedule) next(now time.Time, failures int) time.Time {
	due := s.slot(now)
	if retry := now.Add(backoff(failures)); failures > 0 && retry.Before(due) {
		due = retry
	}
	if due.Equal(leases.Never) {
		return due
	}
	return s.opening(due)
}

func backoff(failures int) time.Duration {
	if failures == 0 {
		return 0
	}
	return min(firstBackoff<<min(failures-1, 16), lastBackoff)
}

// slot returns the schedule's first time after now. A time of day comes once on each of its days:
// at the change of the clocks if they skip it, and the first time round if they repeat it.
// A schedule for every hour just follows the hours as they pass.
func (s schedule) slot(now time.Time) time.Time {
	if s.cron == nil {
		return leases.Never
	}
	if spec, ok := s.cron.(*cron.SpecSchedule); !ok || spec.Hour&everyHour == everyHour {
		return s.cron.Next(now.In(s.zone))
	}
	for wall := s.wall(now); ; {
		wall = s.cron.Next(wall)
		if first := s.instants(wall)[0]; first.After(now) || wall.IsZero() {
			return first
		}
	}
}

// opening returns the first time from t on that is within a window.
func (s schedule) opening(t time.Time) time.Time {
	if s.open(t) {
		return t
	}
	var starts []time.Time
	midnight := s.wall(t).Truncate(24 * time.Hour)
	for day := range 3 { // the clocks may skip a whole window
		for _, w := range s.windows {
			starts = append(starts, s.instants(midnight.AddDate(0, 0, day).Add(time.Duration(w.from)*time.Minute))...)
		}
	}
	starts = slices.DeleteFunc(starts, func(start time.Time) bool { return start.Before(t) || !s.open(start) })
	return slices.MinFunc(starts, time.Time.Compare)
}

// open reports whether a run may start at t.
func (s schedule) open(t time.Time) bool {
	minute := minuteOfDay(t.In(s.zone))
	return len(s.windows) == 0 || slices.ContainsFunc(s.windows, func(w window) bool {
		if w.from < w.to {
			return w.from <= minute && minute < w.to
		}
		return w.from <= minute || minute < w.to
	})
}

// wall returns what the zone's clocks show at t, as a time in UTC, where no clocks change.
func (s schedule) wall(t time.Time) time.Time {
	_, offset := t.In(s.zone).Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// instants returns when the zone's clocks show wall, in order, or else when they skip it.
func (s schedule) instants(wall time.Time) []time.Time {
	before := wall.Add(-24 * time.Hour).In(s.zone)
	var found []time.Time
	for _, near := range []time.Time{before, wall.Add(24 * time.Hour)} {
		if t := wall.Add(near.Sub(s.wall(near))); s.wall(t).Equal(wall) {
			found = append(found, t)
		}
	}
	if len(found) == 0 {
		_, change := before.ZoneBounds()
		found = append(found, change)
	}
	return found
}
