package test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/towline/towline/internal/testkit"
)

func TestLiveHighestVersionWins(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, inventoryDDL)
		w := d.startLive(versionedLive)
		w.commit(stockUpdate(1, "a", 10, 5), stockUpdate(1, "b", 20, 5), stockUpdate(1, "c", 30, 5),
			stockUpdate(2, "a", 40, 1))
		w.commit(stockUpdate(1, "a", 11, 4), stockUpdate(1, "b", 21, 5), stockUpdate(1, "c", 31, 9),
			stockUpdate(1, "c", 32, 8), stockUpdate(1, "d", 1, 1))
		w.commit(stockUpdate(1, "d", 2, 1))
		d.expect("SELECT * FROM inventory_20260301 ORDER BY sku", "a|10|5", "b|20|5", "c|31|9", "d|1|1")
		d.expect("SELECT * FROM inventory_20260302", "a|40|1")
		if s := w.status(); s.Accepted != 10 || s.Written != 6 || s.Stale != 4 || s.Pending != 0 {
			t.Fatalf("got %+v", s)
		}
	})
}

func TestLiveWritersShareTables(t *testing.T) {
	eachServerDesk(t, func(t *testing.T, d *desk) {
		const keys, versions = 100, 20
		writers := []*liveWriter{d.startLive(versionedLive), d.startLive(versionedLive + " --journal other")}
		random := rand.New(rand.NewPCG(3, 4))
		for i, updates := range slices.Collect(slices.Chunk(random.Perm(keys*versions), keys)) {
			var lines []string
			for _, n := range updates {
				lines = append(lines, stockUpdate(1, strconv.Itoa(n%keys), n/keys, n/keys))
			}
			writers[i%2].accept(lines...)
		}
		writers[0].drain()
		writers[1].drain()
		d.expect("SELECT stock, version, COUNT(*) FROM inventory_20260301 GROUP BY stock, version", "19|19|100")
	})
}

func TestLiveLastArrivalWinsAndOtherColumnsStay(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, "CREATE TABLE prices (sku VARCHAR(32) NOT NULL PRIMARY KEY, price DECIMAL(6,2), note VARCHAR(9))")
		w := d.startLive("--table prices")
		w.commit("\uFEFF"+`{"sku":"a","price":3.25,"note":"x"}`+"\r", "", `{"sku":"a","price":"1.75"}`,
			`{"SKU":"b","note":"y"}`)
		w.commit(`{"sku":"b","price":9.25}`, `{"sku":"b","price":2.25}`)
		w.commit(`{"sku":"c"}`, `{"sku":"a"}`)
		d.expect("SELECT * FROM prices ORDER BY sku", "a|1.75|x", "b|2.25|y", "c|NULL|NULL")
	})
}

func TestLiveRejectTakesNoOtherUpdateAlong(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, inventoryDDL)
		w := d.startLive(versionedLive)
		bad := stockUpdate(1, "a", -1, 2)
		a := w.send(http.StatusUnprocessableEntity, "?wait=commit", stockUpdate(2, "a", 5, 1),
			stockUpdate(1, "a", 7, 1), bad, stockUpdate(1, "b", 8, 1))
		if a.Accepted != 4 || len(a.Rejected) != 1 || a.Rejected[0].Line != 3 {
			t.Fatalf("got %+v", a)
		}
		d.expect("SELECT * FROM inventory_20260301 ORDER BY sku", "a|7|1", "b|8|1")
		d.expect("SELECT * FROM inventory_20260302", "a|5|1")
		mustSay(t, d.Run("streamer", "rejects", "live:inventory_{day}", "--db", d.db.URL).Expect(0), bad,
			a.Rejected[0].Reason)
	})
}

func TestLiveLockedOrBrokenTableHoldsUpNoOther(t *testing.T) {
	eachServerDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, "CREATE TABLE inventory_20260301 LIKE inventory",
			"CREATE TABLE inventory_20260302 (other INT PRIMARY KEY)")
		w := d.startLive(versionedLive)
		locker, err := d.db.Conn(t.Context())
		if err == nil {
			defer locker.Close()
			_, err = locker.ExecContext(t.Context(), "LOCK TABLES inventory_20260301 WRITE")
		}
		if err != nil {
			t.Fatal(err)
		}
		w.accept(stockUpdate(1, "a", 1, 1), stockUpdate(2, "a", 2, 1), stockUpdate(3, "a", 3, 1))
		w.commit(stockUpdate(3, "b", 4, 1))
		d.expect("SELECT sku FROM inventory_20260303 ORDER BY sku", "a", "b")
		if s := w.status(); s.Pending != 2 || s.Troubles["inventory_20260301"] == "" ||
			s.Troubles["inventory_20260302"] == "" {
			t.Fatalf("got %+v", s)
		}

		if _, err := locker.ExecContext(t.Context(), "UNLOCK TABLES"); err != nil {
			t.Fatal(err)
		}
		d.db.Run(t, "DROP TABLE inventory_20260302")
		w.drain()
		d.expect("SELECT stock FROM inventory_20260301 UNION ALL SELECT stock FROM inventory_20260302", "1", "2")
	})
}

func TestLiveFlushesAtASizeLimitAndWhenStopped(t *testing.T) {
	t.Parallel()
	d := inventoryDesk(t, testkit.NewDatabase(t, testkit.AnyServer))
	w := d.startLive(versionedLive + " --flush 1h")
	var lines []string
	for i := range 5000 {
		lines = append(lines, stockUpdate(1, strconv.Itoa(i%100), i, i))
	}
	w.commit(lines...)
	if s := w.status(); s.Written != 100 || s.Merged != 4900 {
		t.Fatalf("got %+v", s)
	}
	w.accept(stockUpdate(1, "last", 0, 1))
	w.process.Interrupt()
	mustSay(t, w.process.Expect(0), "pending=0 ")
	d.expect("SELECT COUNT(*), SUM(stock) FROM inventory_20260301", "101|494950")
}

func TestLiveFlushIsOneStatementForEachTable(t *testing.T) {
	t.Parallel()
	server := testkit.StartServer(t, testkit.MariaDB)
	for _, flags := range []string{versionedLive, "--table inventory_{day} --like inventory"} {
		t.Run(flags, func(t *testing.T) { countStatements(t, inventoryDesk(t, server.NewDatabase(t)), flags) })
	}
}

func countStatements(t *testing.T, d *desk, flags string) {
	const tables, flushes = 30, 3
	w := d.startLive(flags)
	flush := func(version int) {
		var lines []string
		for i := range 90 * tables {
			lines = append(lines, stockUpdate(1+i%tables, strconv.Itoa(i%1000), i, version))
		}
		w.commit(lines...)
	}
	questions := func() int {
		n, _ := strconv.Atoi(d.db.Rows(t, "SHOW GLOBAL STATUS LIKE 'Questions'")[0][1])
		return n
	}
	flush(0)
	// A machine that stalls for seconds adds a new connection's statements, so the best flush counts.
	least := 1 << 30
	for version := 1; version <= flushes; version++ {
		before := questions()
		flush(version)
		least = min(least, questions()-before-1)
	}
	t.Logf("%d statements", least)
	if least < tables || least > 1000/30 {
		t.Fatalf("a flush of %d tables took %d statements", tables, least)
	}
}

func TestLiveRejectsExpire(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, inventoryDDL)
		w := d.startLive(versionedLive)
		w.send(http.StatusUnprocessableEntity, "?wait=commit", stockUpdate(1, "a", -1, 1), stockUpdate(1, "b", -1, 1),
			stockUpdate(1, "c", -1, 1))
		w.process.Kill()
		for line, days := range map[int]int{1: 92, 3: 88} {
			d.db.Run(t, fmt.Sprintf("UPDATE towline_rejects SET job = 'live:%s' WHERE line = %d",
				time.Now().AddDate(0, 0, -days).Format(time.DateOnly), line))
		}
		w.restart()
		w.process.WaitUntil("a reject to go", func() bool {
			return len(d.db.Rows(t, "SELECT line FROM towline_rejects")) < 3
		})
		d.expect("SELECT line FROM towline_rejects ORDER BY line", "2", "3")
	})
}
