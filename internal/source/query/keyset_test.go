package query

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/testkit"
)

// Each row is made the edge of a page, and each value stands in two rows.
func TestEveryRowOnceByAnyKey(t *testing.T) {
	onServers := map[string]string{
		"BIGINT UNSIGNED": "0, 9223372036854775807, 9223372036854775808, 18446744073709551614, " +
			"18446744073709551615",
		"DECIMAL(65,30)": "-1, 1.000000000000000000000000000001, " +
			"1.000000000000000000000000000002, 99999999999999999999999999999999999",
		"FLOAT":                                 "-0.1, 0.1, 0.3, 1.0000001, 16777216, 3.402823466e38",
		"DOUBLE":                                "0.1, 0.30000000000000004, 0.3, 1e300, 9007199254740992",
		"ENUM('z','2','a','1','m')":             "'m', 'a', 'z', '1', '2', NULL",
		"VARCHAR(9) COLLATE utf8mb4_general_ci": "'a', 'A', 'á', 'a ', 'B', '', '_', NULL",
		"VARCHAR(9) CHARACTER SET latin1":       "'z', 'ä', 'Å', '€'",
		"VARBINARY(9)":                          "x'', x'00', x'0000', x'20', x'27', x'5c', x'80', x'ff', x'fffe'",
		"DATE":                                  "'0000-00-00', '2026-00-00', '2026-01-02', NULL",
		"DATETIME(6)": "'0000-00-00', '2026-01-02 03:04:05.000001', " +
			"'2026-01-02 03:04:05.000002'",
		"DATETIME":          "'2026-02-28', '2026-02-31 01:00:00', '2026-03-01', '2026-03-04'",
		"TIMESTAMP(3) NULL": "'0000-00-00', '2026-10-25 00:30:00.001', '2026-10-25 01:30:00'",
		"TIME(1)":           "'-838:00:00', '-00:00:00.1', '00:00:00', '99:00:00', '100:00:00'",
		"YEAR":              "0, 1901, 2000, 2155",
	}
	onSQLite := map[string]string{
		"": "NULL, -9e999, 1, 1.5, 9007199254740993, 9007199254740992.0, 9e999, '1', 'a', x'', " +
			"x'00'",
		"TEXT COLLATE NOCASE": "'a', 'A', 'B', '10', '9'",
		"DATETIME":            "'2026-01-02T03:04:05Z', '2026-01-02 03:04:05', '2026-01-02', 5",
		"DECIMAL_TEXT(30,2)":  "'1.50', '1.5', '10.00', '9.00'",
		"DECIMAL(8,2)":        "1.5, 10, 9.99",
	}
	onPostgres := map[string]string{
		"bigint":            "-9223372036854775808, 0, 9223372036854775807, NULL",
		"numeric":           "'NaN', '-Infinity', 1.0, 1.00, 1.000000000000000000000000000001, 1e50",
		"real":              "-0.1, 0.1, 1.0000001, 'Infinity', 'NaN'",
		"float8":            "0.1, 0.30000000000000004, 0.3, 1e300",
		"boolean":           "true, false, NULL",
		"text":              "'a', 'A', 'á', 'a ', 'B', '', '_', NULL",
		"citext":            "'a', 'A', 'B'",
		"char(3)":           "'a', 'a ', 'b'",
		"bytea":             `'', '\x00', '\x0000', '\x5c', '\xff'`,
		"uuid":              "'ffffffff-0000-0000-0000-000000000000', '00000000-0000-0000-0000-00000000000a'",
		"inet":              "'10.0.0.2', '10.0.0.10', '::1'",
		"ENUM('z','2','a')": "'a', 'z', '2', NULL",
		"date":              "'infinity', '-infinity', '2026-01-02', '0044-03-15 BC'",
		"timestamptz":       "'infinity', '2026-10-25 00:30:00.001', '2026-10-25 01:30:00', '1800-01-01'",
		"interval":          "'1 day', '24 hours', '-1 second'",
	}
	eachFlavor(t, func(t *testing.T, db testkit.Database) {
		keys := onSQLite
		if db.Kind == testkit.Postgres {
			keys = onPostgres
			db.Run(t, "ALTER DATABASE "+db.Name+" SET timezone = 'Europe/Berlin'",
				"ALTER DATABASE "+db.Name+" SET extra_float_digits = 0", "ALTER DATABASE "+db.Name+
					" SET DateStyle = German")
		} else if db.Kind != testkit.SQLite {
			keys = onServers
			db.SetMaxOpenConns(1)
			db.Run(t, "SET sql_mode = 'STRICT_ALL_TABLES,ALLOW_INVALID_DATES'")
		}
		for declared, values := range keys {
			t.Run(declared, func(t *testing.T) {
				var rows []string
				for i, value := range slices.Repeat(strings.Split(values, ", "), 2) {
					rows = append(rows, fmt.Sprintf("(%d, %s)", i, value))
				}
				db.Run(t, "DROP TABLE IF EXISTS t", "CREATE TABLE t (id INTEGER PRIMARY KEY, k "+declared+")",
					"CREATE INDEX by_k ON t (k, id)", "INSERT INTO t VALUES "+strings.Join(rows, ", "))
				got, _ := inSteps(t, job.Query{From: db.URL, SQL: "SELECT * FROM t", By: []string{"K"}}, 1)
				sameRows(t, firstColumn(got), db.Rows(t, "SELECT id FROM t ORDER BY k IS NOT NULL, k, id"))
			})
		}
	})
}

func orders(t testing.TB, db testkit.Database, count int) {
	db.Run(t, "CREATE TABLE orders (id INTEGER PRIMARY KEY, shop INT NOT NULL, note VARCHAR(20))",
		"CREATE INDEX by_shop ON orders (shop)",
		"INSERT INTO orders SELECT n, n % 7, CONCAT('note ', n % 100) FROM "+numbers(count))
}

func TestPagesWorkAroundAnyQuery(t *testing.T) {
	eachFlavor(t, func(t *testing.T, db testkit.Database) {
		orders(t, db, 60)
		for text, by := range map[string]string{
			"SELECT id FROM orders WHERE shop = 1 OR shop = 2; -- two shops":                         "id",
			"SELECT a.id AS a, b.id AS b FROM orders a JOIN orders b ON b.id = a.shop":               "b,a",
			"SELECT shop, COUNT(*) AS n FROM orders GROUP BY shop":                                   "shop",
			"WITH o AS (SELECT id FROM orders) SELECT id FROM o UNION SELECT 100":                    "id",
			"SELECT id, ROW_NUMBER() OVER (ORDER BY id DESC) AS n FROM orders":                       "id",
			"SELECT id FROM orders ORDER BY id LIMIT 20 OFFSET 3":                                    "id",
			"SELECT NULLIF(shop, 3) AS s, NULLIF(note, 'note 3') AS n FROM orders WHERE note <> '?'": "s,n",
		} {
			got, _ := inSteps(t, job.Query{From: db.URL, SQL: text, By: strings.Split(by, ",")}, 6)
			text, _, _ = strings.Cut(text, ";")
			if db.Kind == testkit.Postgres {
				by = strings.ReplaceAll(by+",", ",", " NULLS FIRST,") + "1"
			}
			sameRows(t, got, db.Rows(t, "SELECT * FROM ("+text+") x ORDER BY "+by))
		}
	})
}

func TestAKeyThatWouldLoseRowsIsRefused(t *testing.T) {
	eachFlavor(t, func(t *testing.T, db testkit.Database) {
		orders(t, db, 20)
		db.Run(t, "CREATE TABLE u (k INT UNIQUE)", "INSERT INTO u VALUES (1), (NULL), (NULL)")
		cases := [][3]string{
			{"SELECT shop, note FROM orders", "shop", "more than one row has shop="},
			{"SELECT a.id FROM orders a, orders b", "id", "more than one row has id="},
			{"SELECT shop AS id FROM orders", "id", "more than one row has id="},
			{"SELECT * FROM u", "k", "more than one row has k=NULL"},
			{"SELECT * FROM orders", "nr", "it has id, shop, note"},
			{"SELECT * FROM orders ORDER BY id DESC", "id", "another ORDER BY"},
			{"SELECT * FROM orders LIMIT 5", "id", "put ORDER BY id before it"},
		}
		if db.Kind == testkit.Postgres {
			db.Run(t, "CREATE TABLE heir () INHERITS (orders)", "INSERT INTO heir VALUES (1, 1)")
			cases = append(cases, [][3]string{
				{"SELECT * FROM orders", "id", "more than one row has id=1"},
				{"SELECT id, to_jsonb(id) AS j FROM orders", "j", "does not sort this type"},
				{"SELECT * FROM orders WHERE id > $1", "id", "a plain ?"},
				{"SELECT id, id::money AS m FROM orders", "id", "cast it"},
			}...)
		} else if db.Kind != testkit.SQLite {
			db.Run(t, "CREATE TABLE w (k VARCHAR(5), s SET('a','b'), e ENUM('z','a'), l TEXT, "+
				"j VARCHAR(5) CHARACTER SET cp932)",
				"INSERT INTO w VALUES ('a', 'a', 'a', REPEAT('x', 20000), x'8790'), ('A', 'b', 'z', 'y', x'81e0')")
			cases = append(cases, [][3]string{
				{"SELECT * FROM w", "k", "more than one row has k="},
				{"SELECT * FROM w", "j", "does not sort this type"},
				{"SELECT * FROM w", "s", "does not sort this type"},
				{"SELECT * FROM (SELECT e FROM w) x", "e", "does not sort this type"},
				{"SELECT * FROM w", "l", "longer than 3072 bytes"},
				{"SELECT @n := 1 AS n, id FROM orders", "id", "with a variable"},
			}...)
		} else {
			cases = append(cases, [3]string{"SELECT * FROM orders WHERE id > ?1 OR shop > ?1", "id", "a plain ?"})
		}
		for _, c := range cases {
			_, err := tryOpen(t, job.Query{From: db.URL, SQL: c[0], By: []string{c[1]}}, job.Watermark{})
			wantError(t, err, c[2])
			if _, usage := errors.AsType[*job.UsageError](err); !usage {
				t.Errorf("%s: %v is no usage error", c[0], err)
			}
		}
	})
}

func TestTheKeyOfAPlainSelectIsFound(t *testing.T) {
	eachFlavor(t, func(t *testing.T, db testkit.Database) {
		orders(t, db, 20)
		db.Run(t, "CREATE TABLE pairs (a INT NOT NULL, b VARCHAR(5) NOT NULL, UNIQUE (b, a))",
			"INSERT INTO pairs VALUES (1, 'x')")
		cases := map[string]string{
			"select * from orders": "in pages by id",
			"SELECT o.id nr, note FROM `orders` AS o WHERE shop > 1": "in pages by nr",
			"SELECT * FROM orders ORDER BY id ASC":                   "in pages by id",
			"SELECT * FROM pairs":                                    "in pages by b, a",
			"SELECT a FROM pairs":                                    "no key",
			"SELECT id % 2 AS id FROM orders":                        "no key",
			"SELECT id FROM orders ORDER BY note DESC, id":           "no key",
			"SELECT id FROM orders ORDER BY id DESC LIMIT 3":         "no key",
			"SELECT id FROM orders LIMIT 3":                          "no key",
			"SELECT id FROM orders, pairs":                           "no key",
			"SELECT id FROM orders UNION ALL SELECT id FROM orders":  "no key",
		}
		if db.Kind == testkit.Postgres {
			cases["SELECT ID, $$?$$ AS s, '{}'::jsonb ?? 'a' AS has FROM ORDERS ORDER BY Id"] = "in pages by id"
			cases["SELECT id, Generate_Series(1, 2) AS n FROM orders"] = "no key"
			cases["SELECT id FROM orders WHERE id > 0 OFFSET 3"] = "no key"
		} else {
			cases["SELECT NOT id FROM orders"] = "no key"
		}
		for text, want := range cases {
			if db.Kind == testkit.Postgres {
				text = strings.ReplaceAll(text, "`", `"`)
			}
			r := open(t, job.Query{From: db.URL, SQL: text}, job.Watermark{})
			if summary := r.Layout().Summary; !strings.HasSuffix(summary, want) {
				t.Errorf("%s is %q, want %q", text, summary, want)
			}
			got, own := r.rest(), db.Rows(t, strings.Replace(text, "'{}'::jsonb ?? 'a'", "'false'", 1))
			if !strings.Contains(text, "ORDER") {
				slices.SortFunc(got, slices.Compare)
				slices.SortFunc(own, slices.Compare)
			}
			sameRows(t, got, own)
		}
	})
}

func TestSQLiteKeysThatAreNotUnique(t *testing.T) {
	db := testkit.NewDatabase(t, testkit.SQLite)
	db.Run(t, "CREATE TABLE nulls (k TEXT PRIMARY KEY)", "INSERT INTO nulls VALUES (NULL), (NULL), ('a')",
		"CREATE TABLE cases (k TEXT NOT NULL COLLATE NOCASE, "+
			"UNIQUE (k COLLATE BINARY))", "INSERT INTO cases VALUES ('a'), ('A')")
	for _, table := range []string{"nulls", "cases"} {
		_, err := tryOpen(t, job.Query{From: db.URL, SQL: "SELECT * FROM " + table, By: []string{"k"}}, job.Watermark{})
		wantError(t, err, "more than one row")
	}
}

func TestAJobThatAppendsToItsSourceEnds(t *testing.T) {
	eachFlavor(t, func(t *testing.T, db testkit.Database) {
		orders(t, db, firstPageRows+100)
		want := db.Rows(t, "SELECT * FROM orders ORDER BY id")
		spec := job.Query{From: db.URL, SQL: "SELECT * FROM orders", By: []string{"id"}}
		first := open(t, spec, job.Watermark{}).upTo(1)
		db.Run(t, "INSERT INTO orders SELECT id + 100000, shop, note FROM orders WHERE id < 4")
		stopped := first.mark
		sameRows(t, first.rest(), want)
		sameRows(t, open(t, spec, stopped).rest(), want[1:])

		later := open(t, spec, first.mark)
		if sample, err := later.Sample(t.Context()); err != nil || sample.Records != 3 {
			t.Errorf("the sample has %d of 3 new records: %v", sample.Records, err)
		}
		sameRows(t, later.rest(), db.Rows(t, "SELECT * FROM orders WHERE id > 100000 ORDER BY id"))
		idle := open(t, spec, later.mark)
		sameRows(t, idle.rest(), nil)
		sameRows(t, open(t, spec, idle.mark).rest(), nil)
	})
}

func TestWhatCannotGoOnSaysSo(t *testing.T) {
	db := testkit.NewDatabase(t, testkit.SQLite)
	orders(t, db, 20)
	plain := job.Query{From: db.URL, SQL: "SELECT * FROM orders"}
	byShop, keyless := plain, plain
	byShop.By, keyless.SQL = []string{"shop"}, "SELECT note FROM orders"
	groups := job.Query{From: db.URL, SQL: "SELECT 1", Each: "SELECT * FROM orders WHERE shop = ?", By: []string{"id"}}
	for _, c := range []struct {
		first, then job.Query
		rows        int
		want        string
	}{
		{plain, plain, 99, "read to its end"},
		{groups, groups, 99, "read to its end"},
		{keyless, keyless, 5, "without a key"},
		{plain, byShop, 5, "another key"},
	} {
		_, err := tryOpen(t, c.then, open(t, c.first, job.Watermark{}).upTo(c.rows).mark)
		if wantError(t, err, c.want); !errors.Is(err, source.ErrChanged) {
			t.Errorf("%v is not ErrChanged", err)
		}
	}
}

// A page in the middle of a table reads about as many rows as it gives.
func TestPagesUseTheIndex(t *testing.T) {
	eachFlavor(t, func(t *testing.T, db testkit.Database) {
		db.Run(t, "CREATE TABLE t (e ENUM('z','a','m') NOT NULL, s VARCHAR(9) NOT NULL, n INT NOT NULL, v INT, "+
			"PRIMARY KEY (e, s, n))",
			"INSERT INTO t SELECT 1 + n % 3, n % 2, n, n FROM "+numbers(9000), "ANALYZE TABLE t")
		r := open(t, job.Query{From: db.URL, SQL: "SELECT * FROM t"}, job.Watermark{}).upTo(5000)
		inner := r.Reader.(*reader)
		q, err := inner.plan.page(nil, inner.at.After, inner.at.Until, 100)
		if err != nil {
			t.Fatal(err)
		}
		var args []any
		for _, arg := range q.args {
			args = append(args, arg)
		}
		db.SetMaxOpenConns(1)
		reads := func() (sum int) {
			for _, row := range db.Rows(t, "SHOW SESSION STATUS LIKE 'Handler_read%next'") {
				var n int
				if _, err := fmt.Sscan(row[1], &n); err != nil {
					t.Fatal(err)
				}
				sum += n
			}
			return sum
		}
		before := reads()
		if _, err := db.Exec(q.text, args...); err != nil {
			t.Fatal(err)
		}
		if read := reads() - before; read < 99 || read > 1000 {
			t.Errorf("a page of 100 read %d rows", read)
		}
	}, mysqls...)
}
