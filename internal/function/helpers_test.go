package function_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/function"
	"github.com/towline/towline/internal/function/call"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
)

// table makes text records of a header and rows, whose fields are separated by semicolons.
func table(header string, rows ...string) []record.Record {
	h := &record.Header{}
	for name := range strings.SplitSeq(header, ";") {
		h.Fields = append(h.Fields, record.Field{Name: name})
	}
	records := make([]record.Record, len(rows))
	for i, row := range rows {
		records[i] = record.Record{Line: int64(i + 1), Header: h}
		for text := range strings.SplitSeq(row, ";") {
			records[i].Values = append(records[i].Values, record.Value{Kind: record.Text, Data: []byte(text)})
		}
	}
	return records
}

// each returns format filled in with 1 to n.
func each(n int, format string) (all []string) {
	for i := range n {
		all = append(all, fmt.Sprintf(format, i+1))
	}
	return all
}

func numbered(n int) []record.Record { return table("text", each(n, "%d")...) }

func sets(pairs ...string) (all []job.Pair) {
	for _, pair := range pairs {
		column, value, _ := strings.Cut(pair, "=")
		all = append(all, job.Pair{Column: column, Value: value})
	}
	return all
}

// worker is a function as one worker runs it.
type worker struct {
	Apply func(ctx context.Context, file string, records []record.Record, emit function.Emit) error
	Close func() error
	log   syncBuffer // with the advice
}

type syncBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func start(t testing.TB, spec job.Function, target job.Target) *worker {
	t.Helper()
	w := &worker{}
	if spec.Pure() {
		f, err := function.New(spec, target)
		if err != nil {
			t.Fatal(err)
		}
		w.Apply = f.Apply
		return w
	}
	f, err := function.NewExternal(spec, target)
	if err != nil {
		t.Fatal(err)
	}
	spec.Scripts, _ = function.Scripts(spec.Code)
	calls := call.NewPool(context.Background(), call.Options{
		Spec: spec, Copies: 1, Share: func(_ context.Context, work func()) { work() },
		New: function.Copies(spec, target, 1, zerolog.New(&w.log),
			func(advice string) { fmt.Fprintln(&w.log, advice) }),
	})
	w.Apply = func(ctx context.Context, file string, records []record.Record, emit function.Emit) error {
		return f.Apply(ctx, calls.NewItem(false), file, records, emit)
	}
	w.Close = sync.OnceValue(calls.Close)
	t.Cleanup(func() { _ = w.Close() })
	return w
}

func shell(command string) job.Code { return job.Code{Kind: job.Exec, Text: command} }

func show(a function.Answer) string {
	switch {
	case a.Reject != "":
		return "reject: " + a.Reject
	case a.Used:
		return "used"
	case len(a.Rows) == 0:
		return "filtered"
	}
	var rows []string
	for _, row := range a.Rows {
		var fields []string
		for i, v := range row.Values {
			if v.Kind == record.Null {
				v.Data = []byte("NULL")
			}
			if v.Kind != record.Absent {
				fields = append(fields, row.Header.Fields[i].Name+"="+string(v.Data))
			}
		}
		rows = append(rows, strings.Join(fields, " "))
	}
	return strings.Join(rows, " + ")
}

// apply gives a function the records in items of a size, and shows what it emits.
func apply(t testing.TB, f *worker, records []record.Record, size int) (answers []string, err error) {
	t.Helper()
	for item := range slices.Chunk(records, size) {
		err := f.Apply(t.Context(), "in.txt", item, func(from *record.Record, a function.Answer) error {
			if from != &records[len(answers)] {
				t.Errorf("answer %d is for line %d", len(answers)+1, from.Line)
			}
			answers = append(answers, show(a))
			return nil
		})
		if err != nil {
			return answers, err
		}
	}
	return answers, nil
}

// expect checks the answers. A wanted reject need only be part of the real one.
func expect(t testing.TB, f *worker, records []record.Record, size int, want ...string) {
	t.Helper()
	got, err := apply(t, f, records, size)
	if err != nil || len(got) != len(want) {
		t.Fatalf("%d answers, want %d; error: %v", len(got), len(want), err)
	}
	for i := range want {
		part, reject := strings.CutPrefix(want[i], "reject: ")
		if got[i] != want[i] && (!reject || !strings.HasPrefix(got[i], "reject: ") || !strings.Contains(got[i], part)) {
			t.Fatalf("record %d: %s, want %s", i+1, got[i], want[i])
		}
	}
}

func expectError(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("error %v, want one with %q", err, part)
	}
}
