package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

// interrupt stops a slowed run of a job once it has committed something.
func (d *desk) interrupt(args ...string) {
	d.t.Helper()
	p := d.start(append(args, "--rate", "20")...)
	p.WaitUntil("a commit", func() bool {
		var n int
		err := d.db.QueryRowContext(d.t.Context(), "SELECT COUNT(*) FROM towline_runs WHERE state = 'running' AND batch > 0").Scan(&n)
		return err == nil && n > 0
	})
	p.Interrupt()
	p.Expect(130)
}

func numbered(header, format string, n int) string {
	var b strings.Builder
	fmt.Fprintln(&b, header)
	for i := range n {
		fmt.Fprintf(&b, format+"\n", i)
	}
	return b.String()
}

func TestKeyedModesKeepAWeightsTablesRows(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.Write("a.txt", someLines(1, 100))
	d.run(0, "a.txt")
	d.run(0, words("a.txt --mode update --set weight=1")...)
	d.expect("SELECT COUNT(*), SUM(weight) FROM weights", "100|100")
	d.Write("a.txt", someLines(1, 10))
	d.refuse(1, words("a.txt --mode sync"), "--max-delete")
	d.expect("SELECT COUNT(*) FROM weights", "100")
}

func TestAnAppendIsNotDoubledAfterAnotherModeStopped(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.Write("t.csv", numbered("n", "%d", 5000))
	d.run(0, "t.csv")
	d.interrupt(words("t.csv --mode replace")...)
	d.refuse(1, words("t.csv"), "--restart")
	d.expect("SELECT COUNT(*) FROM t", "5000")
}

func TestAResumeNeverMixesTwoReadings(t *testing.T) {
	t.Parallel()
	for first, second := range map[string]string{
		"--date-order dmy":                              "--date-order mdy",
		"--date-order dmy --set n=n*2 --set m=n+1":      "--date-order dmy --set m=n+1 --set n=n*2",
		"--format lines --map note=text --table notes2": "--format jsonl --map note=text --table notes2",
	} {
		t.Run(first, func(t *testing.T) {
			t.Parallel()
			d := sqliteDesk(t)
			d.db.Run(t, "CREATE TABLE t (n INT, m INT, day DATE)", "CREATE TABLE notes2 (note TEXT)")
			d.Write("t.jsonl", numbered("", `{"n":%d,"day":"03/04/2026","text":"x"}`, 5000))
			d.interrupt(words("t.jsonl " + first)...)
			d.refuse(1, words("t.jsonl "+second), "--restart")
			d.run(0, words("t.jsonl "+first)...)
		})
	}
}

func TestADryOrRefusedRunLeavesARunningJobAlone(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.Write("a.txt", someLines(1, 100_000))
	running := d.start("a.txt", "--rate", "500")
	d.awaitRows(running, 1)
	d.run(0, "a.txt", "--dry-run")
	d.refuse(1, words("a.txt --set weight=1"), "--restart")
	var landed int
	if err := d.db.QueryRowContext(t.Context(), "SELECT COUNT(*) FROM weights").Scan(&landed); err != nil {
		t.Fatal(err)
	}
	d.awaitRows(running, landed+1)
	if joins, _ := filepath.Glob(filepath.Join(d.Home, ".local/state/towline/*.join")); len(joins) != 1 {
		t.Fatalf("join files: %v", joins)
	}
}

func TestADryRunCreatesNothing(t *testing.T) {
	t.Parallel()
	shell := testkit.NewShell(t)
	shell.Write("t.csv", "a\n1\n")
	mustSay(t, shell.Run("streamer", "run", "t.csv", "--dry-run").Expect(0), "CREATE TABLE")
	if files, _ := os.ReadDir(shell.Dir); len(files) != 1 {
		t.Fatalf("the folder holds %v", files)
	}
}

func TestAWriterThatLostItsDatabaseHoldsUpNoJob(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testkit.NewDatabase(t, testkit.MySQL))
	text := someLines(1, 50_000)
	c.Write("a.txt", text)
	proxy := testkit.NewProxy(t, c.db.URL)
	c.worker()
	c.writer(proxy.URL).WaitFor("ready")
	streamer := c.streamer("a.txt", "--rate", "10000")
	c.awaitRows(streamer, 1)
	proxy.BlackHole()
	streamer.WaitFor("waiting for the database")
	c.writer(c.db.URL)
	streamer.Expect(0)

	c.Write("b.txt", text)
	c.streamer("b.txt").Expect(0)
	checkWeights(t, c.db, map[string]string{"a.txt": text, "b.txt": text})
}

func TestAJobNeverGoesElsewhereBecauseItsDatabaseIsDown(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testkit.NewDatabase(t, testkit.MySQL))
	c.Write("a.txt", "1\n")
	c.worker()
	c.writer("mysql://app@" + testkit.FreeAddress(t) + "/prod").WaitFor("ready")
	c.writer(c.db.URL).WaitFor("ready")
	mustSay(t, c.streamer("a.txt").Expect(2), "/prod", "--database")
	c.expect("SHOW TABLES")
}
