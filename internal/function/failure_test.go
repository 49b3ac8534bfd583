//go:build unix

package function_test

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/towline/towline/internal/job"
)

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
