package query

import (
	"cmp"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/target"
	"github.com/towline/towline/internal/testkit"
)

// openWriting opens the query of a job that writes to the same database.
func openWriting(t *testing.T, db testkit.Database, spec job.Spec, from job.Watermark) (*reading, error) {
	t.Helper()
	spec.Reading.Query.From, spec.Target.Table = db.URL, cmp.Or(spec.Target.Table, "orders")
	s, err := New(t.Context(), spec.Reading.Query)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	server, err := s.(*query).db.Server(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	table, err := target.Describe(t.Context(), s.(*query).db, spec.Target)
	if err != nil {
		t.Fatal(err)
	}
	Writes(s, Destination{Database: server.Identity, Table: table}, spec)
	r, err := s.Open(t.Context(), from)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { r.Close() })
	return &reading{Reader: r, t: t, mark: from}, nil
}

func writingSpec(q job.Query, mode job.Mode, set string) job.Spec {
	spec := job.Spec{Reading: job.Reading{Query: q}, Target: job.Target{Mode: mode}}
	if name, value, ok := strings.Cut(set, "="); ok {
		spec.Function.Set = []job.Pair{{Column: name, Value: value}}
	}
	return spec
}

func TestOnlyAJobThatCouldMeetItsRowsIsHeldBack(t *testing.T) {
	eachFlavor(t, func(t *testing.T, db testkit.Database) {
		orders(t, db, 20)
		db.Run(t, "CREATE VIEW inside AS SELECT * FROM orders", "CREATE VIEW outside AS SELECT * FROM inside",
			"CREATE TABLE other (id INTEGER PRIMARY KEY, orders INT, "+
				"shop INT)", "CREATE VIEW apart AS SELECT * FROM other")
		if testkit.IsMySQL(db.Kind) {
			db.Run(t, "ALTER TABLE orders MODIFY id INTEGER AUTO_INCREMENT")
		} else if db.Kind == testkit.Postgres {
			db.Run(t, "ALTER TABLE orders ALTER id ADD AUTO_INCREMENT")
		}
		const all, pages, whole, refused = "SELECT * FROM orders", "in pages", "whole", "refused"
		by := func(text, column string) job.Query { return job.Query{SQL: text, By: []string{column}} }
		each := func(text string) job.Query { return job.Query{SQL: "SELECT 1", Each: text} }
		for _, c := range []struct {
			q         job.Query
			mode      job.Mode
			set, want string
		}{
			{job.Query{SQL: all}, job.Upsert, "note=1", pages},
			{job.Query{SQL: all}, job.Replace, "id=id+1", pages},
			{job.Query{SQL: "SELECT id, orders FROM other"}, job.Append, "", pages},
			{by("SELECT * FROM apart", "id"), job.Append, "", pages},
			{by(all, "id"), job.Update, "shop=1", pages},
			{by("SELECT o.id, x.shop FROM orders o LEFT JOIN other x ON x.id = o.id", "id"), job.Update, "", pages},
			{each(all + " WHERE note <> '' AND shop = ?"), job.Upsert, "note=1", pages},
			{each("SELECT x.* FROM other x LEFT JOIN orders o ON o.id = x.id WHERE o.id IS NULL AND x.shop = ?"),
				job.Upsert, "", pages},

			{job.Query{SQL: all}, job.Upsert, "id=id+1", whole},
			{job.Query{SQL: all}, job.Append, "id=null", whole},
			{by(all, "shop"), job.Update, "note=1", whole},
			{each(all + " WHERE shop = ?"), job.Append, "id=null", whole},
			{job.Query{SQL: "SELECT id AS old, id + 1 AS id, shop FROM orders"}, job.Upsert, "", whole},
			{by(all, "shop"), job.Update, "shop=9", whole},
			{by(all, "shop"), job.Append, "id=null", whole},
			{by("SELECT * FROM outside", "id"), job.Append, "", whole},
			{by("SELECT * FROM (SELECT * FROM orders) o", "id"), job.Append, "", whole},
			{by("WITH o AS (SELECT * FROM orders) SELECT * FROM o", "id"), job.Append, "", whole},
			{by("SELECT id FROM other UNION SELECT id FROM orders", "id"), job.Append, "", whole},
			{job.Query{SQL: "SELECT id, shop - (SELECT MAX(shop) FROM orders) AS shop FROM orders"}, job.Update, "",
				whole},
			{each(all + " WHERE shop = ?"), job.Append, "id=id+99", whole},
			{each("SELECT * FROM other WHERE shop = ? AND id NOT IN (SELECT id FROM orders)"), job.Append, "", whole},

			{each(all + " WHERE shop = ?"), job.Update, "shop=shop+1", refused},
			{each(all + " WHERE shop = ?"), job.Upsert, "id=id+1", refused},
			{each("SELECT shop + 1 AS shop FROM orders WHERE shop BETWEEN 0 AND ?"), job.Append, "", refused},
			{each("SELECT * FROM outside WHERE shop = ?"), job.Append, "shop=2", refused},
		} {
			got := pages
			if r, err := openWriting(t, db, writingSpec(c.q, c.mode, c.set), job.Watermark{}); err != nil {
				got = refused
				wantError(t, err, "later group")
			} else if r.Reader.(*reader).plan.onePage {
				got = whole
			}
			if got != c.want {
				t.Errorf("%+v: %s", c, got)
			}
		}
	})
}

func TestAResumedJobStopsOnlyIfItsRowsLieAhead(t *testing.T) {
	eachFlavor(t, func(t *testing.T, db testkit.Database) {
		orders(t, db, 20)
		db.Run(t, "DELETE FROM orders WHERE id IN (2, 15)")
		stopped := func(spec job.Spec, from job.Watermark) job.Watermark {
			r, err := openWriting(t, db, spec, from)
			if err != nil {
				t.Fatal(err)
			}
			return r.upTo(5).mark
		}
		spec := writingSpec(job.Query{SQL: "SELECT * FROM orders"}, job.Upsert, "id=id+9")
		mark := stopped(spec, job.Watermark{})
		db.Run(t, "INSERT INTO orders VALUES (2, 0, 'behind'), (30, 0, 'past the last')")
		mark = stopped(spec, mark)
		db.Run(t, "INSERT INTO orders VALUES (15, 0, 'ahead')")
		_, err := openWriting(t, db, spec, mark)
		wantError(t, err, "rows that it wrote")

		// Without a key it would start again, and add 1 to some rows twice.
		spec = writingSpec(job.Query{SQL: "SELECT * FROM orders LIMIT 99"}, job.Update, "shop=shop+1")
		_, err = openWriting(t, db, spec, stopped(spec, job.Watermark{}))
		wantError(t, err, "rows that it wrote")
	})
}
