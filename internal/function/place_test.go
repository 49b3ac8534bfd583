//go:build unix

package function_test

import (
	"bytes"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/function"
	"github.com/towline/towline/internal/job"
)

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
