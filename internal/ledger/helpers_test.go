package ledger

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/db/dialects"
	"github.com/towline/towline/internal/plan"
	"github.com/towline/towline/internal/target"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
	"github.com/towline/towline/internal/testkit"
)

// bench is a ledger on a database that has the table t(k, v), whose keys ignore case.
type bench struct {
	*testing.T
	*Ledger
	sql testkit.Database
}

func newBench(t *testing.T, database testkit.Database) bench {
	t.Helper()
	database.Run(t, "CREATE TABLE t (k VARCHAR(40) COLLATE "+caseless(database)+" NOT NULL PRIMARY KEY, v INT)")
	return bench{T: t, Ledger: connect(t, database.URL), sql: database}
}

// caseless names a collation that ignores case.
func caseless(database testkit.Database) string {
	if database.Kind == testkit.SQLite {
		return "NOCASE"
	}
	return "utf8mb4_general_ci"
}

func connect(t testing.TB, url string) *Ledger {
	t.Helper()
	database, err := dialects.Open(db.Options{URL: url})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = database.Close() })
	return New(database)
}

// eachDialect runs f on MySQL, MariaDB, PostgreSQL and SQLite at once.
func eachDialect(t *testing.T, f func(b bench)) {
	t.Helper()
	t.Parallel()
	for _, kind := range []string{testkit.MySQL, testkit.MariaDB, testkit.Postgres, testkit.SQLite} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			f(newBench(t, testkit.NewDatabase(t, kind)))
		})
	}
}

func (b bench) ok(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b bench) fails(err error, words ...string) {
	b.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			b.Fatalf("got the error %v, want one with %q", err, word)
		}
	}
}

func (b bench) equal(got, want any) {
	b.Helper()
	if fmt.Sprintf("%+v", got) != fmt.Sprintf("%+v", want) {
		b.Fatalf("got %+v, want %+v", got, want)
	}
}

// holds checks t's rows, given as "a=1 b=2".
func (b bench) holds(want string) {
	b.Helper()
	var got []string
	for _, r := range b.sql.Rows(b, "SELECT LOWER(CONCAT(k)), v FROM t ORDER BY 1") {
		got = append(got, r[0]+"="+r[1])
	}
	b.equal(strings.Join(got, " "), want)
}

func into(mode job.Mode) job.Target { return job.Target{Table: "t", Mode: mode} }

func limit(text string) (l job.Limit) {
	if err := l.Set(text); err != nil {
		panic(err)
	}
	return l
}

// attempt plays the streamer's part in one run.
type attempt struct {
	bench
	run      job.Run
	sources  []job.Source
	open     job.Open
	opened   job.Opened
	session  *Session
	position job.Position
	records  map[string]int64
}

// unopened returns a run of sources that has not been opened. A source is "name" or "name@path".
func (b bench) unopened(spec job.Target, sources ...string) *attempt {
	a := &attempt{bench: b, records: map[string]int64{}, open: job.Open{Label: strings.Join(sources, " ")}}
	a.run = job.Run{Job: digest(spec.Table, fmt.Sprint(spec.Scope), a.open.Label)[:16], ID: digest(rand.Text())[:16],
		Target: spec}
	for _, s := range sources {
		name, path, _ := strings.Cut(s, "@")
		a.sources = append(a.sources, job.Source{Name: name, Path: path})
	}
	for page := range slices.Chunk(a.sources, job.PageSize) {
		a.open.Sources.Add(page)
	}
	return a
}

func (a *attempt) tryOpen() (err error) {
	for a.opened.Holder != a.run.ID && err == nil {
		a.open.Previous = a.opened.Holder
		a.opened, err = a.Open(a.Context(), a.run, a.open)
	}
	return err
}

func (b bench) open(spec job.Target, sources ...string) *attempt {
	b.Helper()
	a := b.unopened(spec, sources...)
	b.ok(a.tryOpen())
	return a
}

func (a *attempt) progress() []job.Progress {
	a.Helper()
	all, err := a.opened.Sources.All()
	a.ok(err)
	return all
}

// marks returns the records below each source's watermark.
func (a *attempt) marks() (records []int64) {
	for _, s := range a.progress() {
		records = append(records, s.Watermark.Records)
	}
	return records
}

func (a *attempt) request(afresh bool) job.Begin {
	begin := job.Begin{Recipe: "recipe", Afresh: afresh}
	for _, s := range a.progress() {
		if !afresh {
			a.records[s.Watermark.Source] = s.Watermark.Records
			begin.Resumed += s.Watermark.Records
		}
	}
	a.session = a.Session(a.run, a.opened.Table, func(error) {})
	return begin
}

func (a *attempt) begin(afresh bool) *attempt {
	a.Helper()
	a.ok(a.Begin(a.Context(), a.run, a.request(afresh)))
	return a
}

// start opens and begins a run that goes on from the watermarks.
func (b bench) start(spec job.Target, sources ...string) *attempt {
	b.Helper()
	return b.open(spec, sources...).begin(false)
}

func cells(values ...string) (c row.Cells) {
	for _, value := range values {
		c = c.Append(row.Cell{State: row.Present, Data: []byte(value)})
	}
	return c
}

// batch returns the next batch. Its records are "a=1" for a row, "a!" for a reject with the key a,
// and "!" for one whose key cannot be read. A last "." ends the source.
func (a *attempt) batch(source, records string) job.Batch {
	batch := job.Batch{Number: a.position.Batch + 1}
	records, done := strings.CutSuffix(records, ".")
	for text := range strings.FieldsSeq(records) {
		batch.Counts.Read++
		line := a.records[source] + batch.Counts.Read
		key, rejected := strings.CutSuffix(text, "!")
		if !rejected {
			batch.Rows = append(batch.Rows,
				row.Row{Source: source, Line: line, Cells: cells(strings.Split(text, "=")...)})
			continue
		}
		reject := job.Reject{Source: source, Line: line, Text: []byte(text), Reason: "it is bad"}
		if key != "" {
			reject.Key = cells(key)
		}
		batch.Rejects = append(batch.Rejects, reject)
	}
	batch.Watermarks = []job.Watermark{{Source: source, Records: a.records[source] + batch.Counts.Read, Done: done,
		State: json.RawMessage(`{"at":1}`)}}
	return batch
}

func (a *attempt) commit(batch job.Batch) error {
	position, err := a.session.Write(a.Context(), batch)
	if err == nil {
		a.position = position
		for _, w := range batch.Watermarks {
			a.records[w.Source] = w.Records
		}
	}
	return err
}

func (a *attempt) write(source, records string) *attempt {
	a.Helper()
	a.ok(a.commit(a.batch(source, records)))
	return a
}

func (a *attempt) tryFinish() (job.Finished, error) {
	finish := job.Finish{Last: a.position, Table: a.opened.Table}
	if a.run.Target.Mode == job.Sync {
		missing := plan.NewMissing()
		defer missing.Close()
		if err := a.deleteMissing(missing); err != nil && !errors.Is(err, ErrTakenOver) {
			return job.Finished{}, err
		}
		if missing.Unknown > 0 {
			finish.SkippedDeletes = missing.Count
		}
	}
	return a.Finish(a.Context(), a.run, finish)
}

func (a *attempt) deleteMissing(missing *plan.Missing) error {
	ctx, table := a.Context(), a.opened.Table
	for page := (job.SeenPage{}); ; {
		var err error
		if page, err = a.Seen(ctx, a.run, &a.position, page); err != nil {
			return err
		}
		if page.Run == "" {
			break
		}
		a.ok(missing.See(page.Seen))
	}
	inspector := target.NewInspector(a.db, a.run.Target, table)
	ask := func(ctx context.Context, q job.Question) (job.Answer, error) { return inspector.Answer(ctx, q, nil) }
	if err := missing.Find(ctx, ask, table); err != nil || missing.Unknown > 0 {
		return err
	}
	if err := a.run.Target.CheckDeletes(table.Label, missing.Count, missing.Stored); err != nil {
		return err
	}
	return missing.Delete(table.Label, func(keys row.List) (job.Deletion, error) {
		return a.Delete(ctx, a.run, table, a.position, keys)
	})
}

func (a *attempt) finish() job.Finished {
	a.Helper()
	finished, err := a.tryFinish()
	a.ok(err)
	return finished
}

func (a *attempt) refused(words ...string) {
	a.Helper()
	_, err := a.tryFinish()
	a.fails(err, words...)
	a.stop()
}

func (a *attempt) stop() job.Finished {
	a.Helper()
	finished, err := a.Stop(a.Context(), a.run, job.Stop{State: job.Failed, Reason: "it was stopped"})
	a.ok(err)
	return finished
}

// places returns the stored rejects that filter names, as "source:line".
func (b bench) places(filter string) (places []string) {
	b.Helper()
	b.ok(b.Rejects(b.Context(), Filter{Name: filter}, func(r job.Reject) error {
		places = append(places, fmt.Sprint(r.Source, ":", r.Line))
		return nil
	}))
	return places
}

// series returns records from a format with one number, for the numbers from 0 to n-1.
func series(format string, n int) string {
	var records strings.Builder
	for i := range n {
		fmt.Fprintf(&records, format+" ", i)
	}
	return records.String()
}
