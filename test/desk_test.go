// Package test drives the built programs as users do, against real servers.
package test

import (
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

// desk is a user with a folder and a database.
type desk struct {
	*testkit.Shell
	t  *testing.T
	db testkit.Database
}

func newDesk(t *testing.T, db testkit.Database) *desk {
	return &desk{Shell: testkit.NewShell(t), t: t, db: db}
}

// eachDesk runs f side by side on every kind of database.
func eachDesk(t *testing.T, f func(t *testing.T, d *desk)) {
	testkit.EachDatabase(t, func(t *testing.T, db testkit.Database) {
		t.Parallel()
		f(t, newDesk(t, db))
	})
}

func sqliteDesk(t *testing.T) *desk { return newDesk(t, testkit.NewDatabase(t, testkit.SQLite)) }

// start starts streamer run into the desk's database. A later --db takes its place.
func (d *desk) start(args ...string) *testkit.Process {
	return d.Start("streamer", slices.Concat([]string{"run", "--json", "--db", d.db.URL}, args)...)
}

// run runs a job to an exit status, and checks that its receipt adds up.
func (d *desk) run(status int, args ...string) testkit.Receipt {
	d.t.Helper()
	p := d.start(args...).Expect(status)
	r := p.Receipt()
	if r.Read != r.Resumed+r.Filtered+r.Rejected+r.Written+r.Unchanged+r.Unmatched {
		d.t.Fatalf("the receipt does not add up: %s", p)
	}
	return r
}

// refuse runs a job that must end with an exit status and say each of some texts.
func (d *desk) refuse(status int, args []string, texts ...string) *testkit.Process {
	d.t.Helper()
	p := d.start(args...).Expect(status)
	mustSay(d.t, p, texts...)
	return p
}

// expect fails unless a query gives these rows, each written with | between its cells.
func (d *desk) expect(query string, want ...string) {
	d.t.Helper()
	var got []string
	for _, row := range d.db.Rows(d.t, query) {
		got = append(got, strings.Join(row, "|"))
	}
	if !slices.Equal(got, want) {
		d.t.Fatalf("%s\n got %q\nwant %q", query, got, want)
	}
}

// awaitRows waits until a running job has committed to weights.
func (d *desk) awaitRows(p *testkit.Process, rows int) {
	d.t.Helper()
	p.WaitUntil("rows to land", func() bool {
		var n int
		return d.db.QueryRowContext(d.t.Context(), "SELECT COALESCE(MAX(line), 0) FROM weights").Scan(&n) == nil &&
			n >= rows
	})
}

func mustSay(t *testing.T, p *testkit.Process, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(p.Output(), text) {
			t.Fatalf("want %q in %s", text, p)
		}
	}
}

func mustNotSay(t *testing.T, p *testkit.Process, text string) {
	t.Helper()
	if strings.Contains(p.Output(), text) {
		t.Fatalf("want no %q in %s", text, p)
	}
}

func words(line string) []string { return strings.Fields(line) }
