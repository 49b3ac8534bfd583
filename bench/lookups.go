//go:build unix

package main

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/towline/towline/internal/testkit"
)

const brands = 2000

// The positions of the offers' columns that a refresh changes.
const offerPriceAt, tiersAt = 4, 6

func upc(i int) string { return fmt.Sprintf("%012d", scramble(i)) }

// catalogue is the table in which offers find their products.
func catalogue(count int) dataset {
	return dataset{
		name: "catalogue", table: "products", key: "id", indexes: []string{"UNIQUE (upc)"}, count: count,
		columns: []column{{"id", "INT"}, {"upc", "VARCHAR(14)"}},
		row:     func(i int) []string { return []string{strconv.Itoa(i + 1), upc(i)} },
	}
}

// offers is a price file with shuffled keys, as the view of shop.sql shows it once it is loaded. Its products come in
// another order than its keys, and each offer has one to three tiers, such as 10:5;20:9.
func offers(count int) dataset {
	return dataset{
		name: "offers", table: "offer_lines", count: count,
		columns: []column{
			{name: "sku"}, {name: "upc"}, {name: "brand"}, {name: "title"}, {name: "price"}, {name: "stock"},
			{name: "tiers"},
		},
		row: func(i int) []string {
			r := random(i)
			var tiers []string
			for n := range 1 + r.IntN(3) {
				tiers = append(tiers, fmt.Sprint(10*(n+1), ":", 1+r.IntN(30)))
			}
			return []string{
				fmt.Sprintf("SKU-%010d", scramble(i)), upc(r.IntN(count)), fmt.Sprint("brand ", r.IntN(brands)),
				words(r, 6),
				cents(100 + r.IntN(99_900)), strconv.Itoa(r.IntN(5000)), strings.Join(tiers, ";"),
			}
		},
	}
}

var tierForm = regexp.MustCompile(`(\d+):(\d+)`)

// offersFile returns offers as a CSV file whose tiers are JSON.
func (r *trial) offersFile(d dataset) string {
	return r.csv(d.name, d, d.with("", func(_ int, row []string) {
		tiers := tierForm.ReplaceAllString(row[tiersAt], `{"min_qty":$1,"discount":$2}`)
		row[tiersAt] = "[" + strings.ReplaceAll(tiers, ";", ",") + "]"
	}).rows)
}

// sql runs one of the scripts in MySQL's client. A file's name takes the place of its FILE.
func (r *trial) sql(db testkit.Database, script, file string) *testkit.Process {
	text, err := os.ReadFile(r.script(script))
	must(r, err)
	return r.start(mysqlTool("mysql"), "--no-defaults", "--local-infile", "-uroot", "-S", r.server.Socket, db.Name,
		"-e", strings.Replace(string(text), "'FILE'", "'"+file+"'", 1))
}

// lookupRows is a refresh with two lookups and a child table. Of its records, 1% have a new price and 1% new tiers.
func lookupRows(b *bench) []row {
	const changeEvery = 50
	d := offers(b.scaled(feedSize))
	next := d.with("changed", func(i int, row []string) {
		switch i % (2 * changeEvery) {
		case 0:
			row[offerPriceAt] = "1" + row[offerPriceAt]
		case changeEvery:
			row[tiersAt] = "10:50;500:60"
		}
	})
	withProducts, filled := loaded(catalogue(d.count)), false
	table := &refreshed{holds: d, next: next, changed: (d.count + changeEvery - 1) / changeEvery}
	table.database = func(r *trial) testkit.Database {
		db := withProducts(r)
		if !filled {
			r.sql(db, "shop.sql", "").Expect(0)
			r.sql(db, "staging.sql", r.offersFile(d)).Expect(0)
			db.Run(r, "ANALYZE TABLE products, brands, offers, price_tiers")
			filled = true
		}
		return db
	}
	side := func(name string, write func(r *trial, db testkit.Database, file string)) *side {
		return &side{name: name, needs: []string{mysqlTool("mysql")}, run: func(r *trial) {
			table.refresh(r, func(db testkit.Database, d dataset) { write(r, db, r.offersFile(d)) })
		}}
	}
	ours := side("two lookups and a child table", func(r *trial, db testkit.Database, file string) {
		receipt := r.streamer(db, file, "--name", "nightly", "--table", "offers", "--key", "sku",
			"--map", "product_id=upc", "--lookup", "product_id=products.upc",
			"--map", "brand_id=brand", "--lookup", "brand_id=brands.name", "--create-missing", "brand_id",
			"--child", "price_tiers=tiers")
		r.expect("written", receipt.Written, table.changed)
	})
	script := side("LOAD DATA, then INSERT … SELECT", func(r *trial, db testkit.Database, file string) {
		r.record(r.sql(db, "staging.sql", file), 0)
	})
	return []row{
		speedRatio("lookups", ours, script, atLeast(2)),
		absolute("lookups-memory", ours, megabytes, "%.0f MB", memoryLimit),
	}
}
