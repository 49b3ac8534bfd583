package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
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
		err := d.db.QueryRowContext(d.t.Context(),
			"SELECT COUNT(*) FROM towline_runs WHERE state = 'running' AND batch > 0").Scan(&n)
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

func TestARespelledScopeIsTheSameJob(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.Write("t.csv", numbered("n", "%d", 3))
	d.run(0, words("t.csv --scope client_id=7")...)
	d.run(0, words("t.csv --scope ClientID=7")...)
	d.expect("SELECT COUNT(*) FROM t", "3")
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

func TestRunItAgain(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		files := map[string]string{"a.txt": "1\n2\n3"}
		again := func(resumed, written int64, args ...string) {
			t.Helper()
			if r := d.run(0, args...); r.Resumed != resumed || r.Written != written {
				t.Fatalf("%v: want %d resumed and %d written, got %+v", args, resumed, written, r)
			}
			checkWeights(t, d.db, files)
		}
		change := func(name, content string) {
			files[name] = content
			d.Write(name, content)
		}
		change("a.txt", files["a.txt"])
		again(0, 3, "a.txt")
		d.refuse(0, words("a.txt"), "nothing was written")

		if err := os.Symlink("a.txt", filepath.Join(d.Dir, "link")); err != nil {
			t.Fatal(err)
		}
		again(3, 0, "link")

		change("a.txt", "1\n2\n3\n4")
		again(3, 1, filepath.Join(d.Dir, "a.txt"))
		change("twin.txt", files["a.txt"])
		again(4, 4, "a.txt", "twin.txt")

		d.refuse(1, words("a.txt --set weight=1"), "another function", "--name", "--restart")
		for _, other := range []string{"1\n2\n3\n54\n", "1\n2\n", "9\n2\n3\n4"} {
			d.Write("a.txt", other)
			d.refuse(1, words("a.txt"), "a.txt", "--name", "--restart")
		}
		checkWeights(t, d.db, files)
		change("a.txt", "new\ncontent\n")
		again(0, 2, "a.txt", "--restart")
		files["copy"] = files["a.txt"]
		again(0, 2, "a.txt", "--name", "copy")

		for _, emptying := range []string{"DELETE FROM weights", "DROP TABLE weights"} {
			d.db.Run(t, emptying)
			files = map[string]string{"a.txt": "new\ncontent\n"}
			again(0, 2, "a.txt")
			files["twin.txt"] = "1\n2\n3\n4"
			again(0, 4, "twin.txt")
		}
	})
}

func TestAFailedJobsNextStepWorks(t *testing.T) {
	t.Parallel()
	const good = "sku,stock\na,1\nb,2\nc,3\n"
	for name, c := range map[string]struct {
		file, flags string
		status      int
	}{
		"sync":            {"sku,stock\na,1\n", "--mode sync", 0},
		"replace":         {"sku,stock\na,1\n", "--mode replace --max-delete 1", 0},
		"replace rejects": {good + "d,many\n", "--mode replace", 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := sqliteDesk(t)
			d.Write("a.csv", good)
			d.run(0, "a.csv", "--key", "sku")
			d.Write("a.csv", c.file)
			command := "a.csv --key sku " + c.flags
			failed := d.start(words(command)...).Expect(1)
			mustNotSay(t, failed, "to resume")
			step := regexp.MustCompile(`run again with (--\S+ \d+)`).FindStringSubmatch(failed.Stderr())
			if step == nil {
				t.Fatalf("no next step in %s", failed)
			}
			d.run(c.status, words(command+" "+step[1])...)
		})
	}
}

func TestTheCommandThatResumesDoesNotRestart(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.Write("a.txt", someLines(1, 500))
	d.Env = append(d.Env, "TOWLINE_RESTART=true")
	p := d.start("a.txt", "--rate", "20")
	d.awaitRows(p, 1)
	p.Interrupt()
	_, command, _ := strings.Cut(p.Expect(130).Stderr(), "to resume: ")
	if r := d.Script(strings.TrimSpace(command) + " --rate 0").Expect(0).Receipt(); r.Resumed == 0 || r.Read != 500 {
		t.Fatalf("%s gave %+v", command, r)
	}
}

func TestARunWithNothingNewRepeatsTheLastOutcome(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, "CREATE TABLE t (n INT)")
		for _, c := range []struct {
			file    string
			status  int
			rejects int64
		}{{"n\n1\nx\n2\n", 3, 1}, {"n\n1\nx\n2\n3\n", 0, 0}, {"n\n1\nx\n2\n3\ny\nz\n", 3, 2}} {
			d.Write("t.csv", c.file)
			for range 3 {
				if r := d.run(c.status, "t.csv"); r.StoredRejects != c.rejects {
					t.Fatalf("%q gave %+v", c.file, r)
				}
			}
		}
		mustSay(t, d.Run("streamer", "status", "--json", "--db", d.db.URL).Expect(3), `"stored_rejects":2`)
		d.expect("SELECT COUNT(*) FROM t", "3")
	})
}

func TestTheRejectsThatStopAJobAreListed(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, "CREATE TABLE t (k INT PRIMARY KEY, n INT)")
		for file, flags := range map[string]string{"append.csv": "", "keyed.csv": "--key k"} {
			d.Write(file, numbered("k,n", "%d,many", 150))
			d.refuse(1, words(file+" --table t "+flags), "150 of 150 records were rejected")
			listed := d.Run("streamer", "rejects", file, "--db", d.db.URL).Expect(0)
			mustSay(t, listed, file+`:2: n "many"`, "149,many")
			if records, _ := d.exportRecords(0, file); records != numbered("k,n", "%d,many", 150) {
				t.Fatalf("%s: got %q", file, records)
			}
		}
	})
}

func TestARestartSaysThatEarlierRowsStay(t *testing.T) {
	t.Parallel()
	const note = "earlier runs added stay"
	d := sqliteDesk(t)
	args := []string{d.Write("t.csv", "n\n1\n"), "--table", "t", "--restart"}
	mustNotSay(t, d.start(args...).Expect(0), note)
	mustSay(t, d.start(args...).Expect(0), note)
	d.expect("SELECT n FROM t", "1", "1")
}
