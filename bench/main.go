//go:build unix

// Bench measures Towline against the bare database and against its peers, on a
// MySQL server of its own, and prints a Markdown table. docs/development.md
// gives the method. It imports only testkit, and runs Towline as its users do.
package main

import (
	"flag"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/towline/towline/internal/testkit"
)

// workloads each give rows that share sides, inputs and loaded tables.
var workloads = []func(*bench) []row{
	linesRows, feedRows, refreshRows, allChangedRows, smallRows, execRows, queryRows, backfillRows, formatRows,
	stockRows, earlierRows, shapeRows, modeRows, mariaDBRows, sleepRows, stragglerRows, nightRows, liveRows,
	replicaRows,
	refusalRows, ceilingRows, inFlightRows, rememberRows, lookupRows, postgresRows, secondIndexRows, interfaceRows,
}

// bench is what every workload shares.
type bench struct {
	runs    int
	scale   float64
	timeout time.Duration
	inputs  string // folder
	earlier string // the streamer of an earlier release
	server  *testkit.Server
	t       testkit.TB // lasts for the current workload

	weightsTable string // its CREATE TABLE, once known
}

func main() {
	if len(os.Args) > 1 && baselines[os.Args[1]] != nil {
		testkit.Main(func(t testkit.TB) { must(t, baselines[os.Args[1]](os.Args[2:])) })
	}
	b := new(bench)
	flag.IntVar(&b.runs, "runs", 3, "runs of each side; the median counts")
	flag.Float64Var(&b.scale, "scale", 1, "size of the inputs; targets are judged only at 1")
	flag.DurationVar(&b.timeout, "timeout", 5*time.Minute, "the longest that one process may take")
	flag.StringVar(&b.earlier, "earlier", "streamer-earlier",
		"the streamer `program` of an earlier release, to compare with")
	keep := flag.String("keep", "", "keep the generated inputs in this `folder`, and reuse those that are there")
	skip := flag.String("skip", "", "leave out these `names`, separated by commas")
	short := flag.Bool("short", false, "leave out the rows that --list marks as long")
	list := flag.Bool("list", false, "list the rows and run nothing")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr,
			"usage: go run ./bench [flags] [NAME...]\nA name is a row's, or a pattern such as 'feed*'.")
		flag.PrintDefaults()
	}
	flag.Parse()

	testkit.Main(func(t testkit.TB) {
		if b.runs < 1 || b.scale <= 0 {
			t.Fatalf("--runs and --scale must be above 0")
		}
		skipped := strings.FieldsFunc(*skip, func(r rune) bool { return r == ',' })
		groups := b.choose(t, flag.Args(), skipped, *short)
		if *list {
			for _, r := range slices.Concat(groups...) {
				fmt.Println(r.listing())
			}
			return
		}
		b.prepare(t, *keep)
		b.run(t, groups)
	})
}

// choose returns each workload's rows that were asked for.
func (b *bench) choose(t testkit.TB, names, skipped []string, short bool) [][]row {
	var groups [][]row
	for _, workload := range workloads {
		groups = append(groups, workload(b))
	}
	for _, name := range slices.Concat(names, skipped) {
		if !slices.ContainsFunc(slices.Concat(groups...), func(r row) bool { return r.matches(name) }) {
			t.Fatalf("no row is called %q; --list names them, and flags go before names", name)
		}
	}
	for i, rows := range groups {
		groups[i] = slices.DeleteFunc(rows, func(r row) bool {
			asked := len(names) == 0 || slices.ContainsFunc(names, r.matches)
			return !asked || slices.ContainsFunc(skipped, r.matches) || short && r.long()
		})
	}
	return groups
}

func (r row) matches(pattern string) bool {
	matched, _ := path.Match(pattern, r.name) // a malformed pattern matches no row, which choose reports
	return matched
}

// prepare builds the programs and starts the server.
func (b *bench) prepare(t testkit.TB, keep string) {
	if keep == "" {
		keep = t.TempDir()
	}
	var err error
	b.inputs, err = filepath.Abs(filepath.Join(keep, fmt.Sprint("scale-", b.scale)))
	must(t, err)
	must(t, os.MkdirAll(b.inputs, 0o755))
	testkit.Programs(t)
	*b = *b.on(t, testkit.MySQL, "--innodb-redo-log-capacity=1G", "--performance-schema=1")
}

// on returns the benchmark with a new server, as durable as it comes, which lasts as long as t.
func (b bench) on(t testkit.TB, kind string, flags ...string) *bench {
	usual := []string{"--innodb-buffer-pool-size=2G", "--innodb-flush-log-at-trx-commit=1", "--sync-binlog=1"}
	if kind == testkit.Postgres {
		usual = nil
	}
	b.server = testkit.StartServer(t, kind, append(usual, flags...)...)
	b.weightsTable = ""
	return &b
}

func (b *bench) run(t testkit.TB, groups [][]row) {
	fmt.Printf("MySQL %s, %s, %s/%s, %d cores, scale %g. Seconds and peak memory are medians.\n\n",
		b.server.Root.Value(t,
			"SELECT VERSION()"), runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), b.scale)
	fmt.Println(tableHead)
	for _, rows := range groups {
		must(t, testkit.Try(t, func(t testkit.TB) {
			b.t = t
			b.measure(rows, func(r row) { fmt.Println(r.line(b.scale == 1)) })
		}))
	}
	if slices.ContainsFunc(slices.Concat(groups...), row.failed) {
		t.Fatalf("some rows failed; the causes are above")
	}
}

// scaled returns a full-size count at the chosen scale.
func (b *bench) scaled(n int) int { return max(1, int(float64(n)*b.scale)) }

func must(t testkit.TB, err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}
