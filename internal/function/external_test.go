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
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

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
		`; while (defined($_ = $all ? shift @all : <STDIN>)) { ($n) = /"_line":(\d+)/; syswrite(N, "$n\n"); ` + body +
		` }`
	if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	return script{"perl '" + path + "'", path + ".notes"}
}

const (
	flushing = `$| = 1`
	readsAll = `$all = 1; @all = <STDIN>`
	answerN  = `print "{\"n\":$n}\n";`
	echoN    = `print "{\"_line\":$n,\"n\":$n}\n";`
)

func (s script) seen(t *testing.T) (starts int, lines []string) {
	t.Helper()
	notes, err := os.ReadFile(s.notes)
	if err != nil {
		t.Fatal(err)
	}
	return bytes.Count(notes, []byte("start")), strings.Fields(strings.ReplaceAll(string(notes), "start", ""))
}

func run(t testing.TB, command string) *worker {
	t.Helper()
	return start(t, job.Function{Code: shell(command)}, job.Target{})
}

func TestEachRecordIsSeenOnce(t *testing.T) {
	for name, c := range map[string]struct {
		setup, answer   string
		records, starts int
	}{
		"flushing":             {flushing, echoN, 9000, 1},
		"buffering":            {"", echoN, 9000, 1},
		"reading all":          {readsAll, echoN, 9000, 4500},
		"flushing, no echo":    {flushing, answerN, 3000, 1500},
		"buffering, no echo":   {"", answerN, 3000, 1500},
		"reading all, no echo": {readsAll, answerN, 30, 30},
	} {
		t.Run(name, func(t *testing.T) {
			s := perl(t, c.setup, c.answer)
			expect(t, run(t, s.command), numbered(c.records), 1500, each(c.records, "n=%d")...)
			if starts, lines := s.seen(t); !slices.Equal(lines, each(c.records, "%d")) || starts > c.starts {
				t.Errorf("the program saw %d records in %d starts", len(lines), starts)
			}
		})
	}
}

func TestASlowProgramIsRestartedOnlyOnce(t *testing.T) {
	s := perl(t, flushing, `sleep 4 if $n < 3;`+echoN)
	f := run(t, s.command)
	expect(t, f, numbered(20), 20, each(20, "n=%d")...)
	if starts, _ := s.seen(t); starts > 3 || !strings.Contains(f.log.String(), "--in-flight") {
		t.Errorf("%d starts; log: %s", starts, &f.log)
	}
}

func TestASlowStartIsNoSilence(t *testing.T) {
	s := perl(t, `sleep 3`, echoN)
	expect(t, run(t, s.command), numbered(10), 10, each(10, "n=%d")...)
	if starts, _ := s.seen(t); starts != 1 {
		t.Errorf("%d starts", starts)
	}
}

func TestAProgramThatCollectsRecordsIsToldOfBatch(t *testing.T) {
	f := run(t, perl(t, readsAll, answerN).command)
	if expect(t, f, numbered(10), 10, each(10, "n=%d")...); strings.Count(f.log.String(), "--batch") != 1 {
		t.Errorf("log: %s", &f.log)
	}
}

func TestAModelThatWarmsUpIsLoadedOnce(t *testing.T) {
	s := perl(t, flushing, `vec($model, 200e6, 8) = 1 if $n == 300;`+echoN)
	expect(t, run(t, s.command), numbered(3000), 100, each(3000, "n=%d")...)
	if starts, _ := s.seen(t); starts != 1 {
		t.Errorf("%d starts", starts)
	}
}

func TestValuesCrossUnchanged(t *testing.T) {
	t.Parallel()
	records := table("n;bytes;doc;text", "12345678901234567890.10;\x00\xff;[1,\n2];\"é\\\n", "1;;[];\xe9")
	for i := range records {
		v := records[i].Values
		v[0].Kind, v[1].Kind, v[2].Kind = record.Number, record.Bytes, record.JSON
	}
	expect(t, run(t, "cat"), records, 2,
		"n=12345678901234567890.10 bytes=\x00\xff doc=[1,2] text=\"é\\\n", "reject: --encoding")
	expect(t, run(t, `perl -ne 'print "{\"a\":\"\xe9\"}\n"'`), numbered(1), 1, "reject: UTF-8")
}

func TestWhereComesBeforeTheProgramAndSetAfter(t *testing.T) {
	s := perl(t, flushing, `print "[{\"n\":$n},{\"n\":0}]\n"`)
	spec := job.Function{Code: shell(s.command), Where: "4 / (text - 1) == 4", Set: sets("m=n + text")}
	expect(t, start(t, spec, job.Target{}), numbered(3), 3, "reject: division by zero", "n=2 m=4 + n=0 m=2", "filtered")
	if _, lines := s.seen(t); !slices.Equal(lines, []string{"2"}) {
		t.Errorf("the program saw %v", lines)
	}
}

func TestDiscardTakesAnyOutput(t *testing.T) {
	for name, body := range map[string]string{
		"silent": "", "a line": `print "sent\n"`, "chatty": `print "sending\nsent\n"`, "null": `print "null\n"`,
	} {
		t.Run(name, func(t *testing.T) {
			s := perl(t, flushing, body)
			expect(t, start(t, job.Function{Code: shell(s.command)}, job.Target{Discard: true}), numbered(12), 3,
				slices.Repeat([]string{"used"}, 12)...)
			if _, lines := s.seen(t); !slices.Equal(lines, each(12, "%d")) {
				t.Errorf("the program saw %v", lines)
			}
		})
	}
}

func TestDiscardRepeatsNoEffectBeforeACrash(t *testing.T) {
	s := perl(t, flushing, `die "boom\n" if $n == 6; print $n == 3 ? "{\"_reject\":\"bounced\"}\n" : "sent\n"`)
	want := slices.Repeat([]string{"used"}, 8)
	want[2], want[5] = "reject: bounced", "reject: boom"
	expect(t, start(t, job.Function{Code: shell(s.command)}, job.Target{Discard: true}), numbered(8), 8, want...)
	if _, lines := s.seen(t); !slices.Equal(slices.Compact(lines), each(8, "%d")) {
		t.Errorf("the program saw %v", lines)
	}
}

func TestPerGroup(t *testing.T) {
	s := perl(t, `END { print "{\"sum\":$sum}\n{\"sum\":0}" if $sum < 20 }`, `die "boom\n" if $n == 5; $sum += $n`)
	expect(t, start(t, job.Function{Code: shell(s.command), PerGroup: true}, job.Target{}), numbered(9), 3,
		"sum=6 + sum=0", "used", "used", "reject: boom", "reject: boom", "reject: "+
			"boom", "filtered", "filtered", "filtered")
}

func TestRestartAfter(t *testing.T) {
	s := perl(t, flushing, `print "{\"_line\":$n,\"k\":", ++$k, "}\n"`)
	expect(t, start(t, job.Function{Code: shell(s.command), RestartAfter: 3}, job.Target{}), numbered(9), 5,
		slices.Repeat(each(3, "k=%d"), 3)...)
}

func TestProgramThatEndsByItself(t *testing.T) {
	for name, answer := range map[string]string{"echo": echoN, "no echo": answerN} {
		t.Run(name, func(t *testing.T) {
			s := perl(t, flushing, answer+`exit if ++$k == 3`)
			expect(t, run(t, s.command), numbered(20), 10, each(20, "n=%d")...)
			if _, lines := s.seen(t); !slices.Equal(lines, each(20, "%d")) {
				t.Errorf("the program saw %v", lines)
			}
		})
	}
}

func TestLeakIsBounded(t *testing.T) {
	for name, limit := range map[string]int64{"default": 0, "stated": 40 << 20} {
		t.Run(name, func(t *testing.T) {
			most := map[string]string{"default": "3500", "stated": "750"}[name]
			s := perl(t, flushing, `push @leak, "x" x 1e5 . $n; print("null\n"), next if @leak > `+most+`;`+echoN)
			f := start(t, job.Function{Code: shell(s.command + " | cat"), MaxMemory: limit}, job.Target{})
			if expect(t, f, numbered(4000), 100, each(4000, "n=%d")...); !strings.Contains(f.log.String(),
				"has grown too large") {
				t.Errorf("log: %s", &f.log)
			}
		})
	}
}

func TestEnvironmentAndStandardError(t *testing.T) {
	t.Setenv("TOWLINE_DB", "secret")
	t.Setenv("OTHER", "kept")
	f := run(t, `echo "[$TOWLINE_DB|$OTHER]" >&2; cat`)
	expect(t, f, numbered(1), 1, "text=1")
	if err := f.Close(); err != nil || !strings.Contains(f.log.String(), "[|kept]") {
		t.Fatalf("log %s, error %v", &f.log, err)
	}
}

func TestProgramIsOutOfReachOfCtrlC(t *testing.T) {
	s := perl(t, flushing, `print "{\"shared\":", getpgrp() == `+strconv.Itoa(syscall.Getpgrp())+` ? 1 : 0, "}\n"`)
	expect(t, run(t, s.command), numbered(1), 1, "shared=0")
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
		done <- f.Apply(ctx, "in.txt", numbered(1), func(*record.Record, function.Answer) error {
			return errors.New("emitted")
		})
	}()
	fifo := started()
	cancel()
	if err := f.Close(); err != nil {
		t.Fatal(err)
	}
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
	expect(t, start(t, job.Function{Code: shell("python3 " + dir + "weight.py")}, weights), table("text", "to be or"),
		1,
		"file=in.txt line=1 weight=3")
	expect(t, start(t, job.Function{Code: job.Code{Kind: job.Python, Text: dir + "slug.py:slug"}}, job.Target{}),
		table("sku;name", "007;Crème brûlée", "008;"), 2, "sku=007 slug=creme-brulee", "filtered")
	expect(t, start(t, job.Function{Code: shell("python3 " + dir + "day_total.py"), PerGroup: true}, job.Target{}),
		table("day;amount", "2026-01-02;0.10", "2026-01-02;0.20"), 2, "day=2026-01-02 orders=2 total=0.30", "used")
	expect(t, run(t, "php "+dir+"tags.php"), table("sku;tags", "007;red | new", "008;"), 2,
		"sku=007 tag=red + sku=007 tag=new", "filtered")
	expect(t, run(t, "jq -c -f "+dir+"domain.jq"), table("email", "", "a@Example.org", "b@example.com"), 1,
		"filtered", "email=a@Example.org domain=example.org", "email=b@example.com domain=example.com")
}

const pythonLoop = "python3 -c 'import json, sys, time\nfor line in sys.stdin:\n  r = json.loads(line)\n"

func BenchmarkExec(b *testing.B) {
	for name, command := range map[string]string{
		"cat":    "cat",
		"jq":     "jq -c '{_line, sku, cost}'",
		"python": pythonLoop + `  print(json.dumps({"_line": r["_line"], "sku": r["sku"], "cost": r["cost"]}))'`,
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
