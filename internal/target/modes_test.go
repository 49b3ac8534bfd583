package target

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
	"github.com/towline/towline/internal/testkit"
)

func TestAnUpsertNeverTouchesAnotherKeysRow(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (client INT NOT NULL, sku VARCHAR(9) NOT NULL, ean INT UNIQUE, "+
			"name VARCHAR(9) NOT NULL, UNIQUE (sku, client))",
			"INSERT INTO t VALUES (7, 'a', 1, 'old'), (8, 'a', 2, 'theirs')")
		r := newRun(t, d, job.Target{Table: "t", Mode: job.Upsert, Key: []string{"SKU"},
			Scope: []job.Pair{{Column: "client", Value: "7"}}})
		out := r.write(rowsOf("7|b|2|thief", "7|a|3|"+absent, "7|c|4|"+absent, "7|d|1|new", "7|NULL|5|x"))
		wantOutcome(t, out, 2, 0, 0, 1, 3, 5)
		wantRows(t, d, "SELECT * FROM t ORDER BY ean", "7|d|1|new", "8|a|2|theirs", "7|a|3|old")
		if string(out.Rejects[0].Key) != string(cellsOf("7", "b")) || out.Rejects[2].Key != nil {
			t.Errorf("the rejects' keys: %q, %q", out.Rejects[0].Key, out.Rejects[2].Key)
		}
	})
}

func TestRejectsThatOnlyTheDatabaseFinds(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		trigger := "CREATE TRIGGER picky BEFORE INSERT ON t FOR EACH ROW IF NEW.id = 13 THEN SIGNAL SQLSTATE '45000' " +
			"SET MESSAGE_TEXT = 'unlucky'; END IF"
		if d.Kind == "sqlite" {
			trigger = "CREATE TRIGGER picky BEFORE INSERT ON t WHEN NEW.id = 13 BEGIN SELECT RAISE(FAIL, 'unlucky'); " +
				"END"
		}
		d.Run(t, "CREATE TABLE t (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES t (id))", trigger)
		rows := rowsOf("9|NULL", "1|9", "13|NULL", "2|77", "3|1", "+4|3", "+9|1", "5|1")
		out := newRun(t, d, job.Target{Table: "t", Mode: job.Append}).write(rows)
		wantOutcome(t, out, 3, 0, 0, 3, 4, 5)
		wantRows(t, d, "SELECT id FROM t ORDER BY id", "1", "5", "9")
		if r := out.Rejects; r[0].Reason != "unlucky" ||
			!strings.Contains(strings.ToLower(r[1].Reason), "foreign key") {
			t.Errorf("got %+v", r)
		}
	})
}

func numbered(from, to int, format string) (texts []string) {
	for i := from; i < to; i++ {
		texts = append(texts, fmt.Sprintf(format, i))
	}
	return texts
}

func TestDuplicatesAreRejectedWithoutTryingEach(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (id INT PRIMARY KEY)")
		r := newRun(t, d, job.Target{Table: "t", Mode: job.Append})
		r.write(rowsOf(numbered(0, 3000, "%d")...))
		out := r.write(rowsOf(numbered(1, 3001, "%d")...))
		if out.Written != 1 || len(out.Rejects) != 2999 || r.hints.gap.Load() != 0 ||
			!strings.Contains(out.Rejects[0].Reason, `id "1"`) {
			t.Fatalf("%d written, %d rejects, %d rows between refusals", out.Written, len(out.Rejects),
				r.hints.gap.Load())
		}
	})
}

func TestRefreshByRangeStaysExact(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (client INT, sku "+caseless(d)+", v CHAR(1), PRIMARY KEY (client, sku))",
			"INSERT INTO t VALUES (8, 'k0', 'X')")
		spec := job.Target{Table: "t", Mode: job.Sync, Scope: []job.Pair{{Column: "client", Value: "7"}}}
		all := numbered(0, 3*minRangeRows, "7|k%04d|A")
		newRun(t, d, spec).write(rowsOf(all...))
		d.Run(t, "UPDATE t SET v = 'H' WHERE sku = 'k0700'")

		r := newRun(t, d, spec)
		wantOutcome(t, r.write(rowsOf(all[:minRangeRows]...)), 0, minRangeRows, 0)
		if !r.hints.mostlySame.trusted() {
			t.Fatal("the next batch would not be read as a range")
		}
		wantOutcome(t, r.write(rowsOf(all[minRangeRows:2*minRangeRows]...)), 1, minRangeRows-1, 0)
		// The range holds the later row of this key, which must undo the earlier.
		last := slices.Insert(slices.Clone(all[2*minRangeRows:]), 1, "7|K1400|B")
		wantOutcome(t, r.write(rowsOf(last...)), 2, minRangeRows-1, 0)
		wantRows(t, d, "SELECT client, v, COUNT(*) FROM t GROUP BY 1, 2 ORDER BY 1", fmt.Sprint("7|A|", len(all)),
			"8|X|1")
	})
}

func TestAStampThatTheSourceNamesIsKept(t *testing.T) {
	testkit.EachMySQL(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (id INT PRIMARY KEY, n INT, at DATETIME ON UPDATE CURRENT_TIMESTAMP)",
			"INSERT INTO t VALUES (1, 1, '2020-01-01')")
		r := newRun(t, d, job.Target{Table: "t", Mode: job.Update})
		wantOutcome(t, r.write(rowsOf("1|2|2020-01-01 00:00:00", "2|2|NULL")), 1, 0, 1)
		wantRows(t, d, "SELECT * FROM t", "1|2|2020-01-01 00:00:00")
		r.write(rowsOf("1|3|"+absent, "1|3|2020-01-01 00:00:00"))
		wantRows(t, d, "SELECT * FROM t", "1|3|2020-01-01 00:00:00")
	})
}

func TestTheHighestVersionWins(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (id INT PRIMARY KEY, n INT, version BIGINT NOT NULL)")
		r := newRun(t, d, job.Target{Table: "t", Mode: job.Upsert, Version: "version"})
		wantOutcome(t, r.write(rowsOf("1|9|9", "1|10|10", "1|0|10", "1|2|2")), 2, 2, 0)
		wantRows(t, d, "SELECT * FROM t", "1|10|10")
		var wg sync.WaitGroup
		for writer := range 4 {
			wg.Go(func() {
				for round := range 5 {
					rows := rowsOf(numbered(1, 20, fmt.Sprintf("%%d|%[1]d|%[1]d", 11+(writer*5+round)*7%20))...)
					err := r.db.Transact(t.Context(), func(tx *db.Tx) error {
						out, err := r.Apply(t.Context(), tx, rows)
						if len(out.Rejects) > 0 {
							t.Error(out.Rejects[0].Reason)
						}
						return err
					})
					if err != nil {
						t.Error(err)
					}
				}
			})
		}
		wg.Wait()
		wantRows(t, d, "SELECT n, version, COUNT(*) FROM t GROUP BY 1, 2", "30|30|19")
	})
}

func TestShardsAppearOnDemand(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE `the model` (id INT NOT NULL, n INT CHECK (n > 0))",
			"CREATE UNIQUE INDEX one ON `the model` (id)")
		r := newRun(t, d, job.Target{Table: "day_{day}", Like: "the model", Mode: job.Upsert, Key: []string{"id"}})
		rows := rowsOf("1|1", "1|2", "1|3", "2|1", "+2|0", "3|1", "4|1")
		for i, shard := range []string{"day_1", "day_2", "day_1", "day_1", "day_2", "turn", "day_1`; DROP TABLE turn"} {
			rows[i].Shard = shard
		}
		wantOutcome(t, r.write(rows), 3, 0, 0, 4, 6, 7)
		wantRows(t, d, "SELECT * FROM day_1", "1|3")
		wantRows(t, d, "SELECT * FROM day_2", "1|2")

		for i := len(r.created); i < maxNewShards-1; i++ {
			r.created[fmt.Sprint(i)] = true
		}
		rows[0].Shard, rows[2].Shard = "day_3", "day_4"
		wantError(t, r.Prepare(t.Context(), rows), "more than 1000 new tables")
		if d, err := r.db.Describe(t.Context(), db.Name{Table: "day_3"}); err != nil || d.Exists {
			t.Errorf("a table was made all the same: %v", err)
		}
		wantOutcome(t, r.write(rows[:2]), 1, 1, 0) // the last that the limit allows
	})
}

func TestKeysAreScannedFoundAndDeleted(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		size := "ENUM('small', 'large')"
		if d.Kind == "sqlite" {
			size = "TEXT"
		}
		d.Run(t, "CREATE TABLE t (client INT, size "+size+", sku "+caseless(d)+", UNIQUE (client, size, sku))",
			"INSERT INTO t VALUES (8, 'small', 'k1'), (7, 'small', NULL)")
		spec := job.Target{Table: "t", Mode: job.Sync, Key: []string{"sku", "size"},
			Scope: []job.Pair{{Column: "client", Value: "07"}}}
		r := newRun(t, d, spec)
		r.write(rowsOf(append(numbered(0, pageKeys+5, "7|small|k%d"), numbered(0, 5, "7|large|k%d")...)...))
		ask := func(q job.Question) ([]row.Cells, []byte) {
			answer, err := NewInspector(r.db, spec, r.target).Answer(t.Context(), q, nil)
			keys, malformed := row.List(answer.Data).Elements()
			if err != nil || malformed != nil {
				t.Fatal(err, malformed)
			}
			return keys, answer.Next
		}
		scanned, next := ask(job.Question{Kind: job.AskKeys})
		more, next := ask(job.Question{Kind: job.AskKeys, After: next})
		if scanned = append(scanned, more...); len(scanned) != pageKeys+10 || next != nil {
			t.Fatalf("%d scanned", len(scanned))
		}
		asked := row.List{}.Append(cellsOf("7", "K1", "small")).Append(cellsOf("7", "x", "large")).Append(nil)
		if stored, _ := ask(job.Question{Kind: job.AskStored, Data: asked}); len(stored) != 1 ||
			string(stored[0]) != string(cellsOf("7", "k1", "small")) {
			t.Fatalf("stored keys %q", stored)
		}
		err := r.db.Transact(t.Context(), func(tx *db.Tx) error {
			got, err := DeleteKeys(t.Context(), tx, spec, r.target, scanned)
			if got.Deleted != int64(len(scanned)) {
				t.Errorf("%d deleted", got.Deleted)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		wantRows(t, d, "SELECT * FROM t ORDER BY client", "7|small|NULL", "8|small|k1")
	})
}

func TestTroublesomeRowsDoNotSpoilTheirBatch(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE brands (id INT PRIMARY KEY)", "INSERT INTO brands VALUES (1), (2)",
			"CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, sku INT UNIQUE, brand INT CHECK (brand < 2), "+
				"FOREIGN KEY (brand) REFERENCES brands (id))")
		texts := numbered(0, 2*minLoadRows, absent+"|%d|1")
		texts[10], texts[20], texts[30], texts[40] = absent+"|10|0", absent+"|5|1", absent+"|30|2", absent+"|10|1"
		r := newRun(t, d, appendToT)
		if wantOutcome(t, r.write(rowsOf(texts...)), 2*minLoadRows-3, 0, 0, 11, 21, 31); r.hints.allNew.needed != 0 ||
			r.deferredBadly.Load() {
			t.Error("the batch was written twice")
		}
	})
}

func TestAGuessThatEveryRowChangedIsProvedOrUndone(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (sku "+caseless(d)+" PRIMARY KEY, v INT)", "INSERT INTO t VALUES ('a', 0), ('b', 0)")
		r := newRun(t, d, job.Target{Table: "t", Mode: job.Sync})
		wantOutcome(t, r.write(rowsOf("a|1")), 1, 0, 0)
		out := r.write(rowsOf("A|2", "B|1", "A|3", "a|4"))
		wantOutcome(t, out, 4, 0, 0)
		if _, traced := r.turns.updates[2]; traced && d.Kind != testkit.Postgres { // which needs one spelling of a key
			t.Fatal("it looked first")
		}
		wantOutcome(t, r.write(rowsOf("a|4", "b|2", "c|1")), 2, 1, 0)
		wantRows(t, d, "SELECT * FROM t ORDER BY sku", "a|4", "b|2", "c|1")
	})
}

func TestNewRowsAreSkippedInSourceOrder(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (sku "+caseless(d)+" PRIMARY KEY, ean INT UNIQUE, n INT CHECK (n > 0))")
		r := newRun(t, d, job.Target{Table: "t", Mode: job.Upsert})
		r.hints.duplicates.Store(true)
		// z claims an ean before a, and y claims none, since it is refused.
		texts := append([]string{"z|-1|1", "y|-2|0", "a|-1|1", "b|-2|1"}, numbered(0, minLoadRows, "k%[1]d|%[1]d|1")...)
		rows := rowsOf(texts...)
		err := r.db.Transact(t.Context(), func(tx *db.Tx) error {
			in, err := r.input(t.Context(), rows, tx)
			if err != nil {
				return err
			}
			p := newPass(r.tableSet, r.hints, tx, in, false)
			err = p.run(t.Context())
			if wantOutcome(t, p.planner.outcome(rows, nil), minLoadRows+2, 0, 0, 2, 3); r.hints.gap.Load() > 0 {
				t.Error("the batch was halved")
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		wantOutcome(t, r.write(rowsOf("c|-3|1", "d|-4|0", "C|-3|2")), 2, 0, 0, 2)
		wantRows(t, d, "SELECT * FROM t WHERE ean < 0 ORDER BY sku", "b|-2|1", "c|-3|2", "z|-1|1")
	})
}
