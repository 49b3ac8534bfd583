//go:build unix

package function_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/towline/towline/internal/job"
)

func TestMisplacedAnswersStopTheJob(t *testing.T) {
	const skipped = "null for a record that gives no row"
	for name, c := range map[string]struct{ body, want string }{
		"surplus": {answerN + `print "{}\n" if $n == 2`, "a line too many"},
		"late surplus": {`if ($n == 3) { print "{}\n"; select(undef, undef, undef, 0.3) }` + answerN,
			"a line too many"},
		"missing":                 {`next if $n == 2;` + answerN, skipped},
		"missing, then a crash":   {`next if $n == 2; die if $n == 4;` + answerN, skipped},
		"surplus, then a crash":   {`print "{}\n" if $n == 2; die if $n == 3;` + answerN, "a line too many"},
		"surplus, then 2 crashes": {`print "{}\n" if $n == 2; die if $n > 2;` + answerN, "a line too many"},
		"not JSON":                {`print $n == 3 ? "hello\n" : "{}\n"`, `in.txt:3: --exec`},
		"stray row among echoes":  {`print("{\"debug\":1}\n"), next if $n == 2;` + echoN, "in.txt:2: --exec"},
		"no row":                  {`print "true\n"`, "which is not an answer"},
		"wrong echo":              {`print "{\"_line\":", 5 - $n, "}\n"`, `answered with _line 4`},
		"no end":                  {answerN + `sleep 600`, `add the record's "_line"`},
	} {
		t.Run(name, func(t *testing.T) {
			spec := job.Function{Code: shell(perl(t, flushing, c.body).command), Timeout: 5 * time.Second}
			answers, err := apply(t, start(t, spec, job.Target{}), numbered(4), 4)
			if expectError(t, err, c.want); len(answers) > 0 {
				t.Errorf("emitted %q", answers)
			}
		})
	}
}

// backwards answers all the records that it has at once in reverse, with $n set to each one's line.
func backwards(t *testing.T, body string) script {
	t.Helper()
	return perl(t, flushing+`; while (sysread(STDIN, $text, 1e6, length $text)) {
		for $n (reverse $text =~ /"_line":(\d+).*\n/g) { `+body+` } $text =~ s/.*\n//s }`, "")
}

func TestAProgramWithNoEchoCannotSwapAnswers(t *testing.T) {
	t.Run("as it goes", func(t *testing.T) {
		expect(t, run(t, backwards(t, answerN).command), numbered(200), 100, each(200, "n=%d")...)
	})
	t.Run("at the end", func(t *testing.T) {
		s := perl(t, `$all = 1; @all = reverse <STDIN>`, answerN)
		expect(t, run(t, s.command), numbered(20), 20, each(20, "n=%d")...)
	})
}

func TestAProgramThatEchoesMayAnswerInAnyOrder(t *testing.T) {
	for _, inFlight := range []int{0, 50} {
		t.Run(fmt.Sprint(inFlight), func(t *testing.T) {
			s := backwards(t, `print("{\"_line\":$n}\n"), next if $n == 7;
				print("{\"_line\":$n,\"_reject\":\"no\"}\n"), next if $n == 8;`+echoN)
			want := each(2000, "n=%d")
			want[6], want[7] = "filtered", "reject: no"
			expect(t, start(t, job.Function{Code: shell(s.command), InFlight: inFlight}, job.Target{}),
				numbered(2000), 2000, want...)
			if starts, _ := s.seen(t); starts != 1 {
				t.Errorf("%d starts", starts)
			}
		})
	}
}

// pairs takes two records, and then runs body with their lines in @two.
func pairs(t *testing.T, body string) job.Function {
	t.Helper()
	s := perl(t, flushing, `push @two, $n; next if @two < 2; `+body+`; @two = ()`)
	return job.Function{Code: shell(s.command), InFlight: 2}
}

func TestABareAnswerOutOfOrderLandsNothing(t *testing.T) {
	spec := pairs(t, `print "null\n"; select(undef, undef, undef, 0.2); $n = $two[0];`+echoN)
	answers, err := apply(t, start(t, spec, job.Target{}), numbered(2), 2)
	if expectError(t, err, "_line"); len(answers) > 0 {
		t.Errorf("emitted %q", answers)
	}
}

func TestInFlightNeedsAnEcho(t *testing.T) {
	_, err := apply(t, start(t, pairs(t, answerN+answerN), job.Target{}), numbered(2), 2)
	expectError(t, err, "needs with --in-flight")
}

func TestABareAnswerCountsByPosition(t *testing.T) {
	s := perl(t, flushing, `print("null\n"), next if $n % 3 == 2;`+echoN)
	want := each(300, "n=%d")
	for i := 1; i < len(want); i += 3 {
		want[i] = "filtered"
	}
	expect(t, run(t, s.command), numbered(300), 300, want...)
	if starts, _ := s.seen(t); starts != 1 {
		t.Errorf("%d starts", starts)
	}
}

func TestBatches(t *testing.T) {
	t.Parallel()
	batched := func(filter string, inFlight int) *worker {
		spec := job.Function{Code: shell("jq -c '" + filter + "'"), Batch: 4, InFlight: inFlight}
		return start(t, spec, job.Target{})
	}
	sizes := slices.Concat(slices.Repeat([]string{"of=4"}, 8), []string{"of=2", "of=2"})
	expect(t, batched(`length as $n | map({of: $n})`, 0), numbered(10), 10, sizes...)
	expect(t, batched(`map({_line, n: .text}) | reverse`, 8), numbered(10), 10, each(10, "n=%d")...)
	expect(t, batched(`[null, [{a: 1}, {a: 2}], {_reject: "no"}, 7]`, 0), numbered(4), 4,
		"filtered", "a=1 + a=2", "reject: no", "file=in.txt line=4 weight=7")
	expect(t, batched(`if any(.text == "3") then {_reject: "bad"} else map({n: .text}) end`, 0), numbered(4), 4,
		"n=1", "n=2", "reject: bad", "n=4")
	for filter, want := range map[string]string{
		`.[1:]`: "gave 3 answers to the batch of 4", `.[]`: "as --batch needs",
		`reverse | .[0] = null`: "keep the order",
	} {
		_, err := apply(t, batched(filter, 0), numbered(4), 4)
		expectError(t, err, want)
	}
}
