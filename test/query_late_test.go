package test

import (
	"fmt"
	"testing"
)

// evenIDs fills the table src with the even ids up to 65,536.
func evenIDs(t *testing.T, d *desk) {
	d.db.Run(t, "CREATE TABLE src (id INT PRIMARY KEY, n INT)", "INSERT INTO src VALUES (2, 0)")
	for top := 2; top < 1<<16; top *= 2 {
		d.db.Run(t, fmt.Sprintf("INSERT INTO src SELECT id + %d, 0 FROM src", top))
	}
}

func TestACopyFindsRowsThatCommittedLate(t *testing.T) {
	for name, key := range map[string]string{"a key": "PRIMARY KEY", "no key": ""} {
		t.Run(name, func(t *testing.T) {
			eachDesk(t, func(t *testing.T, d *desk) {
				evenIDs(t, d)
				d.db.Run(t, "CREATE TABLE copy (id INT "+key+", n INT NOT NULL)",
					"UPDATE src SET n = NULL WHERE id = 65000", "UPDATE src SET n = -1 WHERE id = 65002")
				args := append(words("--table copy --by id --where n!=-1 --from "+d.db.URL),
					"--query", "SELECT * FROM src")
				d.run(3, args...)

				// What was rejected, filtered or deleted does not come again, and 1 lies past the bound.
				d.db.Run(t, "DELETE FROM copy WHERE id = 65004",
					"INSERT INTO src VALUES (1, 1), (45537, 1), (65535, 1), (70000, 1)")
				if r := d.run(0, append(args, "--limit", "1")...); r.Written != 1 || r.Read != r.Resumed+1 {
					t.Errorf("got %+v", r)
				}
				p := d.start(args...)
				if p.Wait(); p.Receipt().Written != 2 || p.Receipt().Read != p.Receipt().Resumed+2 {
					t.Errorf("got %s", p)
				}
				if key == "" {
					mustSay(t, p, "found only among the last 10000")
				}
				d.expect("SELECT id FROM copy WHERE n = 1 OR id = 65004 ORDER BY id", "45537", "65535", "70000")
				if p = d.start(args...); p.Wait() < 0 || p.Receipt().Read != p.Receipt().Resumed {
					t.Errorf("got %s", p)
				}
			})
		})
	}
}

func TestTheTargetsKeyShowsLateRowsWhereTheLedgerHasNoList(t *testing.T) {
	eachDesk(t, func(t *testing.T, d *desk) {
		evenIDs(t, d)
		args := append(words("--table copy --by id --from "+d.db.URL), "--query", "SELECT * FROM src")
		d.run(0, args...)
		d.db.Run(t, `UPDATE towline_sources SET kept = 0, watermark = REPLACE(watermark, '"recent"', '"unknown"')`,
			"INSERT INTO src VALUES (1, 1), (50001, 1), (50003, 1)", "INSERT INTO copy VALUES (50003, 2)")
		d.run(0, args...)
		d.db.Run(t, "DELETE FROM copy WHERE id = 60000", "INSERT INTO src VALUES (50005, 1)")
		d.run(0, args...)
		d.expect("SELECT id, n FROM copy WHERE n > 0 OR id = 60000 ORDER BY id", "50001|1", "50003|2", "50005|1")
	})
}
