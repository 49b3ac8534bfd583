package towline_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/towline/towline"
	"github.com/towline/towline/internal/testkit"
)

type item struct {
	ID int `json:"id,string"`
}

func numbers(t *testing.T, n int) []string {
	text := "id\n"
	for i := range n {
		text += fmt.Sprintln(i + 1)
	}
	return csvFile(t, text)
}

func run(t *testing.T, f towline.Function, job towline.Job) towline.Receipt {
	t.Helper()
	job.Function, job.Table = "f", "t"
	receipt, err := towline.Runner{Functions: []towline.Function{f}}.Run(t.Context(), job)
	if err != nil {
		t.Fatal(err)
	}
	return receipt
}

func expect(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got  %v\nwant %s", got, want)
	}
}

func TestEachOutcomeOfACallCostsOnlyItsRecord(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, database testkit.Database) {
		t.Parallel()
		database.Run(t, "CREATE TABLE t (id INT)")
		var asked atomic.Bool
		f := towline.Func("f", "1", func(_ context.Context, in item) ([]item, error) {
			switch {
			case in.ID == 2:
				return nil, nil
			case in.ID == 3:
				return []item{{30}, {31}}, nil
			case in.ID == 4:
				return nil, errors.New("no four")
			case in.ID == 5:
				panic("five")
			case in.ID == 6 && !asked.Swap(true):
				return nil, fmt.Errorf("six: %w", towline.Retry(nil, time.Millisecond))
			case in.ID == 7:
				<-t.Context().Done() // it heeds no timeout
			}
			return []item{in}, nil
		})
		r := run(t, f, towline.Job{Sources: numbers(t, 8), DB: database.URL, Timeout: 2 * time.Second, InFlight: 4})
		expect(t, database.Rows(t, "SELECT id FROM t ORDER BY id"), "[[1] [6] [8] [30] [31]]")
		expect(t, database.Rows(t, "SELECT reason FROM towline_rejects ORDER BY line"),
			"[[no four] [the function panicked: five] [the function took over 2s; see --timeout]]")
		expect(t, []any{r.Filtered, r.Calls.Retried}, "[1 1]")
	})
}

func TestCallsAreInFlightTogether(t *testing.T) {
	const inFlight = 50
	var arrived atomic.Int32
	all := make(chan struct{})
	f := towline.Func("f", "1", func(ctx context.Context, in item) (item, error) {
		if arrived.Add(1) == inFlight {
			close(all)
		}
		select {
		case <-all:
		case <-ctx.Done():
		}
		return in, ctx.Err()
	})
	database := testkit.NewDatabase(t, testkit.SQLite)
	database.Run(t, "CREATE TABLE t (id INT)")
	job := towline.Job{Sources: numbers(t, 200), DB: database.URL, InFlight: inFlight, Timeout: time.Minute}
	expect(t, run(t, f, job).Written, "200")
}

func TestABadRecordInABatchCostsOnlyItself(t *testing.T) {
	var largest atomic.Int32
	f := towline.BatchFunc("f", "1", func(_ context.Context, ins []item) ([]item, error) {
		largest.Store(max(largest.Load(), int32(len(ins))))
		for _, in := range ins {
			if in.ID == 13 {
				return nil, errors.New("unlucky")
			}
		}
		return ins, nil
	})
	database := testkit.NewDatabase(t, testkit.SQLite)
	database.Run(t, "CREATE TABLE t (id INT)")
	r := run(t, f, towline.Job{Sources: numbers(t, 100), DB: database.URL, Batch: 10, Workers: new(1)})
	expect(t, []any{r.Rejected, largest.Load(), database.Value(t, "SELECT SUM(id) FROM t")}, "[1 10 5037]")
}

func TestAnswersAreRememberedByVersion(t *testing.T) {
	database := testkit.NewDatabase(t, testkit.SQLite)
	job := towline.Job{Sources: numbers(t, 5), DB: database.URL, Key: []string{"id"}, Remember: true}
	var calls []int32
	for _, version := range []string{"1", "1", "2"} {
		var made atomic.Int32
		run(t, towline.Func("f", version, func(_ context.Context, in item) (item, error) {
			made.Add(1)
			return in, nil
		}), job)
		calls = append(calls, made.Load())
	}
	expect(t, calls, "[5 0 5]")
}

func TestValuesPassThroughAFunctionUnchanged(t *testing.T) {
	database := testkit.NewDatabase(t, testkit.MySQL)
	database.Run(t, "CREATE TABLE s (id BIGINT PRIMARY KEY, d DECIMAL(30,10), b BLOB, j JSON)", "CREATE TABLE t LIKE s",
		`INSERT INTO s VALUES (9007199254740993, 12345678901234567890.0123456789, x'00ff', '{"n": [9007199254740993]}'),
			(2, NULL, NULL, NULL)`)
	type typed struct {
		ID int64        `json:"id"`
		D  *json.Number `json:"d"`
		B  []byte       `json:"b"`
		J  any          `json:"j"`
	}
	for _, f := range []towline.Function{
		towline.Func("f", "1", func(_ context.Context, in typed) (*typed, error) { return &in, nil }),
		towline.Func("f", "2", func(_ context.Context, in map[string]any) (any, error) { return in, nil }),
	} {
		database.Run(t, "DELETE FROM t")
		run(t, f, towline.Job{From: database.URL, Query: "SELECT * FROM s", DB: database.URL, Key: []string{"id"}})
		const all = "SELECT id, d, HEX(b), j FROM %s ORDER BY id"
		expect(t, database.Rows(t, fmt.Sprintf(all, "t")), fmt.Sprint(database.Rows(t, fmt.Sprintf(all, "s"))))
	}
}

func TestAFunctionThatCannotWorkStopsTheJob(t *testing.T) {
	words := towline.Func("f", "1", func(context.Context, item) ([]string, error) { return []string{"a"}, nil })
	for want, functions := range map[string][]towline.Function{
		"returned no rows":    {words},
		"a name of its own":   {words, words},
		`has no function "f"`: nil,
	} {
		job := towline.Job{Sources: numbers(t, 1), Function: "f", DB: filepath.Join(t.TempDir(), "a.db")}
		_, err := towline.Runner{Functions: functions}.Run(t.Context(), job)
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// beWorker makes the test program a worker, if a test has started it as one.
func beWorker() {
	if os.Getenv("TOWLINE_TEST_WORKER") != "" {
		towline.Worker(towline.Func("double", "1", func(_ context.Context, in item) (item, error) {
			return item{2 * in.ID}, nil
		}))
	}
}

func TestABuiltWorkerServesTheStreamer(t *testing.T) {
	shell, database := testkit.NewShell(t), testkit.NewDatabase(t, testkit.SQLite)
	args := []string{"run", numbers(t, 100)[0], "--db", database.URL, "--table", "t", "--function", "double"}
	shell.Run("streamer", append(args, "--workers", "1")...).Expect(2)
	streamer := shell.Start("streamer", append(args, "--join-file", "join")...)
	shell.Start("worker", "--join", "join").WaitFor("was not built with it")

	command := exec.CommandContext(t.Context(), os.Args[0], "--join", filepath.Join(shell.Dir, "join"))
	command.Env = append(os.Environ(), "TOWLINE_TEST_WORKER=1")
	testkit.Start(t, command)
	streamer.Expect(0)
	expect(t, database.Value(t, "SELECT SUM(id) FROM t"), "10100")
}
