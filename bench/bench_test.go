//go:build unix

package main

import (
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

func TestSidesAlternateAndRowsShareThem(t *testing.T) {
	var order strings.Builder
	timed := func(name string, times ...float64) *side {
		return &side{name: name, run: func(r *trial) {
			order.WriteString(name)
			if len(times) == 0 {
				r.Fatalf("broken")
			}
			r.sample[seconds], times = times[0], times[1:]
		}}
	}
	ours, bare, absent := timed("a", 9, 2, 1), timed("b", 1, 1, 1), timed("x", 1)
	absent.needs = []string{"/no/such/peer"}
	rows := []row{
		timeRatio("near", ours, bare, atMost(1.15)),
		speedRatio("long", ours, once(timed("L", 8)), atLeast(4)),
		speedRatio("peer", ours, absent, atLeast(2)),
		timeRatio("broken", timed("f"), bare, atMost(1)),
	}
	var table strings.Builder
	(&bench{runs: 3, t: t}).measure(rows, func(r row) { table.WriteString(r.line(true) + "\n") })

	if got, want := order.String(), "abfababL"; got != want {
		t.Errorf("sides ran as %s, want %s", got, want)
	}
	const want = `| near | a: 2.00 s | b: 1.00 s | 3 | 2.00× the time | at most 1.15 | **missed** |
| long | a: 2.00 s | L: 8.00 s | 1 | 4.00× as fast | at least 4 | met |
| peer | a: 2.00 s | x | 0 |  | at least 2 | not run: no peer |
| broken | f | b: 1.00 s | 0 |  | at most 1 | **failed** |
`
	if table.String() != want {
		t.Errorf("got\n%swant\n%s", table.String(), want)
	}
}

func TestVerifyNoticesOneWrongCent(t *testing.T) {
	d := products("feed", 50)
	testkit.EachDatabase(t, func(t *testing.T, db testkit.Database) {
		r := &trial{TB: t, bench: &bench{inputs: t.TempDir()}, first: true}
		db.Run(t, r.definition(d))
		for i := range d.count {
			db.Run(t, "INSERT INTO products VALUES "+d.tuple(i))
		}
		r.verify(db, d)

		db.Run(t, "UPDATE products SET price = price + 0.01 WHERE sku = '"+d.row(7)[0]+"'")
		err := testkit.Try(t, func(scope testkit.TB) {
			r.TB = scope
			r.verify(db, d)
		})
		if err == nil {
			t.Error("a wrong price passed")
		}
	})
}
