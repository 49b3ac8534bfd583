package db_test

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/testkit"
)

func TestDescribe(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE brands (id BIGINT PRIMARY KEY)", "CREATE VIEW seen AS SELECT id FROM brands",
			`CREATE TABLE products (sku VARCHAR(20) NOT NULL
				PRIMARY KEY, price DECIMAL(8,2) NOT NULL DEFAULT 0 CHECK (price >= 0),
				stock TINYINT UNSIGNED, brand BIGINT, doc JSON, at DATETIME(3), twice INT AS (stock * 2),
				UNIQUE (brand, stock), FOREIGN KEY (brand) REFERENCES brands (id))`)
		database := open(t, db.Options{URL: d.URL})
		got, err := database.Describe(t.Context(), db.Name{Table: "products"})
		if err != nil {
			t.Fatal(err)
		}
		var columns []string
		for _, c := range got.Columns {
			columns = append(columns, fmt.Sprint(c.Name, " ", c.Type.Kind, " ", c.Type.Scale, c.Type.Unsigned,
				c.Nullable, c.Default, c.Generated))
		}
		want := []string{
			"sku text 0 false false false false", "price decimal 2 false false true false", "stock integer 0 true " +
				"true false false",
			"brand integer 0 false true false false", "doc json 0 false true false false", "at datetime 3 false true " +
				"false false",
			"twice integer 0 false true false true",
		}
		if d.Kind == testkit.Postgres { // it has no unsigned types
			want[2] = "stock integer 0 false true false false"
		}
		if !reflect.DeepEqual(columns, want) {
			t.Errorf("columns: %q", columns)
		}
		if got.NoRollback != "" || !got.Checks || got.Triggers || len(got.Unique) != 2 || !got.Unique[0].Primary ||
			!reflect.DeepEqual(got.Unique[1].Columns, []int{3, 2}) || got.References == nil || got.SelfReferring ||
			got.Blind {
			t.Errorf("got %+v", got)
		}
		if view, err := database.Describe(t.Context(), db.Name{Table: "seen"}); err != nil || !view.View {
			t.Errorf("a view: %+v, %v", view, err)
		}
		if missing, err := database.Describe(t.Context(), db.Name{Table: "missing"}); err != nil || missing.Exists {
			t.Errorf("a missing table: %+v, %v", missing, err)
		}
		for table, want := range map[string]bool{"brands": true, "products": false} {
			if got, err := database.Referrers(t.Context(), database, db.Name{Table: table}); err != nil ||
				(got != nil) != want {
				t.Errorf("%s referenced: %v, %v", table, got, err)
			}
		}
	})
}

func TestADefinitionChangesWithItsTableAlone(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE other (id INT PRIMARY KEY)")
		database := open(t, db.Options{URL: d.URL})
		read := func() []db.Definition {
			definitions, err := database.Definitions(t.Context(), []db.Name{{Table: "other"}, {Table: "t"}})
			if err != nil {
				t.Fatal(err)
			}
			return definitions
		}
		changes := []string{"CREATE TABLE t (id INT PRIMARY KEY, v DECIMAL(6,2))", "ALTER TABLE t ADD note TEXT",
			"CREATE UNIQUE INDEX v ON t (v)"}
		switch d.Kind {
		case testkit.SQLite:
			changes = append(changes, "CREATE TRIGGER noted AFTER INSERT ON t BEGIN SELECT 1; END")
		case testkit.Postgres:
			changes = append(changes, "CREATE TRIGGER noted BEFORE INSERT ON t FOR EACH ROW SET NEW.note = 'x'",
				"ALTER TABLE t ALTER v TYPE numeric(6,1)", "ALTER TABLE t ADD CHECK (v > 0)",
				"ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES other (id)")
		default:
			changes = append(changes, "CREATE TRIGGER noted BEFORE INSERT ON t FOR EACH ROW SET NEW.note = 'x'",
				"ALTER TABLE t MODIFY v DECIMAL(6,1)",
				"ALTER TABLE t MODIFY note TEXT CHARACTER SET latin1", "ALTER TABLE t ADD CHECK (v > 0)", "ALTER "+
					"TABLE t ADD FOREIGN KEY (id) REFERENCES other (id)")
		}
		before := read()
		if before[0] == 0 || before[1] != 0 {
			t.Fatalf("got %v for a table and a missing one", before)
		}
		for _, change := range changes {
			d.Run(t, change)
			after := read()
			if after[0] != before[0] || after[1] == before[1] {
				t.Fatalf("%s: from %v to %v", change, before, after)
			}
			before = after
		}
		d.Run(t, "INSERT INTO other VALUES (1)")
		if after := read(); after[0] != before[0] {
			t.Fatal("a row changed its table's definition")
		}
	})
}

func TestTablesAndViewsAreFoundByName(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE a_1 (id INT)", "CREATE TABLE ab1 (id INT)", "CREATE VIEW seen AS SELECT id FROM ab1")
		database := connected(t, d)
		if got, err := database.TablesAround(t.Context(), database, db.Name{}, "a_", ""); fmt.Sprint(got) != "[a_1]" {
			t.Errorf("got %q, %v", got, err)
		}
		if text, err := database.ViewText(t.Context(), db.Name{Table: "seen"}); !strings.Contains(text, "ab1") {
			t.Errorf("got %q, %v", text, err)
		}
		if _, err := database.ViewText(t.Context(), db.Name{Table: "ab1"}); !errors.Is(err, sql.ErrNoRows) {
			t.Errorf("a table's text: %v", err)
		}
	})
}

func TestASwapKeepsTheTablesViewsAndIndexes(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (id INT PRIMARY KEY, n INT)", "CREATE UNIQUE INDEX one ON t (n)",
			"CREATE VIEW seen AS SELECT * FROM t", "INSERT INTO t VALUES (1, 1), (2, 2)")
		ctx, database := t.Context(), connected(t, d)
		swap := db.Swap{Table: db.Name{Table: "t"}, Staged: db.Name{Table: "staged"},
			Retired: db.Name{Table: "retired"}}
		like, err := database.DesignLike(ctx, swap.Staged, swap.Table)
		must(t, err)
		must(t, database.Alter(ctx, like...))
		d.Run(t, "INSERT INTO staged VALUES (3, 3)")
		var oldRows int64
		lost := errors.New("the writer died")
		for _, failure := range []error{lost, nil} {
			err = database.Swap(ctx, swap, func(last func(*db.Tx) (int64, error)) error {
				return database.Transact(ctx, func(tx *db.Tx) (err error) {
					oldRows, err = last(tx)
					return cmp.Or(err, failure)
				})
			})
			if !errors.Is(err, failure) || oldRows != 2 {
				t.Fatalf("got %v after %d rows", err, oldRows)
			}
		}
		wantRows(t, d, "SELECT * FROM seen", "3|3")
		if got, err := database.Describe(ctx, swap.Table); len(got.Unique) != 2 {
			t.Errorf("got %+v, %v", got.Unique, err)
		}
	})
}

func TestTheLedgersStatements(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		ctx, database := t.Context(), connected(t, d)
		own := database.DesignOwn("own (name CHAR(16) NOT NULL PRIMARY KEY, n BIGINT NOT NULL, data MEDIUMBLOB)")
		must(t, database.Alter(ctx, own, own))
		upsert := "INSERT INTO own (name, n, data) VALUES (?, ?, ?)" +
			fmt.Sprintf(database.OnDuplicate, "name", "n = own.n + "+fmt.Sprintf(database.Inserted, "n"))
		for i, name := range []string{"a?", "A?", "a?"} {
			_, err := database.ExecContext(ctx, upsert, name, i+1, []byte{0, 0xFF})
			must(t, err)
		}
		var name string
		var n, now int64
		var data []byte
		query := "SELECT name, n, data, " + database.Now + " FROM own WHERE name = 'a?' AND n > ?" + database.ForUpdate
		must(t, database.QueryRowContext(ctx, query, 0).Scan(&name, &n, &data, &now))
		if name != "a?" || n != 4 || string(data) != "\x00\xFF" || time.Since(time.UnixMilli(now)).Abs() > time.Hour {
			t.Errorf("got %q, %d, %q at %d", name, n, data, now)
		}
	})
}
