package test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

// count writes a file of the numbers 1 to n.
func (d *desk) count(name string, n int) {
	var text strings.Builder
	for i := range n {
		fmt.Fprintln(&text, i+1)
	}
	d.Write(name, text.String())
}

// perl returns a command that notes each record's line in the file seen, and then runs body with
// $n set to it. The body may call gate(), which waits until the test opens it.
func (d *desk) perl(body string) string {
	return "perl '" + d.Write("f.pl", `$| = 1; open(SEEN, ">>", "$0.seen");
		sub gate { select(undef, undef, undef, 0.02) until -e "$0.open" }
		while (<STDIN>) { ($n) = /"_line":(\d+)/; syswrite(SEEN, "$n\n"); `+body+` }`) + "'"
}

const answerN = `print "{\"_line\":$n,\"n\":$n}\n";`

func (d *desk) openGate() { d.Write("f.pl.open", "") }

// seen returns how often the programs were given each line, and the sum of that.
func (d *desk) seen() (times map[int]int, all int) {
	notes, _ := os.ReadFile(filepath.Join(d.Dir, "f.pl.seen")) // there is none before the first start
	times = map[int]int{}
	for line := range strings.Lines(string(notes)) {
		n, _ := strconv.Atoi(strings.TrimSpace(line))
		times[n], all = times[n]+1, all+1
	}
	return times, all
}

func (d *desk) awaitSeen(p *testkit.Process, line int) {
	d.t.Helper()
	p.WaitUntil(fmt.Sprint("the program to get line ", line), func() bool {
		times, _ := d.seen()
		return times[line] > 0
	})
}

func (d *desk) expectSeenOnce(records int) {
	d.t.Helper()
	if times, all := d.seen(); len(times) != records || all != records {
		d.t.Fatalf("the programs saw %d records %d times, want %d once each", len(times), all, records)
	}
}

func (d *desk) awaitTable(p *testkit.Process, rows int) {
	d.t.Helper()
	p.WaitUntil("rows to land", func() bool {
		var n int
		return d.db.QueryRowContext(d.t.Context(), "SELECT COUNT(*) FROM t").Scan(&n) == nil && n >= rows
	})
}

func TestATableIsMadeFromTheFirstAnswersAndEachRecordIsSeenOnce(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		// Whole batches of nulls come first, and a reject's own fields are no news.
		d.count("in.txt", 50_000)
		command := d.perl(`print $n <= 45_000 ? "null\n" : $n == 50_000 ? "{\"_reject\":\"no\",\"status\":500}\n" :
			$n % 2 ? "{\"k\":$n,\"odd\":true}\n" : "{\"k\":$n,\"note\":null}\n"`)
		if r := d.run(3, "in.txt", "--table", "t", "--key", "k", "--workers", "4", "--exec",
			command); r.Filtered != 45_000 {
			t.Fatalf("%+v", r)
		}
		d.expect("SELECT COUNT(*), MIN(k), SUM(CASE WHEN odd THEN 1 END), COUNT(note) FROM t", "4999|45001|2500|0")
		d.expectSeenOnce(50_000)
	})
}

func TestALaterAnswerThatTheTableCannotHoldStopsEveryRunUntilItCan(t *testing.T) {
	t.Parallel()
	alter := regexp.MustCompile(`(ALTER TABLE .*), and run again`)
	eachDesk(t, func(t *testing.T, d *desk) {
		d.count("in.txt", 2)
		command := d.perl(`gate() if $n > 1; print $n == 1 ? "{\"k\":1,\"n\":1}\n" : ` +
			`"{\"k\":2,\"n\":2.5,\"extra\":\"x\"}\n"`)
		args := []string{"in.txt", "--table", "t", "--key", "k", "--workers", "1", "--exec", command}
		p := d.start(args...)
		d.awaitTable(p, 1)
		d.openGate()
		mustSay(t, p.Expect(1), `in.txt:2: the field "extra" is new`)
		d.db.Run(t, alter.FindStringSubmatch(d.refuse(1, args, `the field "extra" is new`).Stderr())[1])
		if d.db.Kind != testkit.SQLite {
			d.db.Run(t, alter.FindStringSubmatch(d.refuse(1, args,
				`in.txt:2: n "2.5" is not a whole number`).Stderr())[1])
		}
		if receipt := d.run(0, args...); receipt.Resumed != 1 {
			t.Errorf("the first record was called again: %+v", receipt)
		}
		d.expect("SELECT n, extra FROM t ORDER BY n", "1|NULL", "2.5|x")
	})
}

func TestBareNumbersAreWeightsInAnyTable(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.count("in.txt", 2)
		into := func(more string) []string {
			return append([]string{"in.txt", "--exec", "jq '._line * 10'", "--table"}, words(more)...)
		}
		for _, more := range []string{"fresh", "fresh --restart"} {
			d.run(0, into(more)...)
			d.expect("SELECT file, line, weight FROM fresh ORDER BY line", "in.txt|1|10", "in.txt|2|20")
		}
		d.db.Run(t, "CREATE TABLE scores (line INT, score INT)")
		d.refuse(2, into("scores"), "--map COLUMN=weight")
		d.run(0, into("scores --map score=weight")...)
		d.expect("SELECT * FROM scores ORDER BY line", "1|10", "2|20")
	})
}

func TestPoisonRecordsCostOnlyThemselves(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.count("in.txt", 3000)
	command := d.perl(`die "boom\n" if $n == 1 || $n == 1500; kill 9, $$ if $n == 2000; sleep 600 if $n == 2500;` +
		answerN)
	d.run(3, "in.txt", "--table", "t", "--set", "line=_line", "--workers", "3", "--timeout", "3s", "--exec", command)
	d.expect("SELECT COUNT(*), SUM(n = line) FROM t", "2996|2996")
	mustSay(t, d.Run("streamer", "rejects", "--db", d.db.URL).Expect(0), "in.txt:1: ", "in.txt:1500: ", "boom",
		"in.txt:2000: ", "in.txt:2500: ", "--timeout")
	if _, all := d.seen(); all > 3000+4*2 {
		t.Errorf("the programs were given %d records", all)
	}
}

func TestAKilledStreamerRedoesOnlyWhatWasUnderWay(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.count("in.txt", 60)
	// The rate keeps each item to one record, however long a program takes to start.
	args := []string{"in.txt", "--table", "t", "--workers", "4", "--rate", "39", "--exec",
		d.perl(`select(undef, undef, undef, 0.1); gate() if $n > 40;` + answerN)}
	p := d.start(args...)
	d.awaitTable(p, 36)
	p.Kill()
	d.openGate()
	d.run(0, args...)
	d.expect("SELECT COUNT(*), COUNT(DISTINCT n) FROM t", "60|60")
	if _, all := d.seen(); all > 60+12 {
		t.Errorf("the programs were given %d records", all)
	}
}

func TestAStoppedJobLeavesNoOrphanAndNoReject(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*testkit.Process){
		"Ctrl-C twice": func(p *testkit.Process) {
			p.Interrupt()
			p.WaitFor("waiting for the calls in flight")
			p.Interrupt()
			p.Wait()
		},
		"kill": (*testkit.Process).Kill,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := sqliteDesk(t)
			d.count("in.txt", 6)
			// The programs and what they start hold a FIFO open, so it ends when the last of them has.
			d.Script("mkfifo held").Expect(0)
			held, err := os.OpenFile(filepath.Join(d.Dir, "held"), os.O_RDONLY|syscall.O_NONBLOCK, 0)
			if err != nil {
				t.Fatal(err)
			}
			defer held.Close()
			args := []string{"in.txt", "--table", "t", "--workers", "2", "--exec",
				"exec 7>held; (sleep 600 &); " + d.perl(`gate() if $n > 1;`+answerN)}
			p := d.start(args...)
			d.awaitSeen(p, 2)
			stop(p)
			if _, err := io.ReadAll(held); err != nil {
				t.Fatal(err)
			}
			d.openGate()
			d.run(0, args...)
			d.expect("SELECT COUNT(*), SUM(n) FROM t", "6|21")
		})
	}
}

func TestThePrintedCommandAttachesAWorkerInMidJob(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.count("in.txt", 30)
	// The streamer's own worker is held at the first record until another has done the last.
	p := d.start("in.txt", "--table", "t", "--workers", "1", "--exec",
		`NOTE="it's \$5" `+d.perl(`gate() if $n == 1;`+answerN))
	d.awaitSeen(p, 1)
	p.WaitFor("to attach a worker: ")
	worker := d.Script(regexp.MustCompile(`to attach a worker: (.*)`).FindStringSubmatch(p.Stderr())[1])
	d.awaitSeen(p, 30)
	d.openGate()
	p.Expect(0)
	worker.Expect(0)
	d.expectSeenOnce(30)
}

func TestDiscardResumesFromAnyFolder(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.count("a/in.txt", 3)
	d.count("b/in.txt", 3)
	d.Env = append(d.Env,
		"TOWLINE_EXEC="+d.perl(`gate() if $n == 2; print $n == 3 ? "{\"_reject\":\"bounced\"}\n" : "sent\n"`))
	const run = "streamer run --json --discard --workers 1 "
	p := d.Script("cd a; exec " + run + "in.txt")
	p.WaitUntil("the first record to be committed", func() bool {
		return strings.Contains(d.Run("streamer", "status", "--json").Stdout(), `"read":1`)
	})
	p.Kill()
	d.openGate()
	if r := d.Script(run + "a/in.txt").Expect(3).Receipt(); r.Resumed != 1 || r.Read != 3 {
		t.Fatalf("%+v", r)
	}
	if r := d.Script("cd b; " + run + "in.txt").Expect(3).Receipt(); r.Resumed != 0 || r.Read != 3 {
		t.Fatalf("another folder's file of that name: %+v", r)
	}
	d.Script("TOWLINE_EXEC=cat streamer run a/in.txt --table t").Expect(0)
	mustSay(t, d.Run("streamer", "status").Expect(3), "nowhere", " t ")
	if listed := d.Run("streamer", "rejects").Expect(0).Stdout(); strings.Count(listed, "in.txt:3: bounced") != 2 {
		t.Fatal(listed)
	}
}

func TestRateHoldsAcrossWorkers(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testkit.NewDatabase(t, testkit.SQLite))
	c.count("in.txt", 300)
	command := c.perl(answerN)
	for range 2 {
		c.worker("--workers", "3", "--exec", command)
	}
	if r := c.streamer(slices.Concat(words("in.txt --table t --rate 100 --exec"),
		[]string{command, "--db", c.db.URL})...).Expect(0).Receipt(); r.Seconds < 2.8 {
		t.Fatalf("%+v", r)
	}
	c.expectSeenOnce(300)
}
