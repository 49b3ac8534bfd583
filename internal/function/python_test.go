//go:build unix

package function_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
)

// python starts the function f of a file.
func python(t *testing.T, spec job.Function, source string) *worker {
	t.Helper()
	t.Parallel()
	path := filepath.Join(t.TempDir(), "mine.py")
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(source, "\n\t\t", "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	spec.Code = job.Code{Kind: job.Python, Text: path + ":f"}
	return start(t, spec, job.Target{})
}

func TestPythonAnswers(t *testing.T) {
	for _, def := range []string{"def", "async def"} {
		t.Run(def, func(t *testing.T) {
			f := python(t, job.Function{}, `
		import dataclasses, datetime, decimal, os, sys
		print("loading")
		@dataclasses.dataclass
		class Row:
			a: int
		def deep(): return 1 / 0
		`+def+` f(r):
			print("{}"); os.system("echo 1"); sys.stdin.read()
			n = r["_line"]
			if n == 1: return {"a": 1}
			if n == 2: return [{"a": 1}, Row(2)]
			if n == 4: return 42
			if n == 5: deep()
			if n == 6: return {"a": float("nan")}
			if n == 7: return {"d": datetime.date(2026, 1, 2), "m": decimal.Decimal("0.10"), "b": b"\0"}
			if n == 8: sys.exit("enough")
			if n == 9: os._exit(3)
			if n == 10: return {"_reject": "no"}`)
			expect(t, f, numbered(11), 11, "a=1", "a=1 + a=2", "filtered", "file=in.txt line=4 weight=42",
				"reject: ZeroDivisionError: division by zero (at mine.py:14 in f, then mine.py:7 in deep)",
				"reject: the answer's field a cannot be stored",
				"d=2026-01-02 m=0.10 b=\x00", "reject: enough", "reject: status 3", "reject: no", "filtered")
		})
	}
}

func TestPythonKeepsEveryDigitAndByte(t *testing.T) {
	records := table("n;bytes;text", "12345678901234567890.10;\x00\xff;\"é\\\n", "0.30000000000000004;a;")
	for i := range records {
		records[i].Values[0].Kind, records[i].Values[1].Kind = record.Number, record.Bytes
	}
	f := python(t, job.Function{}, `
		def f(r): yield {**r, "types": type(r["n"]).__name__ + type(r["bytes"]).__name__}`)
	expect(t, f, records, 2, "n=12345678901234567890.10 bytes=\x00\xff text=\"é\\\n types=Decimalbytes",
		"n=0.30000000000000004 bytes=a text= types=floatbytes")
}

func TestASlowRecordHoldsUpNoOther(t *testing.T) {
	// The first record ends only after the last, and the next 19 only once all of them have begun.
	for name, source := range map[string]string{
		"threads": `
		import threading
		last, begun = threading.Event(), threading.Barrier(19)
		def f(r):
			if r["_line"] == 1: last.wait()
			elif r["_line"] <= 20: begun.wait()
			elif r["_line"] == 500: last.set()
			return {"n": r["_line"]}`,
		"tasks": `
		import asyncio
		seen, active = 0, 0
		async def f(r):
			global seen, active
			seen, active = seen + 1, active + 1
			assert active <= 20
			while seen < (500 if r["_line"] == 1 else 20): await asyncio.sleep(0.01)
			active -= 1
			return {"n": r["_line"]}`,
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, python(t, job.Function{InFlight: 20}, source), numbered(500), 500, each(500, "n=%d")...)
		})
	}
}

func TestABadRecordAmongOthersCostsOnlyItself(t *testing.T) {
	for name, c := range map[string]struct {
		spec           job.Function
		fault, rejects string
	}{
		"an exception in a batch": {job.Function{Batch: 16}, "raise KeyError('x')", "KeyError"},
		"a crash in a batch":      {job.Function{Batch: 16, InFlight: 32}, "os._exit(9)", "status 9"},
		"a retry in a batch": {job.Function{Batch: 16, Retries: 2}, "raise Retry('500', after=0.01)",
			"500 (tried 3 times"},
		"a word for a row":           {job.Function{InFlight: 16}, "return 'positive'", "which is no row"},
		"None among rows in a batch": {job.Function{Batch: 16}, "return [{}, None]", "which is no row"},
		"a crash in flight":          {job.Function{InFlight: 16}, "os._exit(9)", "status 9"},
		"a hang in flight": {job.Function{InFlight: 16, Timeout: 2 * time.Second}, "time.sleep(600)",
			"--timeout"},
	} {
		t.Run(name, func(t *testing.T) {
			f := python(t, c.spec, `
		import os, time
		from towline import Retry
		def f(r):
			if isinstance(r, list): return [f(one) for one in r]
			if r["_line"] == 21: `+c.fault+`
			return {"n": r["_line"]}`)
			want := each(50, "n=%d")
			want[20] = "reject: " + c.rejects
			expect(t, f, numbered(50), 50, want...)
		})
	}
}

func TestPythonPerGroup(t *testing.T) {
	f := python(t, job.Function{PerGroup: true}, `
		def f(group): return {"sum": sum(int(r["text"]) for r in group)}`)
	expect(t, f, numbered(5), 3, "sum=6", "used", "used", "sum=9", "used")
}

func TestPythonThatDoesNotLoad(t *testing.T) {
	for want, source := range map[string]string{
		"has no function f": "def g(r): pass", "No module named 'nowhere'": "import nowhere", "SyntaxError": "def f(",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := apply(t, python(t, job.Function{}, source), numbered(1), 1)
			expectError(t, err, want)
		})
	}
}

func TestABatchFunctionThatReturnsNothingRejectsItsRecords(t *testing.T) {
	const reject = "reject: must return a list"
	expect(t, python(t, job.Function{Batch: 2}, "def f(records): pass"), numbered(2), 2, reject, reject)
}

func TestRecordsThatAlwaysFailInBatchesAreNoOutage(t *testing.T) {
	f := python(t, job.Function{Batch: 16, Retries: 2}, `
		from towline import Retry
		def f(records):
			if any(r["_line"] in (5, 50, 100) for r in records): raise Retry("500", after=0.01)
			return [{"n": r["_line"]} for r in records]`)
	want := each(200, "n=%d")
	want[4], want[49], want[99] = "reject: 500", "reject: 500", "reject: 500"
	expect(t, f, numbered(200), 200, want...)
}
