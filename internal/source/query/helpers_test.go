package query

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/formats"
	"github.com/towline/towline/internal/testkit"
)

var roomy = source.Limit{Records: 3000, Bytes: 1 << 20}

// eachFlavor leaves out the second MySQL, which differs only in how it is written to.
func eachFlavor(t *testing.T, f func(t *testing.T, db testkit.Database), kinds ...string) {
	if kinds == nil {
		kinds = []string{testkit.MySQL, testkit.MariaDB, testkit.Postgres, testkit.SQLite}
	}
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) { f(t, testkit.NewDatabase(t, kind)) })
	}
}

var mysqls = []string{testkit.MySQL, testkit.MariaDB}

// numbers returns a table s whose column n runs from 1 to count.
func numbers(count int) string {
	digit := "(SELECT 0 AS d UNION ALL SELECT " + strings.Join(strings.Split("123456789", ""),
		" UNION ALL SELECT ") + ")"
	sum, tables := "1", []string{}
	for unit := 1; unit <= count; unit *= 10 {
		sum += fmt.Sprintf(" + %d * t%[1]d.d", unit)
		tables = append(tables, fmt.Sprintf("%s t%d", digit, unit))
	}
	return fmt.Sprintf("(SELECT n FROM (SELECT %s AS n FROM %s) a WHERE n <= %d) s", sum, strings.Join(tables, ", "),
		count)
}

// reading is a run as a streamer sees it, with each cut committed at once.
type reading struct {
	source.Reader
	t     testing.TB
	mark  job.Watermark
	rows  [][]string
	kinds []record.Kind // of the last row
	notes []string
}

func tryOpen(t testing.TB, spec job.Query, from job.Watermark) (*reading, error) {
	t.Helper()
	s, err := New(t.Context(), spec)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { s.Close() })
	r, err := s.Open(t.Context(), from)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { r.Close() })
	from.Done = false
	return &reading{Reader: r, t: t, mark: from}, nil
}

func open(t testing.TB, spec job.Query, from job.Watermark) *reading {
	t.Helper()
	r, err := tryOpen(t, spec, from)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// next takes one cut, and checks it against the contract of source.Reader.
func (r *reading) next(limit source.Limit) source.Cut {
	r.t.Helper()
	cut, err := r.Cut(r.t.Context(), limit)
	if err != nil {
		r.t.Fatal(err)
	}
	parser, err := formats.NewParser(r.Layout())
	if err != nil {
		r.t.Fatal(err)
	}
	records, err := parser.Parse(cut.Data, cut.Line)
	if err != nil || len(records) != cut.Records || cut.Line != r.mark.Records+1 ||
		cut.Watermark.Records != r.mark.Records+int64(cut.Records) || cut.Records == 0 && !cut.Watermark.Done {
		r.t.Fatalf("after %d records, a cut of %d at line %d holds %d: %v", r.mark.Records, cut.Records, cut.Line,
			len(records), err)
	}
	for _, rec := range records {
		var row []string
		r.kinds = nil
		for _, v := range rec.Values {
			if row, r.kinds = append(row, string(v.Data)), append(r.kinds, v.Kind); v.Kind == record.Null {
				row[len(row)-1] = "NULL"
			}
		}
		r.rows = append(r.rows, row)
	}
	kept := r.mark.Kept
	if r.mark, r.notes = cut.Watermark, cut.Notes; r.mark.Kept == nil {
		r.mark.Kept = kept
	}
	return cut
}

// upTo cuts until the reading has count rows.
func (r *reading) upTo(count int) *reading {
	r.t.Helper()
	for len(r.rows) < count && !r.mark.Done {
		r.next(source.Limit{Records: count - len(r.rows), Bytes: roomy.Bytes})
	}
	return r
}

func (r *reading) rest() [][]string {
	r.t.Helper()
	for !r.mark.Done {
		r.next(roomy)
	}
	return r.rows
}

// inSteps reads a query with a new run for every few rows.
func inSteps(t *testing.T, spec job.Query, step int) (rows [][]string, notes []string) {
	t.Helper()
	for mark := (job.Watermark{}); !mark.Done; {
		r := open(t, spec, mark).upTo(step)
		if err := r.Close(); err != nil {
			t.Fatal(err)
		}
		if rows, notes, mark = append(rows, r.rows...), r.notes, r.mark; len(rows) > 100_000 {
			t.Fatal("the reading does not end")
		}
	}
	return rows, notes
}

func sameRows(t testing.TB, got, want [][]string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if !slices.Equal(got[i], want[i]) {
			t.Fatalf("row %d is %.200q, want %.200q", i+1, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d rows, want %d", len(got), len(want))
	}
}

func firstColumn(rows [][]string) [][]string {
	var first [][]string
	for _, row := range rows {
		first = append(first, row[:1])
	}
	return first
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}
