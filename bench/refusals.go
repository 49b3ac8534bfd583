//go:build unix

package main

import (
	"fmt"
	"iter"

	"github.com/towline/towline/internal/testkit"
)

// refusalRows is an append of which the database refuses 1%, on tables where its errors name no row and it can
// skip none.
func refusalRows(b *bench) []row {
	const refusedPrice = "0.01"
	d := products("shape", b.scaled(shapeSize))
	compare := func(name string, alter ...string) row {
		appending := func(name string, status int, input func(*trial) string) *side {
			return loading(name, d, func(r *trial, db testkit.Database) {
				db.Run(r, alter...)
				args := runArguments(db.URL, input(r), "--table", "products", "--max-rejects", "5%")
				r.record(r.start("streamer", args...), status)
			})
		}
		refused := appending("1% refused", finishedWithRejects, func(r *trial) string {
			return r.csv("shape-refused", d, withExtras(d, +1, refusedPrice))
		})
		return timeRatio(name, refused, appending("none refused", 0, func(r *trial) string { return r.feed(d) }),
			atMost(2.5))
	}
	return []row{
		compare("refused-by-trigger", "CREATE TRIGGER priced BEFORE INSERT ON products FOR EACH ROW IF NEW.price = "+
			refusedPrice+" THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'too cheap'; END IF"),
		compare("refused-without-key", "ALTER TABLE products DROP PRIMARY KEY, ADD CHECK (price <> "+refusedPrice+")"),
	}
}

// secondIndexRows is the refusals of a PostgreSQL table that has a second unique index.
func secondIndexRows(b *bench) []row {
	d := products("shape", b.scaled(shapeSize))
	d.indexes = []string{"UNIQUE (name)", "CHECK (price > 0)"}
	load := func(name, mode string, rejects int, input func(*trial) string) *side {
		return loading(name, d, func(r *trial, db testkit.Database) {
			args := runArguments(db.URL, input(r), "--table", "products", "--mode", mode, "--max-rejects", "5%")
			status := 0
			if rejects > 0 {
				status = finishedWithRejects
			}
			r.expect("rejected", r.record(r.start("streamer", args...), status).Receipt().Rejected, rejects)
		})
	}
	refusing := func(name, mode, file string, records iter.Seq[[]string]) *side {
		return load(name, mode, d.count/extraEvery, func(r *trial) string { return r.csv(file, d, records) })
	}
	// Each extra record has the name of an earlier row, and a key of its own.
	renamed := func(yield func([]string) bool) {
		extras := 0
		for record := range withExtras(d, -1, "0.01") {
			if record[priceAt] == "0.01" {
				extras++
				record[0] += fmt.Sprint("-", extras)
			}
			if !yield(record) {
				return
			}
		}
	}
	clean := func(r *trial) string { return r.feed(d) }
	upserted := load("a second unique index", "upsert", 0, clean)
	appended := load("the same, appended", "append", 0, clean)
	return b.elsewhere(testkit.Postgres, postgresFlags,
		timeRatio("postgres-unique-check", refusing("1% refused by a check", "upsert", "shape-free",
			withExtras(d, +1, "0.00")), upserted, atMost(2.5)),
		timeRatio("postgres-unique-clashes", refusing("1% clash in the second index", "upsert", "shape-clashes",
			renamed), upserted, atMost(2.5)),
		timeRatio("postgres-unique-duplicates", refusing("an append with 1% duplicates", "append", "shape-duplicates",
			withExtras(d, -1, "0.01")), appended, atMost(2.5)),
	)
}
