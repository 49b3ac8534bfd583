//go:build unix

package main

import (
	"context"
	"database/sql"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/towline/towline/internal/testkit"
)

const (
	worstWait figure = "the application's longest update, in seconds"
	// visitEvery spaces the application's updates.
	visitEvery = 10 * time.Millisecond
	// loopRows is the size of the loop's pages and transactions.
	loopRows = 1000
	// mirror less a stock is its new value, so that a second run restores the table.
	mirror = 9999
)

// backfillRows changes one column of every row in place, while an application updates random rows.
func backfillRows(b *bench) []row {
	d := products("feed", b.scaled(feedSize))
	stockAt := slices.Index(d.names(), "stock")
	mirrored := d.with("mirrored", func(_ int, row []string) {
		stock, _ := strconv.Atoi(row[stockAt]) // it was made from a number
		row[stockAt] = strconv.Itoa(mirror - stock)
	})
	database := loaded(d, "ALTER TABLE products ADD visits INT NOT NULL DEFAULT 0")
	table := &refreshed{database: database, holds: d, next: mirrored}
	visited := func(name string, backfill func(r *trial, db testkit.Database)) *side {
		return &side{name: name, run: func(r *trial) {
			table.refresh(r, func(db testkit.Database, _ dataset) { r.whileVisited(db, d, func() { backfill(r, db) }) })
		}}
	}
	ours := visited("an in-place backfill", func(r *trial, db testkit.Database) {
		receipt := r.streamer(db, "--from", db.URL, "--query", "SELECT * FROM products", "--table", "products",
			"--mode", "update", "--set", "stock="+strconv.Itoa(mirror)+"-stock")
		r.expect("written", receipt.Written, d.count)
	})
	loop := visited("single-row updates", func(r *trial, db testkit.Database) {
		r.record(r.startBaseline("+updates", db.URL), 0)
	})
	return []row{
		speedRatio("backfill", ours, loop, atLeast(3)),
		absolute("backfill-wait", ours, worstWait, "%.2f s", atMost(0.5)),
	}
}

// whileVisited runs a backfill beside the application, notes its worst wait, and checks that it lost no write.
func (r *trial) whileVisited(db testkit.Database, d dataset, backfill func()) {
	const sum = "SELECT SUM(visits) FROM products"
	visits, err := strconv.Atoi(db.Value(r, sum))
	must(r, err)
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	var worst time.Duration
	var application errgroup.Group
	application.Go(func() error {
		for ; ctx.Err() == nil; time.Sleep(visitEvery) {
			sku, began := d.row(rand.IntN(d.count))[0], time.Now()
			if _, err := db.Exec("UPDATE products SET visits = visits + 1 WHERE sku = '" + sku + "'"); err != nil {
				return err
			}
			worst, visits = max(worst, time.Since(began)), visits+1
		}
		return nil
	})
	backfill()
	stop()
	must(r, application.Wait())
	r.sample[worstWait] = worst.Seconds()
	if got := db.Value(r, sum); got != strconv.Itoa(visits) {
		r.Fatalf("the table has %s of the application's %d updates", got, visits)
	}
}

// loopOverRows takes URL, and is the backfill that people write: read a page by key, and update its
// rows one by one in a transaction.
func loopOverRows(args []string) error {
	db, err := open(args[0])
	if err != nil {
		return err
	}
	defer db.Close()
	for after := ""; ; {
		page, _, err := cells(db, "SELECT sku, stock FROM products WHERE sku > ? ORDER BY sku LIMIT ?", after, loopRows)
		if err != nil || len(page) == 0 {
			return err
		}
		if err := updateEach(db, page); err != nil {
			return err
		}
		after = *page[len(page)-2].(*string)
	}
}

// updateEach takes each row's sku and stock.
func updateEach(db *sql.DB, page []any) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback()
	update, err := tx.Prepare("UPDATE products SET stock = ? WHERE sku = ?")
	if err != nil {
		return err
	}
	defer update.Close()
	for row := range slices.Chunk(page, 2) {
		stock, err := strconv.Atoi(*row[1].(*string))
		if err != nil {
			return err
		}
		if _, err := update.Exec(mirror-stock, row[0]); err != nil {
			return err
		}
	}
	return tx.Commit()
}
