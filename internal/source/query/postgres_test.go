package query

import (
	"fmt"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/testkit"
)

func TestGroupsOfPostgresAreParametersExactly(t *testing.T) {
	db := testkit.NewDatabase(t, testkit.Postgres)
	db.Run(t, "CREATE TABLE t (id int, f real, d numeric, b bytea, m timestamptz, s text, y boolean, u uuid, "+
		"i interval)",
		`INSERT INTO t VALUES
		(1, 0.1, 1.00000000000000000001, '\xff5c', '2026-10-25 00:30', 'it''s ?', true, gen_random_uuid(), '1 day'),
		(2, 'NaN', 1.00000000000000000002, '', '2026-10-25 01:30', '😀', false, gen_random_uuid(), '-1 mon')`,
		"ALTER DATABASE "+db.Name+" SET timezone = 'Europe/Berlin'")
	for _, name := range strings.Fields("f d b m s y u i") {
		spec := job.Query{
			From: db.URL, SQL: "SELECT " + name + " FROM t ORDER BY id", Each: "SELECT id FROM t WHERE " + name +
				" = ?",
		}
		t.Run(name, func(t *testing.T) { sameRows(t, open(t, spec, job.Watermark{}).rest(), [][]string{{"1"}, {"2"}}) })
	}
}

// A view's columns may all be NULL, which no index sorts first.
func TestPagesOfAViewOfPostgresUseTheIndex(t *testing.T) {
	db := testkit.NewDatabase(t, testkit.Postgres)
	db.Run(t, "CREATE TABLE t (a int, b int, PRIMARY KEY (a, b))", "CREATE VIEW v AS SELECT * FROM t",
		"INSERT INTO t SELECT n % 3, n FROM generate_series(1, 20000) n", "ANALYZE t")
	r := open(t, job.Query{From: db.URL, SQL: "SELECT * FROM v", By: []string{"a", "b"}}, job.Watermark{}).upTo(5000)
	inner := r.Reader.(*reader)
	q, err := inner.plan.page(nil, inner.at.After, inner.at.Until, 100)
	if err != nil {
		t.Fatal(err)
	}
	for _, arg := range q.args {
		q.text = strings.Replace(q.text, "?", fmt.Sprint(arg), 1)
	}
	plan := fmt.Sprint(db.Rows(t, "EXPLAIN "+q.text))
	if !strings.Contains(plan, "Index Cond") || strings.Contains(plan, "Sort") {
		t.Error(plan)
	}
}
