// The tests of package db_test are the conformance suite: each runs on every database of testkit.
package db_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/db/dialects"
	"github.com/towline/towline/internal/testkit"
)

func open(t *testing.T, o db.Options) *db.DB {
	t.Helper()
	database, err := dialects.Open(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = database.Close() })
	return database
}

func begin(t *testing.T, database *db.DB, statement string) *db.Tx {
	t.Helper()
	tx, err := database.Begin(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tx.Rollback() })
	if _, err := tx.ExecContext(t.Context(), statement); err != nil {
		t.Fatal(err)
	}
	return tx
}

// connected returns a database that has answered.
func connected(t *testing.T, d testkit.Database) *db.DB {
	t.Helper()
	database := open(t, db.Options{URL: d.URL})
	_, err := database.Server(t.Context())
	must(t, err)
	return database
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantRows(t *testing.T, d testkit.Database, query string, want ...string) {
	t.Helper()
	var got []string
	for _, values := range d.Rows(t, query) {
		got = append(got, strings.Join(values, "|"))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n got %q\nwant %q", query, got, want)
	}
}

func TestErrorsHaveTheirKinds(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, `CREATE TABLE t (id BIGINT PRIMARY KEY, n INT NOT NULL CHECK (n > 0), up BIGINT,
			FOREIGN KEY (up) REFERENCES t (id))`)
		tx := begin(t, connected(t, d), "INSERT INTO t VALUES (1, 1, NULL)")
		for statement, want := range map[string]db.Kind{
			"INSERT INTO t VALUES (1, 1, NULL)":               db.Duplicate,
			"INSERT INTO t VALUES (3, 1, NULL), (2, 0, NULL)": db.Refused,
			"INSERT INTO t VALUES (2, 1, 9)":                  db.Refused,
			"INSERT INTO t (id) VALUES (2)":                   db.Refused,
			"INSERT INTO gone VALUES (1)":                     db.MissingTable,
		} {
			err := tx.Try(t.Context(), func() error {
				_, err := tx.ExecContext(t.Context(), statement)
				return err
			})
			if db.KindOf(err) != want || db.IsReject(err) == (want == db.MissingTable) || db.Message(err) == "" {
				t.Errorf("%s: %v is of the kind %v", statement, err, db.KindOf(err))
			}
		}
		must(t, tx.Commit())
		wantRows(t, d, "SELECT id FROM t", "1")
	})
}

func TestUndoReturnsToTheLastSave(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (id INT PRIMARY KEY)")
		ctx, tx := t.Context(), begin(t, connected(t, d), "INSERT INTO t VALUES (1)")
		for _, ids := range [][]int{{2}, {3, 1}, {1}, {4}} {
			err := tx.Save(ctx)
			for i := 0; i < len(ids) && err == nil; i++ {
				_, err = tx.ExecContext(ctx, "INSERT INTO t VALUES (?)", ids[i])
			}
			if err := tx.Undo(ctx, err); db.IsDuplicate(err) != slices.Contains(ids, 1) {
				t.Fatalf("%v: %v", ids, err)
			}
		}
		must(t, tx.Commit())
		wantRows(t, d, "SELECT id FROM t ORDER BY id", "1", "2", "4")
	})
}

func TestReadOnlyRefusesWrites(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (id BIGINT PRIMARY KEY)")
		database := open(t, db.Options{URL: d.URL, ReadOnly: true})
		if _, err := database.Server(t.Context()); err != nil {
			t.Fatal(err)
		}
		if _, err := database.ExecContext(t.Context(), "INSERT INTO t VALUES (1)"); err == nil {
			t.Fatal("a read-only database took a row")
		}
	})
}

func TestOnlyAFrozenWriterIsEvicted(t *testing.T) {
	t.Parallel()
	testkit.EachServer(t, func(t *testing.T, d testkit.Database) {
		t.Parallel()
		d.Run(t, "CREATE TABLE t (id BIGINT PRIMARY KEY)")
		database := open(t, db.Options{URL: d.URL})
		idle := begin(t, database, "INSERT INTO t VALUES (1)")
		frozen := begin(t, database, "INSERT INTO t VALUES (2)")
		frozen.StopPings()
		err := database.Transact(t.Context(), func(tx *db.Tx) error {
			_, err := tx.ExecContext(t.Context(), "INSERT INTO t VALUES (2)")
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		if err := frozen.Commit(); db.Classify(err) != db.Redo {
			t.Errorf("the frozen writer's commit: %v", err)
		}
		if err := idle.Commit(); err != nil {
			t.Errorf("the idle writer's commit: %v", err)
		}
	})
}
