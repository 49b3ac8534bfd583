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
