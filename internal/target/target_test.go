package target

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/db/dialects"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
	"github.com/towline/towline/internal/testkit"
)

// Two values stand for the cells that hold none.
const (
	absent = "<absent>"
	null   = "NULL"
)

func cellsOf(values ...string) (cells row.Cells) {
	for _, value := range values {
		cell := row.Cell{State: row.Present, Data: []byte(value)}
		switch value {
		case absent:
			cell.State = row.Absent
		case null:
			cell.State = row.Null
		}
		cells = cells.Append(cell)
	}
	return cells
}

// rowsOf makes a record of each text, whose cells are parted by |. A leading + continues a record.
func rowsOf(texts ...string) []row.Row {
	rows := make([]row.Row, len(texts))
	for i, text := range texts {
		text, more := strings.CutPrefix(text, "+")
		rows[i] = row.Row{Source: "in.csv", Line: int64(i + 1), More: more, Cells: cellsOf(strings.Split(text, "|")...)}
	}
	return rows
}

func open(t testing.TB, url string) *db.DB {
	t.Helper()
	database, err := dialects.Open(db.Options{URL: url})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = database.Close() })
	return database
}

// caseless is the type of a key that ignores case.
func caseless(d testkit.Database) string {
	if d.Kind == "sqlite" {
		return "VARCHAR(20) COLLATE NOCASE"
	}
	return "VARCHAR(20) COLLATE utf8mb4_general_ci"
}

// run is a run of a job, with the least ledger that fences its batches.
type run struct {
	*Loader
	t        testing.TB
	mu       sync.Mutex
	outcomes map[int64]Outcome
}

func newRun(t testing.TB, d testkit.Database, spec job.Target) *run {
	t.Helper()
	d.Run(t, "CREATE TABLE IF NOT EXISTS turn (id INT PRIMARY KEY, batch BIGINT)", "DELETE FROM turn",
		"INSERT INTO turn VALUES (1, 0)")
	database := open(t, d.URL)
	table, err := Describe(t.Context(), database, spec)
	if err != nil {
		t.Fatal(err)
	}
	return &run{Loader: NewLoader(database, spec, table, nil), t: t, outcomes: map[int64]Outcome{}}
}

var errCommitted = errors.New("already committed")

type fence struct {
	*run
	number int64
}

func (f fence) Check(ctx context.Context, tx *db.Tx) error {
	var batch int64
	if err := tx.QueryRowContext(ctx, "SELECT batch FROM turn").Scan(&batch); err != nil || batch < f.number {
		return err
	}
	return errCommitted
}

func (fence) Hold(context.Context, *db.Tx) error { return nil }

func (f fence) Seal(ctx context.Context, tx *db.Tx, out Outcome) error {
	result, err := tx.ExecContext(ctx, "UPDATE turn SET batch = batch + 1 WHERE batch = ?", f.number-1)
	if err != nil {
		return err
	}
	if moved, _ := result.RowsAffected(); moved != 1 {
		return errors.New("sealed out of turn")
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.outcomes[f.number] = out
	return nil
}

// write commits the next batch.
func (r *run) write(rows []row.Row) Outcome {
	r.t.Helper()
	number := int64(len(r.outcomes) + 1)
	if err := r.Write(r.t.Context(), number, rows, fence{r, number}); err != nil {
		r.t.Fatal(err)
	}
	return r.outcomes[number]
}

// writeAll commits batches with several writers at once, spread over loaders that stand for
// processes, and returns the sum of their outcomes.
func (r *run) writeAll(batches [][]row.Row, writers int, others ...*Loader) (sum Outcome) {
	r.t.Helper()
	loaders, first := append(others, r.Loader), int64(len(r.outcomes)+1)
	ctx, cancel := context.WithCancelCause(r.t.Context())
	defer cancel(nil)
	var wg sync.WaitGroup
	slots := make(chan struct{}, writers)
	for i, rows := range batches {
		slots <- struct{}{}
		wg.Go(func() {
			defer func() { <-slots }()
			number := first + int64(i)
			if err := loaders[i/2%len(loaders)].Write(ctx, number, rows, fence{r, number}); err != nil {
				cancel(err)
				return
			}
			for _, l := range loaders {
				if len(loaders) > 1 {
					l.Advance(number)
				}
			}
		})
	}
	if wg.Wait(); ctx.Err() != nil {
		r.t.Fatal(context.Cause(ctx))
	}
	for i := range batches {
		out := r.outcomes[first+int64(i)]
		sum.Written, sum.Unchanged, sum.Unmatched = sum.Written+out.Written, sum.Unchanged+out.Unchanged, sum.Unmatched+
			out.Unmatched
		sum.Created, sum.Rejects = sum.Created+out.Created, append(sum.Rejects, out.Rejects...)
	}
	return sum
}

func lines(rejects []job.Reject) (numbers []int64) {
	for _, reject := range rejects {
		numbers = append(numbers, reject.Line)
	}
	return numbers
}

func wantOutcome(t testing.TB, got Outcome, written, unchanged, unmatched int64, rejected ...int64) {
	t.Helper()
	if got.Written != written || got.Unchanged != unchanged || got.Unmatched != unmatched ||
		!reflect.DeepEqual(lines(got.Rejects), rejected) {
		reason := ""
		if len(got.Rejects) > 0 {
			reason = got.Rejects[0].Reason
		}
		t.Fatalf("got %d written, %d unchanged, %d unmatched, rejects %v (%s); want %d, %d, %d, %v",
			got.Written, got.Unchanged, got.Unmatched, lines(got.Rejects), reason,
			written, unchanged, unmatched, rejected)
	}
}

func wantRows(t testing.TB, d testkit.Database, query string, want ...string) {
	t.Helper()
	var got []string
	for _, values := range d.Rows(t, query) {
		got = append(got, strings.Join(values, "|"))
	}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %q\nwant %q", query, got, want)
	}
}

func wantError(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

// Sizes past which MySQL's dialect writes in another way.
const minLoadRows, caseRows = 200, 64
