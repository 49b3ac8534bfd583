//go:build unix

package main

import (
	"fmt"

	"github.com/towline/towline/internal/testkit"
)

// formatRows is every format into both databases, narrow and wide.
func formatRows(b *bench) []row {
	var rows []row
	for _, d := range []dataset{products("shape", b.scaled(shapeSize)),
		widened(products("wide", b.scaled(shapeSize/10)), 100)} {
		intoSQLite := func(name string, load func(*trial, testkit.Database)) *side {
			return &side{name: name, run: func(r *trial) {
				db := r.sqlite()
				db.Run(r, r.definition(d))
				load(r, db)
				r.verify(db, d)
			}}
		}
		bareMySQL := floor(d, loadData, new(tuning))
		bareSQLite := intoSQLite(fmt.Sprintf("SQLite by INSERT (%s)", d.name), func(r *trial, db testkit.Database) {
			r.record(r.startFloor(db.URL, d, insert, 1), 0)
		})
		for _, format := range []string{"csv", "jsonl", "json", "xml", "xlsx", "parquet"} {
			load := func(r *trial, db testkit.Database) { r.streamer(db, keyed(r.source(d, format))...) }
			name, what := "format-"+format+"-"+d.name, d.name+" "+format
			rows = append(rows,
				timeRatio(name, loading(what, d, load), bareMySQL, target{}),
				timeRatio(name+"-sqlite", intoSQLite(what+" into SQLite", load), bareSQLite, target{}))
		}
	}
	return rows
}
