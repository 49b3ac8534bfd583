package query

import (
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/testkit"
)

func TestAStoppedQueryGoesOnInTheZoneInWhichItBegan(t *testing.T) {
	server := testkit.StartServer(t, testkit.MariaDB, "--default-time-zone=+09:00")
	db := server.NewDatabase(t)
	db.Run(t, "CREATE TABLE ticks (at TIMESTAMP NOT NULL PRIMARY KEY)",
		"INSERT INTO ticks VALUES ('2026-01-01 10:00'), ('2026-01-01 12:00'), ('2026-01-01 14:00')")
	spec := job.Query{From: db.URL, SQL: "SELECT at, HOUR(at) AS hour FROM ticks"}
	begun := open(t, spec, job.Watermark{}).upTo(1)
	sameRows(t, begun.rows, [][]string{{"2026-01-01 10:00:00", "19"}})

	server.Root.Run(t, "SET GLOBAL time_zone = '-05:00'")
	sameRows(t, open(t, spec, begun.mark).rest(),
		[][]string{{"2026-01-01 12:00:00", "21"}, {"2026-01-01 14:00:00", "23"}})

	// A watermark that names no zone was made in UTC.
	plain := begun.mark
	plain.State = []byte(strings.Replace(string(plain.State), `"offset":540,`, "", 1))
	sameRows(t, open(t, spec, plain).rest(), [][]string{{"2026-01-01 12:00:00", "12"}, {"2026-01-01 14:00:00", "14"}})
}

func TestAGroupMayGiveTheLimitOfItsQuery(t *testing.T) {
	eachFlavor(t, func(t *testing.T, db testkit.Database) {
		db.Run(t, "CREATE TABLE t (n INT)", "INSERT INTO t VALUES (1), (2), (3)")
		spec := job.Query{From: db.URL, SQL: "SELECT 2 AS most", Each: "SELECT n FROM t ORDER BY n LIMIT ?"}
		sameRows(t, open(t, spec, job.Watermark{}).rest(), [][]string{{"1"}, {"2"}})
	})
}
