package db

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/testkit"
)

func open(t *testing.T, o Options) *DB {
	t.Helper()
	db, err := Open(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func begin(t *testing.T, db *DB, statement string) *Tx {
	t.Helper()
	tx, err := db.Begin(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tx.Rollback() })
	if _, err := tx.ExecContext(t.Context(), statement); err != nil {
		t.Fatal(err)
	}
	return tx
}

func TestDescribe(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE brands (id BIGINT PRIMARY KEY)", "CREATE VIEW seen AS SELECT id FROM brands",
			`CREATE TABLE products (sku VARCHAR(20) NOT NULL PRIMARY KEY, price DECIMAL(8,2) NOT NULL DEFAULT 0 CHECK (price >= 0),
				stock TINYINT UNSIGNED, brand BIGINT, doc JSON, at DATETIME(3), twice INT AS (stock * 2),
				UNIQUE (brand, stock), FOREIGN KEY (brand) REFERENCES brands (id))`)
		db := open(t, Options{URL: d.URL})
		got, err := db.Describe(t.Context(), Name{Table: "products"})
		if err != nil {
			t.Fatal(err)
		}
		var columns []string
		for _, c := range got.Columns {
			columns = append(columns, fmt.Sprint(c.Name, " ", c.Type.Kind, " ", c.Type.Scale, c.Type.Unsigned, c.Nullable, c.Default, c.Generated))
		}
		want := []string{
			"sku text 0 false false false false", "price decimal 2 false false true false", "stock integer 0 true true false false",
			"brand integer 0 false true false false", "doc json 0 false true false false", "at datetime 3 false true false false",
			"twice integer 0 false true false true",
		}
		if !reflect.DeepEqual(columns, want) {
			t.Errorf("columns: %q", columns)
		}
		if !got.Transactional || !got.Checks || got.Triggers || len(got.Unique) != 2 || !got.Unique[0].Primary ||
			!reflect.DeepEqual(got.Unique[1].Columns, []int{3, 2}) || !got.ForeignKeys || got.SelfReferring || got.Blind {
			t.Errorf("got %+v", got)
		}
		if view, err := db.Describe(t.Context(), Name{Table: "seen"}); err != nil || !view.View {
			t.Errorf("a view: %+v, %v", view, err)
		}
		if missing, err := db.Describe(t.Context(), Name{Table: "missing"}); err != nil || missing.Exists {
			t.Errorf("a missing table: %+v, %v", missing, err)
		}
		for table, want := range map[string]bool{"brands": true, "products": false} {
			if got, err := db.Referenced(t.Context(), Name{Table: table}); err != nil || got != want {
				t.Errorf("%s referenced: %v, %v", table, got, err)
			}
		}
	})
}

func TestDescribeReadsMembers(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, `CREATE TABLE t (e ENUM('it''s', 'a,b', 'C:\\x', 'Unsigned', ''))`)
		got, err := open(t, Options{URL: d.URL}).Describe(t.Context(), Name{Table: "t"})
		if err != nil {
			t.Fatal(err)
		}
		if e := got.Columns[0].Type; e.Kind != column.Enum || !reflect.DeepEqual(e.Members, []string{"it's", "a,b", `C:\x`, "Unsigned", ""}) {
			t.Fatalf("got %+v", e)
		}
	})
}

func TestClassify(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (id BIGINT PRIMARY KEY, n INT NOT NULL CHECK (n > 0), up BIGINT, FOREIGN KEY (up) REFERENCES t (id))")
		tx := begin(t, open(t, Options{URL: d.URL}), "INSERT INTO t VALUES (1, 1, NULL)")
		for statement, want := range map[string]Outcome{
			"INSERT INTO t VALUES (1, 1, NULL)": Reject, "INSERT INTO t VALUES (2, 0, NULL)": Reject,
			"INSERT INTO t VALUES (2, 1, 9)": Reject, "INSERT INTO t (id) VALUES (2)": Reject, "INSERT INTO gone VALUES (1)": Stop,
		} {
			_, err := tx.ExecContext(t.Context(), statement)
			if err == nil || Classify(err) != want || IsMissingTable(err) != (want == Stop) {
				t.Errorf("%s: %v has the outcome %v", statement, err, Classify(err))
			}
		}
		if err := tx.Commit(); err != nil || d.Value(t, "SELECT COUNT(*) FROM t") != "1" {
			t.Fatalf("the transaction did not outlive its rejects: %v", err)
		}
	})
}

func TestReadOnlyRefusesWrites(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (id BIGINT PRIMARY KEY)")
		db := open(t, Options{URL: d.URL, ReadOnly: true})
		if _, err := db.Server(t.Context()); err != nil {
			t.Fatal(err)
		}
		if _, err := db.ExecContext(t.Context(), "INSERT INTO t VALUES (1)"); err == nil {
			t.Fatal("a read-only database took a row")
		}
	})
}

func TestServerExplainsItsErrors(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, d testkit.Database) {
		for url, want := range map[string]string{
			strings.Replace(d.URL, "@", ":hunter2@", 1): "check the user and the password", d.URL + "_missing": "CREATE DATABASE",
		} {
			_, err := open(t, Options{URL: url}).Server(t.Context())
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") || Classify(err) != Stop {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	})
}

func TestOnlyAFrozenWriterIsEvicted(t *testing.T) {
	t.Parallel()
	testkit.EachServer(t, func(t *testing.T, d testkit.Database) {
		t.Parallel()
		d.Run(t, "CREATE TABLE t (id BIGINT PRIMARY KEY)")
		db := open(t, Options{URL: d.URL})
		idle := begin(t, db, "INSERT INTO t VALUES (1)")
		frozen := begin(t, db, "INSERT INTO t VALUES (2)")
		frozen.ping.Stop()
		err := db.Transact(t.Context(), func(tx *Tx) error {
			_, err := tx.ExecContext(t.Context(), "INSERT INTO t VALUES (2)")
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		if err := frozen.Commit(); Classify(err) != Redo {
			t.Errorf("the frozen writer's commit: %v", err)
		}
		if err := idle.Commit(); err != nil {
			t.Errorf("the idle writer's commit: %v", err)
		}
	})
}

func TestCancellingFreesLocks(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (id BIGINT PRIMARY KEY)")
		tx := begin(t, open(t, Options{URL: d.URL}), "INSERT INTO t VALUES (1)")
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan error)
		go func() {
			_, err := tx.ExecContext(ctx, "DO SLEEP(100)")
			done <- err
		}()
		testkit.Eventually(t, "the statement runs", func() bool {
			return d.Value(t, "SELECT COUNT(INFO) FROM information_schema.PROCESSLIST WHERE ID = "+tx.numbered.id) == "1"
		})
		cancel()
		if err := <-done; !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		_ = tx.Rollback()
		d.Run(t, "INSERT INTO t VALUES (1)")
	})
}
