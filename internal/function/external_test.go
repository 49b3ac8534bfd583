//go:build unix

package function_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/function"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
)

// script is a Perl program that notes each record it reads, and each of its starts.
type script struct{ command, notes string }

// perl makes a script that runs setup, and then body with $n set to each record's line.
func perl(t *testing.T, setup, body string) script {
	t.Helper()
	t.Parallel()
	path := filepath.Join(t.TempDir(), "f.pl")
	source := `open(N, ">>", "$0.notes"); syswrite(N, "start\n"); ` + setup +
		`; while (defined($_ = $all ? shift @all : <STDIN>)) { ($n) = /"_line":(\d+)/; syswrite(N, "$n\n"); ` + body + ` }`
	if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	return script{"perl '" + path + "'", path + ".notes"}
}

const (
	flushing = `$| = 1`
	readsAll = `$all = 1; @all = <STDIN>`
	answerN  = `print "{\"n\":$n}\n";`
)

var manners = map[string]string{"flushing": flushing, "buffering": "", "reading all": readsAll}

func (s script) seen(t *testing.T) (starts int, lines []string) {
	t.Helper()
	notes, err := os.ReadFile(s.notes)
	if err != nil {
		t.Fatal(err)
	}
	return bytes.Count(notes, []byte("start")), strings.Fields(strings.ReplaceAll(string(notes), "start", ""))
}

func run(t testing.TB, command string) function.Function {
	t.Helper()
	return start(t, job.Function{Exec: command}, job.Target{})
}

func TestEachRecordIsSeenOnce(t *testing.T) {
	for name, setup := range manners {
		t.Run(name, func(t *testing.T) {
			s := perl(t, setup, answerN)
			f, records := run(t, s.command), numbered(9000)
			expect(t, f, records[:3], 1, each(3, "n=%d")...)
			expect(t, f, records[3:], 1500, each(9000, "n=%d")[3:]...)
			starts, lines := s.seen(t)
			if !slices.Equal(lines, each(9000, "%d")) {
				t.Errorf("the program saw %d records", len(lines))
			}
			if most := map[string]int{"flushing": 1, "buffering": 2, "reading all": 9}[name]; starts > most && runtime.GOOS == "linux" {
				t.Errorf("%d starts, want at most %d", starts, most)
			}
		})
	}
}

func TestSlowProgramIsNotRestartedForEver(t *testing.T) {
	s := perl(t, flushing, `select(undef, undef, undef, 1.6);`+answerN)
	expect(t, run(t, s.command), numbered(4), 1, each(4, "n=%d")...)
	if starts, _ := s.seen(t); starts > 3 {
		t.Errorf("%d starts", starts)
	}
}

func TestMisplacedAnswersStopTheJob(t *testing.T) {
	for name, c := range map[string]struct{ body, want string }{
		"surplus":                          {answerN + `print "{}\n" if $n == 2`, "a line too many"},
		"late surplus":                     {`if ($n == 4) { print "{}\n"; $x++ for 1..1e6 }` + answerN, "a line too many"},
		"missing":                          {`next if $n == 2;` + answerN, "null for a record that gives no row"},
		"not JSON":                         {`print $n == 3 ? "hello\n" : "{}\n"`, `in.txt:3: --exec`},
		"missing, then a crash":            {`next if $n == 2; die if $n == 4;` + answerN, "null for a record that gives no row"},
		"missing, then an exit":            {`next if $n == 2; exit if $n == 4;` + answerN, "null for a record that gives no row"},
		"surplus, then a crash":            {`print "{}\n" if $n == 2; die if $n == 3;` + answerN, "a line too many"},
		"surplus, then a crash at the end": {`print "{}\n" if $n == 2; die if $n == 4;` + answerN, "a line too many"},
		"stray row among echoes":           {`print $n == 2 ? "{\"debug\":1}\n" : "{\"_line\":$n,\"n\":$n}\n"`, "in.txt:2: --exec"},
		"no row":                           {`print "true\n"`, "which is not an answer"},
		"wrong echo":                       {`print "{\"_line\":", 5 - $n, "}\n"`, `answered with _line "4"`},
	} {
		t.Run(name, func(t *testing.T) {
			answers, err := apply(t, run(t, perl(t, flushing, c.body).command), numbered(4), 4)
			expectError(t, err, c.want)
			if len(answers) > 1 || len(answers) == 1 && answers[0] != "n=1" {
				t.Errorf("emitted %q", answers)
			}
		})
	}
}

// polling waits for input as an event loop does, which cannot be told from any other wait.
const polling = flushing + `; vec($in, 0, 1) = 1; sub more { select($r = $in, undef, undef, undef); sysread(STDIN, $text, 999, length $text) }`

func pollingPerl(t *testing.T, body string) script {
	t.Helper()
	return perl(t, polling+`; while (more()) { while ($text =~ s/.*"_line":(\d+).*\n//) { $n = $1; `+body+` } }`, "")
}

func TestALateLineTooManyIsCaughtInItsOwnItem(t *testing.T) {
	s := pollingPerl(t, `if ($n == 3) { print "{}\n"; select(undef, undef, undef, 0.6) }`+answerN)
	answers, err := apply(t, run(t, s.command), numbered(6), 1)
	expectError(t, err, "a line too many by in.txt:3")
	if !slices.Equal(answers, each(2, "n=%d")) {
		t.Errorf("emitted %q", answers)
	}
}

func TestAProgramThatMayWorkOnSeveralRecordsCannotSwapAnswers(t *testing.T) {
	s := perl(t, polling+`; while (more()) { print "$_\n" for reverse $text =~ /"_line":(\d+).*\n/g; $text =~ s/.*\n//s }`, "")
	expect(t, start(t, job.Function{Exec: s.command}, weights), numbered(200), 100, each(200, "file=in.txt line=%d weight=%[1]d")...)
}

func TestAProgramThatReadsAllFirstIsToldToKeepTheOrder(t *testing.T) {
	for answer, want := range map[string]int{`$n`: 1, `{\"_line\":$n,\"weight\":$n}`: 0} {
		t.Run(answer, func(t *testing.T) {
			var log bytes.Buffer
			f, err := function.New(job.Function{Exec: perl(t, readsAll, `print "`+answer+`\n"`).command}, weights, zerolog.New(&log))
			if err != nil {
				t.Fatal(err)
			}
			expect(t, f, numbered(20), 5, each(20, "file=in.txt line=%d weight=%[1]d")...)
			if err := f.Close(); err != nil || strings.Count(log.String(), "order alone") != want {
				t.Errorf("log %s, error %v", &log, err)
			}
		})
	}
}

func TestAProgramThatCannotBeWatchedGetsLongStretchesWithinItsMemory(t *testing.T) {
	s := pollingPerl(t, `push @leak, "x" x 1e4 . $n; print @leak > 4500 ? "null\n" : "{\"n\":$n}\n"`)
	expect(t, start(t, job.Function{Exec: s.command, MaxMemory: 40 << 20}, job.Target{}), numbered(12_000), 12_000, each(12_000, "n=%d")...)
	if starts, _ := s.seen(t); starts > 12 {
		t.Errorf("%d starts", starts)
	}
}

func TestAnEchoKeepsAProgramThatCannotBeWatchedRunning(t *testing.T) {
	s := pollingPerl(t, `print $n == 2 ? "null\n" : "{\"_line\":$n,\"n\":$n}\n"`)
	expect(t, run(t, s.command), numbered(3), 1, "n=1", "filtered", "n=3")
	if starts, _ := s.seen(t); starts != 1 {
		t.Errorf("%d starts", starts)
	}
}

func TestAProgramThatCannotBeCheckedIsRefused(t *testing.T) {
	s := pollingPerl(t, answerN+`select(undef, undef, undef, 600)`)
	_, err := apply(t, start(t, job.Function{Exec: s.command, Timeout: exitGrace}, job.Target{}), numbered(1), 1)
	expectError(t, err, `add the record's "_line"`)
}

const exitGrace = 5 * time.Second

func TestParkedThreadsNeedNoEcho(t *testing.T) {
	t.Parallel()
	command := "python3 -c 'import os, sys, threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()\nfor line in sys.stdin: print(os.getpid())'"
	answers, err := apply(t, run(t, command), numbered(5), 1)
	processes := map[string]bool{}
	for _, answer := range answers {
		processes[strings.Fields(answer)[2]] = true
	}
	if err != nil || len(processes) > 1 && runtime.GOOS == "linux" {
		t.Fatalf("answers %q, error %v", answers, err)
	}
}

func TestAFailureThatDoesNotRepeatRejectsNothing(t *testing.T) {
	for name, c := range map[string]struct {
		answer string
		seen   int
	}{"plain": {answerN, 13}, "echoed": {`print "{\"_line\":$n,\"n\":$n}\n"`, 9}} {
		t.Run(name, func(t *testing.T) {
			s := perl(t, flushing, `die if $n == 5 && mkdir "$0.died";`+c.answer)
			expect(t, run(t, s.command), numbered(8), 8, each(8, "n=%d")...)
			if _, lines := s.seen(t); len(lines) != c.seen {
				t.Errorf("the program saw %v", lines)
			}
		})
	}
}

func TestALineJustBeforeACrashIsNoAnswer(t *testing.T) {
	s := perl(t, flushing, `print("{}\n"), die "boom\n" if $n == 2;`+answerN)
	expect(t, run(t, s.command), numbered(3), 1, "n=1", "reject: boom", "n=3")
}

func TestProgramThatAlwaysEndsBadly(t *testing.T) {
	s := perl(t, readsAll+`; END { $? = 1 }`, answerN)
	f, records := run(t, s.command), numbered(40)
	expect(t, f, records[:1], 1, "n=1")
	expect(t, f, records[1:], 13, each(40, "n=%d")[1:]...)
	if _, lines := s.seen(t); len(lines) != 40 {
		t.Errorf("the program saw %v", lines)
	}
}

func TestPoisonRecords(t *testing.T) {
	for manner, setup := range manners {
		for name, c := range map[string]struct {
			poison, reason string
			timeout        time.Duration
		}{
			"error":      {`die "TypeError: boom\n" . "  at here\n" x 9`, "TypeError: boom", 0},
			"last words": {`print("\nFatal error: boom\n"), exit 255`, "Fatal error: boom", 0},
			"signal":     {`kill 9, $$`, "the program ", 0},
			"hang":       {`sleep 1000`, "no answer within 2s", 2 * time.Second},
		} {
			if c.timeout > 0 && setup != flushing {
				continue // the search for it is that for a signal, with a wait at each step
			}
			t.Run(manner+" "+name, func(t *testing.T) {
				s := perl(t, setup, c.poison+` if $n == 1 || $n == 13;`+answerN)
				records, want := numbered(20), each(20, "n=%d")
				want[0], want[12] = "reject: "+c.reason, "reject: "+c.reason
				if c.timeout > 0 {
					records, want = records[1:], want[1:]
				}
				expect(t, start(t, job.Function{Exec: s.command, Timeout: c.timeout}, job.Target{}), records, 10, want...)
				_, lines := s.seen(t)
				if len(lines) > len(records)+4 && setup == flushing {
					t.Errorf("the program saw %v", lines)
				}
			})
		}
	}
}

func TestBrokenProgramStopsTheJob(t *testing.T) {
	t.Parallel()
	for command, want := range map[string]string{
		"./no-such-program":                      "no-such-program",
		`perl -e 'use No::Such::Module'`:         "No/Such/Module",
		`perl -ne 'die "no database here\n"'`:    "no database here",
		"echo starting; cat":                     `"starting", which is not JSON`,
		`jq '{text}'`:                            "add -c",
		`perl -e '$| = 1; print "{}\n" while 1'`: "--exec",
	} {
		_, err := apply(t, run(t, command), numbered(10), 1)
		expectError(t, err, want)
	}
}

func TestWorkersJudgeABrokenProgramTogether(t *testing.T) {
	s := perl(t, "", `die "always\n"`)
	errs := make([]error, 4)
	var workers sync.WaitGroup
	for i := range errs {
		f := run(t, s.command)
		workers.Go(func() { _, errs[i] = apply(t, f, numbered(1), 1) })
	}
	workers.Wait()
	expectError(t, errors.Join(errs...), "always")
}

func TestValuesCrossUnchanged(t *testing.T) {
	t.Parallel()
	records := table("n;bytes;doc;text", "12345678901234567890.10;\x00\xff;[1,\n2];\"é\\\n", "1;;[];\xe9")
	for i := range records {
		records[i].Values[0].Kind, records[i].Values[1].Kind, records[i].Values[2].Kind = record.Number, record.Bytes, record.JSON
	}
	expect(t, run(t, "cat"), records, 2, "n=12345678901234567890.10 bytes=\x00\xff doc=[1,2] text=\"é\\\n", "reject: --encoding")
	expect(t, run(t, `perl -ne 'print "{\"a\":\"\xe9\"}\n"'`), numbered(1), 1, "reject: UTF-8")
}

func TestWhereComesBeforeTheProgramAndSetAfter(t *testing.T) {
	s := perl(t, flushing, `print "[{\"n\":$n},{\"n\":0}]\n"`)
	spec := job.Function{Exec: s.command, Where: "4 / (text - 1) == 4", Set: sets("m=n + text")}
	expect(t, start(t, spec, job.Target{}), numbered(3), 3, "reject: division by zero", "n=2 m=4 + n=0 m=2", "filtered")
	if _, lines := s.seen(t); !slices.Equal(lines, []string{"2"}) {
		t.Errorf("the program saw %v", lines)
	}
}

func TestDiscardTakesAnyOutput(t *testing.T) {
	for name, body := range map[string]string{"silent": "", "a line": `print "sent\n"`, "chatty": `print "sending\nsent\n"`, "null": `print "null\n"`} {
		t.Run(name, func(t *testing.T) {
			s := perl(t, flushing, body)
			expect(t, start(t, job.Function{Exec: s.command}, job.Target{Discard: true}), numbered(12), 3, slices.Repeat([]string{"used"}, 12)...)
			if _, lines := s.seen(t); !slices.Equal(lines, each(12, "%d")) {
				t.Errorf("the program saw %v", lines)
			}
		})
	}
}

func TestPerGroup(t *testing.T) {
	s := perl(t, `END { print "{\"sum\":$sum}\n{\"sum\":0}" if $sum < 20 }`, `die "boom\n" if $n == 5; $sum += $n`)
	expect(t, start(t, job.Function{Exec: s.command, PerGroup: true}, job.Target{}), numbered(9), 3,
		"sum=6 + sum=0", "used", "used", "reject: boom", "reject: boom", "reject: boom", "filtered", "filtered", "filtered")
}

func TestRestartAfter(t *testing.T) {
	s := perl(t, flushing, `print "{\"k\":", ++$k, "}\n"`)
	expect(t, start(t, job.Function{Exec: s.command, RestartAfter: 3}, job.Target{}), numbered(9), 5, slices.Repeat(each(3, "k=%d"), 3)...)
}

func TestProgramThatEndsByItself(t *testing.T) {
	s := perl(t, flushing, answerN+`exit if ++$k == 3`)
	expect(t, run(t, s.command), numbered(20), 4, each(20, "n=%d")...)
}

func TestLeakIsBounded(t *testing.T) {
	for name, limit := range map[string]int64{"default": 0, "stated": 40 << 20} {
		t.Run(name, func(t *testing.T) {
			most := map[string]string{"default": "1500", "stated": "450"}[name]
			s := perl(t, flushing, `push @leak, "x" x 1e5 . $n; print @leak > `+most+` ? "null\n" : "{\"n\":$n}\n"`)
			expect(t, start(t, job.Function{Exec: s.command + " | cat", MaxMemory: limit}, job.Target{}), numbered(3000), 3000, each(3000, "n=%d")...)
		})
	}
}

func TestEnvironmentAndStandardError(t *testing.T) {
	t.Setenv("TOWLINE_DB", "secret")
	t.Setenv("OTHER", "kept")
	var log bytes.Buffer
	command := `echo "[$TOWLINE_DB|$OTHER]" >&2; cat`
	f, err := function.New(job.Function{Exec: command}, job.Target{}, zerolog.New(&log))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, f, numbered(1), 1, "text=1")
	if err := f.Close(); err != nil || !strings.Contains(log.String(), "[|kept]") {
		t.Fatalf("log %s, error %v", &log, err)
	}
}

func TestProgramIsOutOfReachOfCtrlC(t *testing.T) {
	s := perl(t, flushing, `print "{\"shared\":", getpgrp() == `+strconv.Itoa(syscall.Getpgrp())+` ? 1 : 0, "}\n"`)
	expect(t, run(t, s.command), numbered(1), 1, "shared=0")
}

func TestProgramThatCannotBeWatched(t *testing.T) {
	s := perl(t, `$all = 1; vec($in, 0, 1) = 1; $text .= $more while select($r = $in, undef, undef, undef) && sysread(STDIN, $more, 999); @all = split /^/, $text`, answerN)
	expect(t, run(t, s.command), numbered(12), 2, each(12, "n=%d")...)
}

// holder returns a command whose processes hold a FIFO open, and a function that returns once they
// have started, with the FIFO, which ends when the last of them has.
func holder(t *testing.T) (command string, started func() io.Reader) {
	t.Helper()
	t.Parallel()
	path := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	return "exec 7>'" + path + "'; read x; sleep 600 & echo up >&7; sleep 600", func() io.Reader {
		fifo, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { fifo.Close() })
		r := bufio.NewReader(fifo)
		if _, err := r.ReadString('\n'); err != nil {
			t.Fatal(err)
		}
		return r
	}
}

func TestCancellingKillsTheProgramAndRejectsNothing(t *testing.T) {
	command, started := holder(t)
	ctx, cancel := context.WithCancel(t.Context())
	f, done := run(t, command), make(chan error)
	go func() {
		done <- f.Apply(ctx, "in.txt", numbered(1), func(*record.Record, function.Answer) error { return errors.New("emitted") })
	}()
	fifo := started()
	cancel()
	if _, err := io.ReadAll(fifo); err != nil {
		t.Fatal(err)
	}
	expectError(t, <-done, "context canceled")
}

func TestNoOrphanOutlivesAKilledWorker(t *testing.T) {
	if command := os.Getenv("WORKER_COMMAND"); command != "" {
		_, err := apply(t, run(t, command), numbered(1), 1)
		t.Fatalf("the worker was not killed: %v", err)
	}
	command, started := holder(t)
	worker := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	worker.Env = append(os.Environ(), "WORKER_COMMAND="+command)
	if err := worker.Start(); err != nil {
		t.Fatal(err)
	}
	fifo := started()
	if err := worker.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	expectError(t, worker.Wait(), "killed")
	if _, err := io.ReadAll(fifo); err != nil {
		t.Fatal(err)
	}
}

func TestExamples(t *testing.T) {
	t.Parallel()
	const dir = "../../examples/"
	expect(t, run(t, "python3 "+dir+"score.py"), table("text", "https://example.org/a/b", "", "nonsense"), 2,
		"url=https://example.org/a/b host=example.org depth=2", "filtered", "reject: not a URL")
	expect(t, start(t, job.Function{Exec: "python3 " + dir + "weight.py"}, weights), table("text", "to be or"), 1,
		"file=in.txt line=1 weight=3")
	expect(t, start(t, job.Function{Exec: "python3 " + dir + "day_total.py", PerGroup: true}, job.Target{}),
		table("day;amount", "2026-01-02;0.10", "2026-01-02;0.20"), 2, "day=2026-01-02 orders=2 total=0.30", "used")
	expect(t, run(t, "php "+dir+"tags.php"), table("sku;tags", "007;red | new", "008;"), 2, "sku=007 tag=red + sku=007 tag=new", "filtered")
	expect(t, run(t, "jq -c -f "+dir+"domain.jq"), table("email", "", "a@Example.org", "b@example.com"), 1,
		"filtered", "email=a@Example.org domain=example.org", "email=b@example.com domain=example.com")
}

const pythonLoop = "python3 -c 'import json, sys, time\nfor line in sys.stdin:\n  r = json.loads(line)\n"

func BenchmarkExec(b *testing.B) {
	for name, command := range map[string]string{
		"cat":    "cat",
		"jq":     "jq -c '{sku, cost}'",
		"python": pythonLoop + `  print(json.dumps({"sku": r["sku"], "cost": r["cost"]}))'`,
	} {
		b.Run(name, func(b *testing.B) {
			f := run(b, command)
			if _, err := apply(b, f, feed(3), 1); err != nil {
				b.Fatal(err)
			}
			benchmark(b, f)
		})
	}
}

// BenchmarkSleepers reports the rate of 256 workers that have started, as a share of the ideal.
func BenchmarkSleepers(b *testing.B) {
	functions := make([]function.Function, 256)
	all := func(records int) {
		var workers sync.WaitGroup
		for _, f := range functions {
			workers.Go(func() {
				if _, err := apply(b, f, numbered(records), 1); err != nil {
					b.Error(err)
				}
			})
		}
		workers.Wait()
	}
	for i := range functions {
		functions[i] = run(b, pythonLoop+`  time.sleep(0.1); print("{}")'`)
	}
	all(1)
	for b.Loop() {
		all(30)
	}
	b.ReportMetric(100*3*float64(b.N)/b.Elapsed().Seconds(), "%ideal")
}
