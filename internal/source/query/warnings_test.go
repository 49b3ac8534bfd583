package query

import (
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/testkit"
)

// untilFailure returns how many rows a query gives before it fails, or ends.
func untilFailure(t *testing.T, r *reading, err error) (rows int, _ error) {
	for cut := (job.Watermark{}); err == nil && !cut.Done; {
		c, failure := r.Cut(t.Context(), roomy)
		rows, cut, err = rows+c.Records, c.Watermark, failure
	}
	return rows, err
}

func TestAResultThatIsCutShortFails(t *testing.T) {
	eachFlavor(t, func(t *testing.T, db testkit.Database) {
		orders(t, db, 9000)
		const huge = "LENGTH(REPEAT('x', IF(id = 5001, @@max_allowed_packet + 1, 1))) AS n"
		for _, spec := range []job.Query{
			{SQL: "SELECT " + huge + " FROM orders"},
			{SQL: "SELECT 3", Each: "SELECT " + huge + " FROM orders WHERE shop = ?"},
			{SQL: "SELECT DISTINCT " + huge + " FROM orders", Each: "SELECT * FROM orders WHERE id = ?"},
			{SQL: "SELECT CAST(note AS SIGNED) AS warns, " + huge + " FROM orders"},
		} {
			spec.From = db.URL
			r, err := tryOpen(t, spec, job.Watermark{})
			_, err = untilFailure(t, r, err)
			wantError(t, err, "cut")
		}

		// No row of the page is handed out, or the job would resume past it.
		r, err := tryOpen(t, job.Query{From: db.URL, SQL: "SELECT id, SPACE(99), " + huge + " FROM orders",
			By: []string{"id"}}, job.Watermark{})
		rows, err := untilFailure(t, r, err)
		if wantError(t, err, "max_allowed_packet"); rows != firstPageRows {
			t.Errorf("%d rows came", rows)
		}

		if rows := open(t, job.Query{From: db.URL, SQL: "SELECT LPAD(id, 8, '0') AS id8, " +
			"CAST(note AS SIGNED) AS warns FROM orders"}, job.Watermark{}).rest(); len(rows) != 9000 {
			t.Errorf("other warnings left %d rows", len(rows))
		}
	}, mysqls...)
}

func TestARecursionThatIsCutShortFails(t *testing.T) {
	r, err := tryOpen(t, job.Query{
		From: testkit.NewDatabase(t, testkit.MariaDB).URL,
		SQL:  "WITH RECURSIVE s AS (SELECT 1 AS n UNION ALL SELECT n + 1 FROM s WHERE n < 2000) SELECT n FROM s",
	}, job.Watermark{})
	_, err = untilFailure(t, r, err)
	wantError(t, err, "max_recursive_iterations")
}
