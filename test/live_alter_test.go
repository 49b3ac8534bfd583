package test

import (
	"net/http"
	"slices"
	"testing"
)

func TestLiveRoundsNothingAfterAColumnIsNarrowed(t *testing.T) {
	for table, flags := range map[string]string{"prices": "--table prices",
		"prices_1": "--table prices_{shop} --like prices"} {
		t.Run(table, func(t *testing.T) {
			eachServerDesk(t, func(t *testing.T, d *desk) {
				d.db.Run(t, "CREATE TABLE prices (sku INT PRIMARY KEY, shop INT, price DECIMAL(6,3))")
				w := d.startLive(flags + " --flush 1h")
				w.commit(slices.Repeat([]string{`{"shop":1,"sku":1,"price":1.5}`}, 5000)...) // a size limit
				w.accept(`{"shop":1,"sku":1,"price":1.255}`, `{"shop":1,"sku":2,"price":2.5}`)
				d.db.Run(t, "ALTER TABLE "+table+" MODIFY price DECIMAL(6,1)")
				w.process.Interrupt()
				mustSay(t, w.process.Expect(0), "pending=0 rejected=1")
				d.expect("SELECT sku, price FROM "+table+" ORDER BY sku", "1|1.5", "2|2.5")
			})
		})
	}
}

func TestLiveKeepsToItsOwnRowAfterAUniqueIndexIsAdded(t *testing.T) {
	eachServerDesk(t, func(t *testing.T, d *desk) {
		w := d.startLive(versionedLive)
		w.commit(stockUpdate(1, "a", 7, 1))
		d.db.Run(t, "ALTER TABLE inventory_20260301 ADD UNIQUE (stock)")
		w.send(http.StatusUnprocessableEntity, "?wait=commit", stockUpdate(1, "b", 7, 2))
		d.expect("SELECT * FROM inventory_20260301", "a|7|1")
	})
}

func TestLiveNoticesAnAddedOrWidenedColumn(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, "CREATE TABLE prices (sku INT PRIMARY KEY, price DECIMAL(6,1))")
		w := d.startLive("--table prices")
		w.commit(`{"sku":1,"price":1.5}`)
		const update = `{"sku":1,"price":1.25,"note":"x"}`
		w.send(http.StatusUnprocessableEntity, "", update)
		d.db.Run(t, "DROP TABLE prices", "CREATE TABLE prices (note TEXT, sku INT PRIMARY KEY, price DECIMAL(6,2))")
		w.process.WaitUntil("the update to be taken", func() bool {
			return w.post("?wait=commit", update).Status == http.StatusOK
		})
		d.expect("SELECT * FROM prices", "x|1|1.25")
	})
}

func TestLiveShardGoesOnWithoutANewColumnOfItsModel(t *testing.T) {
	eachServerDesk(t, func(t *testing.T, d *desk) {
		w := d.startLive("--table inventory_{day} --like inventory")
		w.commit(stockUpdate(1, "a", 1, 1))
		d.db.Run(t, "ALTER TABLE inventory ADD note TEXT FIRST")
		w.commit(stockUpdate(1, "a", 2, 2), stockUpdate(2, "a", 3, 3))
		w.accept(`{"day":"2026-03-01","sku":"a","note":"x"}`)
		w.process.WaitFor("alter it likewise")
		d.db.Run(t, "ALTER TABLE inventory_20260301 ADD note TEXT")
		w.drain()
		d.expect("SELECT stock, note FROM inventory_20260301 UNION ALL SELECT stock, note FROM inventory_20260302",
			"2|x", "3|NULL")
	})
}
