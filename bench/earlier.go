//go:build unix

package main

import "github.com/towline/towline/internal/testkit"

// earlierRows compares the feed with an earlier release, whose program --earlier names.
func earlierRows(b *bench) []row {
	d := products("feed", b.scaled(feedSize))
	run := func(name, program string, database func(*trial) testkit.Database) *side {
		s := &side{name: name, run: func(r *trial) {
			db := database(r)
			r.sample[cpuSeconds] = r.time(program, runArguments(db.URL, keyed(r.feed(d))...)...).CPU().Seconds()
			r.expect("rows", int64(len(db.Rows(r, "SELECT 1 FROM products"))), d.count)
		}}
		if program != "streamer" {
			s.needs = []string{program}
		}
		return s
	}
	server := func(r *trial) testkit.Database { return r.empty(d) }
	ours, theirs := run("feed", "streamer", server), run("the earlier release", b.earlier, server)
	return []row{
		ratio("earlier-cpu", ours, theirs, cpuSeconds, "%.2f× the CPU", atMost(0.5)),
		speedRatio("earlier-sqlite", run("feed into a new SQLite table", "streamer", (*trial).sqlite),
			run("the earlier release", b.earlier, (*trial).sqlite), atLeast(2)),
	}
}
