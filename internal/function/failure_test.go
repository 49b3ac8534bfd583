//go:build unix

package function_test

import (
	"errors"
	"testing"
	"time"

	"github.com/towline/towline/internal/function/call"
	"github.com/towline/towline/internal/job"
)

func TestAFailureThatDoesNotRepeatRejectsNothing(t *testing.T) {
	for name, c := range map[string]struct {
		answer string
		seen   int
	}{"plain": {answerN, 13}, "echoed": {echoN, 9}} {
		t.Run(name, func(t *testing.T) {
			s := perl(t, flushing, `die if $n == 5 && mkdir "$0.died";`+c.answer)
			expect(t, run(t, s.command), numbered(8), 8, each(8, "n=%d")...)
			if _, lines := s.seen(t); len(lines) > c.seen {
				t.Errorf("the program saw %v", lines)
			}
		})
	}
}

func TestALineJustBeforeACrashIsNoAnswer(t *testing.T) {
	s := perl(t, flushing, `print("{}\n"), die "boom\n" if $n == 2;`+answerN)
	expect(t, run(t, s.command), numbered(3), 1, "n=1", "reject: boom", "n=3")
}

func TestAnEchoingProgramMayEndBadly(t *testing.T) {
	s := perl(t, readsAll+`; END { $? = 1 }`, echoN)
	expect(t, run(t, s.command), numbered(5), 5, each(5, "n=%d")...)
	if _, lines := s.seen(t); len(lines) != 5 {
		t.Errorf("the program saw %v", lines)
	}
}

func TestPoisonRecords(t *testing.T) {
	for manner, m := range map[string]struct{ setup, answer string }{
		"echo": {"", echoN}, "no echo": {"", answerN}, "reading all": {readsAll, echoN},
	} {
		for name, c := range map[string]struct {
			poison, reason string
			timeout        time.Duration
		}{
			"error":      {`die "TypeError: boom\n" . "  at here\n" x 9`, "TypeError: boom", 0},
			"last words": {`print("\nFatal error: boom\n"), exit 255`, "Fatal error: boom", 0},
			"signal":     {`kill 9, $$`, "the program ", 0},
			"hang":       {`sleep 1000`, "no answer within 2s", 2 * time.Second},
		} {
			if c.timeout > 0 && m.setup != "" {
				continue // the search for it is that for a signal, with a wait at each step
			}
			t.Run(manner+" "+name, func(t *testing.T) {
				s := perl(t, m.setup, c.poison+` if $n == 1 || $n == 13;`+m.answer)
				records, want := numbered(20), each(20, "n=%d")
				want[0], want[12] = "reject: "+c.reason, "reject: "+c.reason
				if c.timeout > 0 {
					records, want = records[1:], want[1:]
				}
				expect(t, start(t, job.Function{Code: shell(s.command), Timeout: c.timeout}, job.Target{}), records, 10,
					want...)
				if _, lines := s.seen(t); len(lines) > len(records)+4 && manner == "echo" {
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
		_, err := apply(t, run(t, command), numbered(10), 10)
		expectError(t, err, want)
	}
}

func TestAProgramThatCannotStartIsNoRecordsFault(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"./no-such-program", `perl -e 'use No::Such::Module'`, "true", `perl -ne die`} {
		answers, err := apply(t, run(t, command), numbered(10), 10)
		if _, broken := errors.AsType[*call.BrokenError](err); !broken || len(answers) > 0 {
			t.Errorf("%s: answers %q, error %v", command, answers, err)
		}
	}
}

func TestAScriptThatIsEditedInMidJobIsNotStarted(t *testing.T) {
	s := perl(t, flushing, `open(SELF, ">>", $0); print SELF "\n"; close SELF;`+answerN)
	_, err := apply(t, run(t, s.command), numbered(2), 1)
	expectError(t, err, "was edited while the job ran")
}
