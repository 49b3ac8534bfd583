//go:build unix

package main

import "github.com/towline/towline/internal/testkit"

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
