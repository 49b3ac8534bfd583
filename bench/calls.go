//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/towline/towline/internal/testkit"
)

// python returns the flags that run a function of bench/scripts/functions.py.
func (r *trial) python(function string, more ...string) []string {
	return append([]string{"--python", r.script("functions.py") + ":" + function}, more...)
}

func needingPython(s *side) *side {
	s.needs = []string{"python3"}
	return s
}

// latency is the seconds that the slow function takes for a line, evenly from 0.2 to 3.
func latency(line int) float64 { return 0.2 + 2.8*float64(line*7919%1000)/1000 }

// inFlightRows is one async Python process with many slow calls. The job lasts two minutes, since its last
// calls alone take 3 s.
func inFlightRows(b *bench) []row {
	const inFlight = 500
	d := weights("calls", b.scaled(75*inFlight), length)
	var ideal float64
	for i := range d.count {
		ideal += latency(i+1) / inFlight
	}
	ours := needingPython(once(loading("500 calls in flight", d, func(r *trial, db testkit.Database) {
		// The function leaves its own peak memory in the file that PEAK names.
		peak := filepath.Join(r.TempDir(), "peak")
		args := append(r.python("slow_length", "--in-flight", strconv.Itoa(inFlight)), r.text(d))
		p := r.record(r.startWith([]string{"PEAK=" + peak}, "streamer", runArguments(db.URL, args...)...), 0)
		r.expect("calls", p.Receipt().Calls.Made, d.count)
		text, err := os.ReadFile(peak)
		must(r, err)
		bytes, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
		must(r, err)
		r.sample[megabytes] += bytes / 1e6
	})))
	share := func() float64 { return 100 * ideal / ours.median(seconds) }
	return []row{
		{"in-flight", []*side{ours}, share, "%.1f%% of the ideal rate", atLeast(95)},
		absolute("in-flight-memory", ours, megabytes, "%.0f MB with Python", atMost(250)),
	}
}

const calledShare figure = "called share"

// rememberRows is a refresh through a function whose answers are remembered. Each run changes prices that no
// earlier one has had.
func rememberRows(b *bench) []row {
	const changeEvery = 50
	d := products("feed", b.scaled(feedSize))
	database, runs := loaded(d), 0
	refresh := func(r *trial, db testkit.Database, d dataset) testkit.Receipt {
		flags := r.python("same", "--batch", "1000", "--remember", "--name", "nightly")
		return r.streamer(db, keyed(r.feed(d), flags...)...)
	}
	ours := needingPython(&side{name: "--remember, 2% changed", run: func(r *trial) {
		db := database(r)
		if runs++; runs == 1 {
			refresh(r, db, d)
			clear(r.sample)
		}
		next := d.with("remembered-"+strconv.Itoa(runs), func(i int, row []string) {
			if i%changeEvery == 0 {
				row[priceAt] = strconv.Itoa(runs) + row[priceAt]
			}
		})
		r.sample[calledShare] = 100 * float64(refresh(r, db, next).Calls.Made) / float64(d.count)
		r.verify(db, next)
		r.server.Root.Run(r, r.resetLogs())
	}})
	return []row{
		absolute("remember-calls", ours, calledShare, "%.1f%% of the calls", atMost(2)),
		timeRatio("remember", ours, newRefreshed(d, changeEvery).ours("the same with no function"), atMost(2)),
	}
}
