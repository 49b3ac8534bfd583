//go:build unix

package main

import (
	"path/filepath"
	"strconv"

	"github.com/towline/towline/internal/testkit"
)

const (
	groupsQuery = "SELECT DISTINCT category FROM products"
	// The server works out a derived table once, so each query sleeps once.
	eachQuery = "SELECT products.* FROM products, (SELECT SLEEP(0.02) AS slept) AS pause WHERE category = ?"
)

// queryRows has a database as the source.
func queryRows(b *bench) []row {
	const rowsEach = 100
	groups := b.scaled(400)
	grouped := products("grouped", groups*rowsEach).with("evenly", func(i int, row []string) {
		row[categoryAt] = strconv.Itoa(i % groups)
	})
	indexed := loaded(grouped, "CREATE INDEX category ON products (category)")
	each := loading("--each, 20 ms a query", grouped, func(r *trial, db testkit.Database) {
		r.streamer(db, "--from", indexed(r).URL, "--query", groupsQuery, "--each", eachQuery, "--table", "products")
	})
	loop := loading("serial loop", grouped, func(r *trial, db testkit.Database) {
		r.record(r.startBaseline("+loop", indexed(r).URL, db.URL, groupsQuery, eachQuery), 0)
	})

	d := products("feed", b.scaled(feedSize))
	original := loaded(d)
	copying := loading("table copy", d, func(r *trial, db testkit.Database) {
		r.streamer(db, "--from", original(r).URL, "--query", "SELECT * FROM products", "--table", "products")
	})
	dumping := loading("mysqldump piped to mysql", d, func(r *trial, db testkit.Database) {
		r.time("bash", "-o", "pipefail", "-c",
			`"$0" --no-defaults -uroot -S "$2" --single-transaction --set-gtid-purged=OFF "$3" | `+
				`"$1" --no-defaults -uroot -S "$2" "$4"`,
			mysqlTool("mysqldump"), mysqlTool("mysql"), r.server.Socket, original(r).Name, db.Name)
	})
	dumping.needs = []string{mysqlTool("mysqldump"), mysqlTool("mysql")}
	threaded := loading("mydumper, then myloader", d, func(r *trial, db testkit.Database) {
		r.time("bash", r.script("mydumper.sh"), r.server.Socket, original(r).Name, db.Name, r.TempDir())
	})
	threaded.needs = []string{"mydumper", "myloader"}

	reading := func(name string, d dataset) *side {
		table := loaded(d)
		return &side{name: name, run: func(r *trial) {
			receipt := r.streamer(r.database(r), "--from", table(r).URL, "--query", "SELECT * FROM weights", "--by",
				"file,line", "--discard")
			r.expect("rows read", receipt.Read, d.count)
		}}
	}
	lines, tenfold := mainData(b)
	few, many := once(reading("a paged query", lines)), once(reading("10× its rows", tenfold))

	return []row{
		speedRatio("query-groups", each, loop, atLeast(8)),
		speedRatio("query-copy", copying, dumping, atLeast(2)),
		speedRatio("query-copy-mydumper", copying, threaded, atLeast(1)),
		memoryRatio("query-10x-memory", many, few),
	}
}

func mysqlTool(name string) string { return filepath.Join(testkit.Cache, "mysql-9", "bin", name) }
