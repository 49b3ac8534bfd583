//go:build unix

// Soak runs job after job through a long-lived worker, writer and streamer serve, and fails if
// their memory, goroutines or open files grow.
package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/towline/towline/internal/testkit"
)

// rest outlasts the 30 s for which members keep the run of a killed streamer.
const rest = 35 * time.Second

// A gauge is flat while its last reading is at most factor times its first, plus slack.
type gauge struct {
	metric, title       string
	unit, factor, slack float64
}

var gauges = []gauge{
	{"go_goroutines", "goroutines", 1, 1, 4},
	{"process_open_fds", "open files", 1, 1, 4},
	{"go_memstats_heap_alloc_bytes", "heap MiB", 1 << 20, 1.25, 4},
	{"process_resident_memory_bytes", "resident MiB", 1 << 20, 1.25, 8},
}

type soak struct {
	*testkit.Shell
	t       testkit.TB
	db      testkit.Database
	nats    string
	watched []watched
	jobs    int
}

type watched struct{ name, addr string }

func main() {
	length := flag.Duration("for", 10*time.Minute, "how long to run")
	pause := flag.Duration("pause", time.Second, "the idle time between jobs")
	flag.Parse()
	testkit.Main(func(t testkit.TB) {
		s := start(t)
		busy := *length - 2*rest
		s.work(busy/5, *pause) // pools and caches fill
		first, firstJobs := s.settle(), s.jobs
		s.work(busy*4/5, *pause)
		last := s.settle()

		var grown []string
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintf(table, "\t\tafter %d jobs\tafter %d jobs\n", firstJobs, s.jobs)
		for i, w := range s.watched {
			for _, g := range gauges {
				from, to := first[i][g.metric]/g.unit, last[i][g.metric]/g.unit
				fmt.Fprintf(table, "%s\t%s\t%.1f\t%.1f\n", w.name, g.title, from, to)
				if to > from*g.factor+g.slack {
					grown = append(grown, w.name+"'s "+g.title)
				}
			}
		}
		if err := table.Flush(); err != nil || len(grown) > 0 {
			t.Fatalf("grown: %q; error: %v", grown, err)
		}
	})
}

func start(t testkit.TB) *soak {
	s := &soak{Shell: testkit.NewShell(t), t: t, nats: testkit.StartNATS(t).URL}
	s.db = testkit.StartServer(t, testkit.MySQL).NewDatabase(t)
	var prices strings.Builder
	prices.WriteString("sku,price\n")
	for n := range 1000 {
		fmt.Fprintf(&prices, "%d,%d.25\n", n, n%97)
	}
	s.Write("prices.csv", prices.String())
	s.Write("feeds.yaml",
		`feeds: {prices: {source: prices.csv, table: fed, key: sku, mode: sync, schedule: "@every 5s"}}`)
	for _, command := range [][]string{
		{"worker", "--nats", s.nats, "--exec", "cat"},
		{"writer", "--nats", s.nats, "--db", s.db.URL},
		{"streamer", "serve", "feeds.yaml", "--nats", s.nats, "--db", s.db.URL},
	} {
		addr := testkit.FreeAddress(t)
		s.Start(command[0], append(command[1:], "--http", addr)...).WaitFor("serving")
		s.watched = append(s.watched, watched{command[0], addr})
	}
	return s
}

// work runs jobs of each kind in turn. The last kind is killed in mid-run.
func (s *soak) work(length, pause time.Duration) {
	kinds := []string{
		"--format lines --restart",
		"--table synced --key sku --mode sync --set price=price*2",
		"--table swapped --key sku --mode replace",
		"--discard --restart --exec cat",
		"--table killed --key sku --rate 10",
	}
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(pause) {
		kind := s.jobs % len(kinds)
		p := s.Start("streamer", strings.Fields("run prices.csv --nats "+s.nats+" "+kinds[kind])...)
		if kind == len(kinds)-1 {
			p.WaitFor("records")
			p.Kill()
		} else {
			p.Expect(0)
		}
		s.jobs++
	}
}

// settle returns each process's lowest readings during a rest, since the feed runs on.
func (s *soak) settle() []map[string]float64 {
	lowest := make([]map[string]float64, len(s.watched))
	for end := time.Now().Add(rest); time.Now().Before(end); time.Sleep(time.Second) {
		for i, w := range s.watched {
			now := testkit.Metrics(s.t, w.addr)
			if lowest[i] == nil {
				lowest[i] = now
			}
			for _, g := range gauges {
				if now[g.metric] == 0 {
					s.t.Fatalf("%s reports no %s", w.name, g.metric)
				}
				lowest[i][g.metric] = min(lowest[i][g.metric], now[g.metric])
			}
		}
	}
	if rows := s.db.Value(s.t, "SELECT COUNT(*) FROM fed"); rows != "1000" {
		s.t.Fatalf("the feed landed %s rows", rows)
	}
	return lowest
}
