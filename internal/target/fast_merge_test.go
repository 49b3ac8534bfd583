package target

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
	"github.com/towline/towline/internal/testkit"
)

// commit writes rows by Merge or else by Apply.
func (r *run) commit(merge bool, rows []row.Row) (out Outcome) {
	r.t.Helper()
	write := r.Apply
	if merge {
		write = r.Merge
	}
	err := r.db.Transact(r.t.Context(), func(tx *db.Tx) (err error) {
		out, err = write(r.t.Context(), tx, rows)
		return err
	})
	if err != nil {
		r.t.Fatal(err)
	}
	return out
}

func TestMergeEndsAsApplyDoes(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, d testkit.Database) {
		for _, version := range []string{"", "version"} {
			var runs []*run
			for _, name := range []string{"merged", "applied"} {
				d.Run(t, "CREATE TABLE "+name+version+" (version BIGINT, sku "+caseless(d)+
					" PRIMARY KEY, a INT CHECK (a > 0), b INT)")
				runs = append(runs, newRun(t, d, job.Target{Table: name + version, Mode: job.Upsert, Version: version}))
			}
			random := rand.New(rand.NewPCG(1, 2))
			for batch := range 40 {
				var texts []string
				for i := range 1 + random.IntN(30) {
					b := fmt.Sprint(random.IntN(9))
					if version == "" && batch%4 == 0 && random.IntN(2) == 0 {
						b = absent
					}
					texts = append(texts, fmt.Sprintf("%d|%c|%d|%s", 1<<60+(batch+random.IntN(9))<<5+i,
						"aAbBcdef"[random.IntN(8)], random.IntN(40), b))
				}
				runs[0].commit(true, rowsOf(texts...))
				runs[1].commit(false, rowsOf(texts...))
				const query = "SELECT LOWER(sku), version, a, b FROM %s%s ORDER BY sku"
				if got, want := d.Rows(t, fmt.Sprintf(query, "merged", version)), d.Rows(t,
					fmt.Sprintf(query, "applied", version)); !reflect.DeepEqual(got, want) {
					t.Fatalf("after %q\n got %q\nwant %q", texts, got, want)
				}
			}
		}
	})
}

// A stale row passes every stored value through the statement, and a newer one every new value.
func TestMergeAltersNoKindOfValue(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, d testkit.Database) {
		number, samples := column.Type{Kind: column.Integer, Bits: 32}, samplesFor(d)
		columns := []column.Column{{Name: "id", Type: number}, {Name: "version", Type: number}}
		for i, s := range samples {
			columns = append(columns, column.Column{Name: fmt.Sprint("c`", i), Type: s.Type, Nullable: true})
		}
		batch := func(version, shift int) (rows []row.Row) {
			for id := range 3 {
				values := []string{fmt.Sprint(id), fmt.Sprint(version)}
				for _, s := range samples {
					values = append(values, []string{s.a, s.b, null}[(id+shift)%3])
				}
				rows = append(rows, row.Row{Cells: cellsOf(values...)})
			}
			return rows
		}
		spec := job.Target{Table: d.Name + ".t", Mode: job.Upsert, Key: []string{"id"}}
		if _, err := Create(t.Context(), open(t, d.URL), spec, columns, false); err != nil {
			t.Fatal(err)
		}
		comparing := newRun(t, d, spec)
		spec.Version = "version"
		r := newRun(t, d, spec)
		wantOutcome(t, r.commit(true, batch(1, 0)), 3, 0, 0)
		wantOutcome(t, r.commit(true, append(batch(2, 2), batch(3, 1)...)), 3, 0, 0) // Apply would count 6
		wantOutcome(t, r.commit(true, batch(3, 2)), 0, 3, 0)
		wantOutcome(t, comparing.commit(false, batch(3, 1)), 0, 3, 0)
	})
}

func TestMergeUndoesItsEarlierStatementsBeforeItLooksForAReject(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (id INT PRIMARY KEY, version INT, body TEXT, CHECK (id <> 99))")
		var texts []string
		for id := range 100 {
			texts = append(texts, fmt.Sprint(id, "|1|", strings.Repeat("x", db.StatementBytes/30)))
		}
		r := newRun(t, d, job.Target{Table: "t", Mode: job.Upsert, Version: "version"})
		wantOutcome(t, r.commit(true, rowsOf(texts...)), 99, 0, 0, 100)
		wantOutcome(t, r.commit(true, rowsOf(texts[:99]...)), 0, 99, 0)
	})
}

func TestMergeLooksCloselyAtAShardThatDiffersFromItsModel(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(6,2))",
			"CREATE TABLE t_1 (id INT PRIMARY KEY, price DECIMAL(6,1))")
		rows := rowsOf("1|1.50", "2|1.55")
		rows[0].Shard, rows[1].Shard = "t_1", "t_1"
		wantOutcome(t, newRun(t, d, job.Target{Table: "t_{n}", Like: "t", Mode: job.Upsert}).commit(true, rows), 1, 0,
			0, 2)
	})
}
