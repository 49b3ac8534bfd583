//go:build unix

package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/towline/towline/internal/testkit"
)

// database returns an empty database that lasts as long as t. With it go the
// binary logs, which would otherwise fill the disk.
func (b *bench) database(t testkit.TB) testkit.Database {
	db := b.server.NewDatabase(t)
	t.Cleanup(func() {
		// Quitting on Ctrl-C may have taken the server first.
		_ = db.Close()
		_, _ = b.server.Root.Exec("DROP DATABASE " + db.Name)
		_, _ = b.server.Root.Exec(b.resetLogs())
	})
	return db
}

func (b *bench) resetLogs() string {
	switch b.server.Kind {
	case testkit.MariaDB:
		return "RESET MASTER"
	case testkit.Postgres:
		return "CHECKPOINT"
	}
	return "RESET BINARY LOGS AND GTIDS"
}

// empty returns a new database with d's table, and no rows.
func (r *trial) empty(d dataset) testkit.Database {
	db := r.database(r)
	db.Run(r, r.definition(d))
	return db
}

// loaded returns a function that gives a database holding d, loaded at the
// first call and kept to the end of the workload.
func loaded(d dataset, after ...string) func(*trial) testkit.Database {
	var db testkit.Database
	return func(r *trial) testkit.Database {
		if db.DB == nil {
			fresh := r.database(r.t)
			fresh.Run(r, r.definition(d))
			r.startFloor(fresh.URL, d, loadData, 2).Expect(0)
			fresh.Run(r, after...)
			db = fresh
		}
		return db
	}
}

// definition returns the CREATE TABLE that every side uses for d. The weights
// table is whatever Towline itself creates.
func (r *trial) definition(d dataset) string {
	if d.table == "weights" {
		if r.weightsTable == "" {
			db := r.database(r)
			r.start("streamer", runArguments(db.URL, r.lines("one.txt", 0, 1))...).Expect(0)
			r.weightsTable = db.Rows(r, "SHOW CREATE TABLE weights")[0][1]
		}
		return r.weightsTable
	}
	var columns []string
	for _, c := range d.columns {
		columns = append(columns, c.name+" "+c.sqlType+" NOT NULL")
	}
	return fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s))", d.table,
		strings.Join(append(columns, d.indexes...), ", "), d.key)
}

// withoutLocalInfile turns local_infile off for the trial.
func (r *trial) withoutLocalInfile() {
	r.server.Root.Run(r, "SET GLOBAL local_infile = 0")
	r.Cleanup(func() { r.server.Root.Run(r, "SET GLOBAL local_infile = 1") })
}

// A digest stands for a table's rows, in any order: their number, and the sum
// of each one's CRC-32.
type digest struct{ rows, sum int64 }

func (g *digest) add(row []string) {
	g.rows++
	g.sum += checksum(strings.Join(row, "\t"))
}

// verify fails the trial unless the table holds exactly d. Only a side's first
// run is read back in full; later ones are checked by their exit status.
func (r *trial) verify(db testkit.Database, d dataset) {
	if !r.first {
		return
	}
	if got, want := r.stored(db, d), r.expected(d); got != want {
		r.Fatalf("%s is not as it should be: %d rows with checksum %d, want %d with %d",
			d.table, got.rows, got.sum, want.rows, want.sum)
	}
}

func (r *trial) expected(d dataset) (g digest) {
	name := r.file(d.name+".digest", func(w *bufio.Writer) {
		for row := range d.rows {
			g.add(row)
		}
		put(w, fmt.Sprintln(g.rows, g.sum))
	})
	text, err := os.ReadFile(filepath.Join(r.inputs, name))
	must(r, err)
	_, err = fmt.Sscan(string(text), &g.rows, &g.sum)
	must(r, err)
	return g
}

func (r *trial) stored(db testkit.Database, d dataset) (g digest) {
	if testkit.IsMySQL(db.Kind) {
		query := fmt.Sprintf(`SELECT COUNT(*), COALESCE(SUM(CRC32(CONCAT_WS('\t', %s))), 0) FROM %s`,
			strings.Join(d.names(), ", "), d.table)
		must(r, db.QueryRow(query).Scan(&g.rows, &g.sum))
		return g
	}
	for _, row := range db.Rows(r, "SELECT * FROM "+d.table) {
		for c, cell := range row {
			// SQLite keeps 12.50 as 12.5.
			if number, err := strconv.ParseFloat(cell, 64); err == nil && d.columns[c].decimal() {
				row[c] = strconv.FormatFloat(number, 'f', 2, 64)
			}
		}
		g.add(row)
	}
	return g
}

// loading is a side that fills an empty table with d.
func loading(name string, d dataset, load func(r *trial, db testkit.Database)) *side {
	return &side{name: name, run: func(r *trial) {
		db := r.empty(d)
		load(r, db)
		r.verify(db, d)
	}}
}

// once marks a side as too long to repeat.
func once(s *side) *side {
	s.long = true
	return s
}
