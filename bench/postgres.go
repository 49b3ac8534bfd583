//go:build unix

package main

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/towline/towline/internal/testkit"
)

// postgresFlags keep the server durable, and give it the memory that MySQL has here.
var postgresFlags = []string{"--fsync=on", "--shared-buffers=2GB", "--max-wal-size=4GB"}

// postgresRows is the feed, its refresh and a copy of its table, in PostgreSQL.
func postgresRows(b *bench) []row {
	d := products("feed", b.scaled(feedSize))
	ours := loading("feed", d, func(r *trial, db testkit.Database) { r.streamer(db, keyed(r.feed(d))...) })
	columnar := loading("feed as Parquet", d, func(r *trial, db testkit.Database) {
		r.streamer(db, keyed(r.source(d, "parquet"))...)
	})
	bare := floor(d, loadData, new(tuning))
	bare.name = "floor by COPY"

	python := filepath.Join(testkit.Cache, "adbc", "bin", "python")
	polars := loading("Polars with ADBC", d, func(r *trial, db testkit.Database) {
		r.time(python, r.script("polars_adbc.py"), r.feed(d), db.URL)
	})
	polars.needs = []string{python}

	psql := loading(`one \copy`, d, func(r *trial, db testkit.Database) {
		r.time(r.server.Program("psql"), db.URL, "--no-psqlrc", "-c", `\copy products FROM '`+r.feed(d)+`' CSV HEADER`)
	})
	pgloader := once(loading("pgloader", d, func(r *trial, db testkit.Database) {
		r.time("pgloader", "--quiet", "--root-dir", r.TempDir(), "--type", "csv", "--with", "skip header = 1",
			"--with", "fields terminated by ','", r.feed(d), db.URL+"?tablename="+db.Name+".products")
	}))
	pgloader.needs = []string{"pgloader"}

	table := newRefreshed(d, 50)
	table.database = loaded(d, "VACUUM ANALYZE products")
	staging := &side{name: "COPY to a temporary table, upsert what differs", run: func(r *trial) {
		table.refresh(r, func(db testkit.Database, d dataset) {
			columns := strings.Join(d.names(), ", %[1]s.")
			r.time(r.server.Program("psql"), db.URL, "--no-psqlrc", "--single-transaction", "--set", "ON_ERROR_STOP=1",
				"-c", "CREATE TEMPORARY TABLE fresh (LIKE products)",
				"-c", `\copy fresh FROM '`+r.feed(d)+`' CSV HEADER`,
				"-c", "INSERT INTO products SELECT * FROM fresh ON CONFLICT (sku) DO UPDATE SET "+
					d.assignments("excluded.%s")+fmt.Sprintf(" WHERE (%[1]s."+columns+")", "products")+
					fmt.Sprintf(" IS DISTINCT FROM (%[1]s."+columns+")", "excluded"))
		})
	}}

	original := loaded(d, "VACUUM ANALYZE products")
	copying := loading("table copy", d, func(r *trial, db testkit.Database) {
		r.streamer(db, "--from", original(r).URL, "--query", "SELECT * FROM products", "--table", "products")
	})
	dumping := loading("pg_dump piped to psql", d, func(r *trial, db testkit.Database) {
		// The dump names its own schema, and makes the index after the rows.
		const pipe = `"$0" --schema "$4" "$2" | "$1" --no-psqlrc --quiet --set ON_ERROR_STOP=1 "$3"`
		from := original(r)
		r.time("bash", "-o", "pipefail", "-c", pipe,
			r.server.Program("pg_dump"), r.server.Program("psql"), from.URL, db.URL, from.Name)
		db.Run(r, "DROP TABLE products", "ALTER TABLE "+from.Name+".products SET SCHEMA "+db.Name)
	})

	inMySQL := loaded(d)
	moving := loading("table copy from MySQL", d, func(r *trial, db testkit.Database) {
		home := *r
		home.bench = b
		r.streamer(db, "--from", inMySQL(&home).URL, "--query", "SELECT * FROM products", "--table", "products")
	})

	// One record in a hundred comes after an extra one that only a check refuses.
	checked := d
	checked.indexes = []string{"CHECK (price > 0)"}
	clean := loading("feed, with a check", checked, func(r *trial, db testkit.Database) {
		r.streamer(db, keyed(r.feed(d))...)
	})
	refused := loading("1% refused by the check", checked, func(r *trial, db testkit.Database) {
		const finishedWithRejects = 3
		args := runArguments(db.URL, keyed(r.csv("feed-free", d, withExtras(d, +1, "0.00")), "--max-rejects", "5%")...)
		receipt := r.record(r.start("streamer", args...), finishedWithRejects).Receipt()
		r.expect("rejected", receipt.Rejected, d.count/extraEvery)
	})

	return b.elsewhere(testkit.Postgres, postgresFlags,
		timeRatio("postgres-feed", ours, bare, atMost(1.25)),
		speedRatio("postgres-feed-polars", ours, polars, atLeast(3)),
		speedRatio("postgres-feed-psql", ours, psql, target{}),
		speedRatio("postgres-feed-pgloader", ours, pgloader, peerGoal),
		absolute("postgres-feed-memory", ours, megabytes, "%.0f MB", memoryLimit),
		timeRatio("postgres-feed-parquet", columnar, ours, atMost(1)),
		timeRatio("postgres-feed-rejects", refused, clean, atMost(2.5)),
		speedRatio("postgres-refresh", table.ours("2% changed"), staging, atLeast(3)),
		speedRatio("postgres-copy", copying, dumping, atLeast(2)),
		timeRatio("postgres-copy-from-mysql", moving, bare, target{}),
	)
}

// copier returns what sends a floor's pieces to PostgreSQL, over so many connections.
func copier(url, table string, connections int) (func(piece []byte) error, error) {
	ctx, idle := context.Background(), make(chan *pgconn.PgConn, connections)
	for range connections {
		conn, err := pgconn.Connect(ctx, url)
		if err != nil {
			return nil, err
		}
		idle <- conn
	}
	return func(piece []byte) error {
		conn := <-idle
		defer func() { idle <- conn }()
		_, err := conn.CopyFrom(ctx, bytes.NewReader(piece), "COPY "+table+" FROM STDIN")
		return err
	}, nil
}
