package query

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/testkit"
)

func shops(t *testing.T, db testkit.Database) {
	orders(t, db, 40)
	db.Run(t, "CREATE TABLE shops (n INTEGER PRIMARY KEY, shop INT)",
		"INSERT INTO shops VALUES (1, 5), (2, 99), (3, NULL), (4, 2), (5, 5), (6, 0), (7, 98)")
}

const shopList = "SELECT shop FROM shops WHERE n > ? ORDER BY n"

func TestGroupsResumeAnywhere(t *testing.T) {
	eachFlavor(t, func(t *testing.T, db testkit.Database) {
		shops(t, db)
		want := db.Rows(t, "SELECT id, note FROM orders JOIN shops USING (shop) ORDER BY n, id")
		for _, spec := range []job.Query{
			{Each: "SELECT id, note FROM orders WHERE id > ? AND shop = ?"},
			{Each: "SELECT id, note FROM orders WHERE shop = ? ORDER BY id + 0"},
			{Each: "SELECT DISTINCT id, note FROM orders WHERE shop = ?", By: []string{"id"}},
		} {
			spec.From, spec.SQL, spec.Args = db.URL, shopList, []string{"0"}
			got, notes := inSteps(t, spec, 2)
			sameRows(t, got, want)
			if len(notes) != 2 || notes[0] != "3 of 7 groups gave no rows" {
				t.Fatalf("notes: %q", notes)
			}
			wantError(t, errors.New(notes[1]), "the group shop=NULL gave no rows")
		}
	})
}

func TestAResumedJobKeepsItsListAndChecksItsGroup(t *testing.T) {
	eachFlavor(t, func(t *testing.T, db testkit.Database) {
		shops(t, db)
		keyed := job.Query{From: db.URL, SQL: shopList, Args: []string{"0"},
			Each: "SELECT id FROM orders WHERE shop = ?"}
		keyless := keyed
		keyless.Each += " ORDER BY id + 0"
		byKey, byHash := open(t, keyed, job.Watermark{}).upTo(8), open(t, keyless, job.Watermark{}).upTo(8)
		keyMark, hashMark := byKey.mark, byHash.mark
		want := byKey.rest()[8:]

		db.Run(t, "DELETE FROM shops")
		sameRows(t, open(t, keyless, hashMark).rest(), want)
		db.Run(t, "DELETE FROM orders WHERE id = 2") // the first row of the half-committed group
		sameRows(t, open(t, keyed, keyMark).rest(), want)
		_, err := tryOpen(t, keyless, hashMark)
		if wantError(t, err, "group shop=2"); !errors.Is(err, source.ErrChanged) {
			t.Errorf("%v is not ErrChanged", err)
		}
		keyMark.Kept = nil
		_, err = tryOpen(t, keyed, keyMark)
		wantError(t, err, "list of groups is not in the ledger")
	})
}

func TestPerGroupCutsWholeGroups(t *testing.T) {
	eachFlavor(t, func(t *testing.T, db testkit.Database) {
		orders(t, db, firstPageRows+500)
		spec := job.Query{
			From: db.URL, PerGroup: true,
			SQL: "SELECT 3 UNION ALL SELECT 0 UNION ALL SELECT 9999 UNION ALL SELECT 1 UNION ALL SELECT " +
				"0", Each: "SELECT * FROM orders WHERE id <= ?",
		}
		r := open(t, spec, job.Watermark{})
		if sample, err := r.Sample(t.Context()); err != nil || sample.Records > 3 {
			t.Errorf("the sample has %d records of a group of 3: %v", sample.Records, err)
		}
		sizes := []int{r.next(source.Limit{Records: 1, Bytes: 1}).Records}
		for r = open(t, spec, r.mark); !r.mark.Done; {
			sizes = append(sizes, r.next(roomy).Records)
		}
		if want := []int{3, firstPageRows + 500, 1, 0}; !slices.Equal(sizes, want) {
			t.Errorf("cuts of %v, want %v", sizes, want)
		}
	})
}

func TestAGroupPastItsLimitIsRefused(t *testing.T) {
	db := testkit.NewDatabase(t, testkit.SQLite)
	orders(t, db, 65)
	r := open(t, job.Query{From: db.URL, PerGroup: true, SQL: "SELECT 7 AS day",
		Each: "SELECT ? AS d, zeroblob(1 << 20) AS b FROM orders"}, job.Watermark{})
	_, err := r.Cut(t.Context(), roomy)
	wantError(t, err, "group day=7: it is larger than the 64 MiB")
}

func TestAListPastItsLimitIsRefused(t *testing.T) {
	db := testkit.NewDatabase(t, testkit.SQLite)
	orders(t, db, 33)
	_, err := tryOpen(t, job.Query{From: db.URL, SQL: "SELECT zeroblob(1 << 20) FROM orders", Each: "SELECT ?"},
		job.Watermark{})
	wantError(t, err, "the list of groups is larger than the limit of 32 MiB")
}

func TestGroupsAreParametersExactly(t *testing.T) {
	eachFlavor(t, func(t *testing.T, db testkit.Database) {
		db.Run(t, "CREATE TABLE t (id INT, f FLOAT, d DECIMAL(40,20), b VARBINARY(4), u BIGINT UNSIGNED, "+
			"m DATETIME(6), s VARCHAR(9), h TIME, i BIT(9))",
			`INSERT INTO t VALUES (1, 0.1, 1.00000000000000000001, x'ff00', 18446744073709551615,
				'2026-01-02 03:04:05.000001', 'it''s ?', '99:00:00', 49),
				(2, 0.2, 1.00000000000000000002, x'fe00', 18446744073709551614, '2026-01-02 03:04:05.000002', '😀',
					'00:00:00', 1)`)
		for _, name := range []string{"f", "d", "b", "u", "m", "s", "h", "i"} {
			spec := job.Query{From: db.URL, SQL: "SELECT " + name + " FROM t ORDER BY id",
				Each: "SELECT id FROM t WHERE " + name + " = ?"}
			t.Run(name, func(t *testing.T) {
				sameRows(t, open(t, spec, job.Watermark{}).rest(), [][]string{{"1"}, {"2"}})
			})
		}
	}, mysqls...)
}

// Every group's query waits for a lock that the test holds until all of them are waiting.
func TestGroupsAreFetchedAtOnceAndSampleDoesNotWait(t *testing.T) {
	eachFlavor(t, func(t *testing.T, db testkit.Database) {
		db.Run(t, "CREATE TABLE g (n INT PRIMARY KEY)", "INSERT INTO g SELECT n FROM "+numbers(40))
		db.SetMaxOpenConns(1)
		db.Run(t, "DO GET_LOCK(DATABASE(), 0)")
		r := open(t, job.Query{
			From: db.URL, SQL: "SELECT n FROM g ORDER BY n DESC",
			Each: "SELECT n FROM g WHERE n = ? AND GET_LOCK(DATABASE(), 100 + n) + RELEASE_LOCK(DATABASE())",
		}, job.Watermark{})
		if sample, err := r.Sample(t.Context()); err != nil || sample.Records > 0 || sample.Watermark.Done {
			t.Errorf("the sample is %+v: %v", sample, err)
		}
		testkit.Eventually(t, "all fetchers to be in a query", func() bool {
			return db.Value(t, "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE DB = DATABASE() AND STATE "+
				"= 'User lock'") == fmt.Sprint(maxFetchers)
		})
		db.Run(t, "DO RELEASE_LOCK(DATABASE())")
		sameRows(t, r.rest(), db.Rows(t, "SELECT n FROM g ORDER BY n DESC"))
	}, mysqls...)
}

func TestGroupsMakeDoWithFewConnections(t *testing.T) {
	db := testkit.NewDatabase(t, testkit.MariaDB)
	orders(t, db, aheadParts+50)
	account := "'" + db.Name + "'@'127.0.0.1'"
	db.Run(t, "CREATE USER "+account+" WITH MAX_USER_CONNECTIONS 8", "GRANT SELECT ON "+db.Name+".* TO "+account)
	t.Cleanup(func() { db.Run(t, "DROP USER "+account) })
	r := open(t, job.Query{
		From: strings.Replace(db.URL, "root", db.Name,
			1), SQL: "SELECT id FROM orders ORDER BY id", Each: "SELECT * FROM orders WHERE id = ?",
	}, job.Watermark{})
	sameRows(t, r.rest(), db.Rows(t, "SELECT * FROM orders ORDER BY id"))
}

// BenchmarkGroups reads a thousand groups over a link on which the serial loop takes 20 s.
func BenchmarkGroups(b *testing.B) {
	db := testkit.NewDatabase(b, testkit.MySQL)
	orders(b, db, 1000)
	proxy := testkit.NewProxy(b, db.URL)
	proxy.Delay(20 * time.Millisecond)
	for b.Loop() {
		open(b, job.Query{From: proxy.URL, SQL: "SELECT id FROM orders", Each: "SELECT * FROM orders WHERE id = ?"},
			job.Watermark{}).rest()
	}
}
