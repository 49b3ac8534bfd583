package report

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode"

	"pgregory.net/rapid"

	"github.com/towline/towline/internal/job"
)

// steady is a run of 20 million lines at 320,000 a second.
func steady(age time.Duration) job.Status {
	read := 320 * age.Milliseconds()
	return job.Status{
		Source: "access.log", Unit: "lines", State: job.Running, Counts: job.Counts{Read: read},
		Fraction:   float64(read) / 20e6,
		Bottleneck: job.OnTarget, Workers: []job.Member{{Slots: 4}, {Slots: 2}, {Slots: 8, Gone: true}},
	}
}

// play drives a line with a fake clock, and returns it with what it wrote.
func play(columns int, until time.Duration, status func(time.Duration) job.Status) (*Line, *strings.Builder) {
	var (
		out strings.Builder
		age time.Duration
	)
	l := NewLine(&out)
	l.columns = func() int { return columns }
	for began := time.Now(); age < until; {
		age += redrawEvery
		l.tick(status(age), began.Add(age), age)
	}
	return l, &out
}

func TestTheLine(t *testing.T) {
	t.Parallel()
	unknown := func(age time.Duration) job.Status {
		s := steady(age)
		s.Fraction = -1
		return s
	}
	stalled := func(age time.Duration) job.Status {
		s := steady(min(age, 10*time.Second))
		s.Detail = "connection refused"
		return s
	}
	resumed := func(age time.Duration) job.Status {
		if age <= 38*time.Second {
			return job.Status{Bottleneck: job.Starting}
		}
		s := steady(age)
		s.Counts.Resumed = steady(38 * time.Second).Counts.Read
		return s
	}
	for _, c := range []struct {
		columns int
		status  func(time.Duration) job.Status
		want    string
	}{
		{120, steady, "access.log  █████████░░░░░░  64%  12.8M lines  320k/s  6 workers  0:23 left  waiting on the " +
			"database"},
		{80, steady, "access.log  64%  12.8M lines  320k/s  0:23 left  waiting on the database"},
		{45, steady, "64%  12.8M lines  waiting on the database"},
		{120, unknown, "access.log  12.8M lines  320k/s  6 workers  waiting on the database"},
		{120, stalled, "access.log  ██░░░░░░░░░░░░░  16%  3.2M lines  0/s  6 workers  waiting on the database: " +
			"connection refused"},
		{80, resumed, "access.log  64%  12.8M lines  320k/s  0:23 left  waiting on the database"},
	} {
		l, _ := play(c.columns, 40*time.Second, c.status)
		if got := strings.Replace(l.shown, "0:22", "0:23", 1); got != c.want { // 22.5 s rounds either way
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestTheRateIsSmoothOverCommitsThatComeInSteps(t *testing.T) {
	t.Parallel()
	for until := 20 * time.Second; until < 22*time.Second; until += redrawEvery {
		l, _ := play(80, until, func(age time.Duration) job.Status { return steady(age.Truncate(time.Second)) })
		if rate := l.pace.rate(); rate < 0.9*320e3 || rate > 1.1*320e3 {
			t.Errorf("after %v the rate is %.0f", until, rate)
		}
	}
}

func TestALogGetsAPlainLineNowAndThenAndAQuickJobNothing(t *testing.T) {
	t.Parallel()
	if _, out := play(0, 25*time.Second, steady); strings.Count(out.String(), "\n") != 3 ||
		strings.ContainsAny(out.String(), "\r█") {
		t.Errorf("wrote %q", out)
	}
	for _, columns := range []int{0, 80} {
		l, out := play(columns, 400*time.Millisecond, steady)
		if l.Watch(func() job.Status { return steady(time.Second) })(); out.Len() > 0 {
			t.Errorf("with %d columns, wrote %q", columns, out)
		}
	}
}

func TestLogsDoNotTearTheLineAndItIsErasedAtTheEnd(t *testing.T) {
	t.Parallel()
	l, out := play(80, time.Second, steady)
	shown := l.shown
	erase := "\r" + strings.Repeat(" ", cells(shown)) + "\r"
	out.Reset()
	fmt.Fprintln(l, "a warning")
	l.Watch(func() job.Status { return steady(time.Second) })()
	if want := erase + "a warning\n\r" + shown + "\r" + erase; out.String() != want {
		t.Errorf("got  %q\nwant %q", out, want)
	}
}

func TestAnyTextFitsAndCannotCommandTheTerminal(t *testing.T) {
	t.Parallel()
	text := rapid.SliceOf(rapid.SampledFrom([]string{"a", "some/folder/", "価格", "\x1b[2J", "\u009b", "\x9b", "\n", "\r",
		"\u202e", "\a"}))
	rapid.Check(t, func(t *rapid.T) {
		s := steady(time.Second)
		s.Source, s.Detail = strings.Join(text.Draw(t, "source"), ""), strings.Join(text.Draw(t, "detail"), "")
		room := rapid.IntRange(0, 200).Draw(t, "room")
		line := fitLine(s, &pace{}, room)
		width := len([]rune(line)) + strings.Count(line, "価") + strings.Count(line, "格")
		if width > room || strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) ||
			strings.ToValidUTF8(line, "") != line {
			t.Fatalf("%q in %d columns", line, room)
		}
	})
}
