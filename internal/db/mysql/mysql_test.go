package mysql

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/testkit"
)

func open(t *testing.T, o db.Options) *db.DB {
	t.Helper()
	database, err := Open(strings.TrimPrefix(o.URL, "mysql://"), o)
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

func TestDescribeReadsMembers(t *testing.T) {
	testkit.EachMySQL(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, `CREATE TABLE t (e ENUM('it''s', 'a,b', 'C:\\x', 'Unsigned', ''))`)
		got, err := open(t, db.Options{URL: d.URL}).Describe(t.Context(), db.Name{Table: "t"})
		if err != nil {
			t.Fatal(err)
		}
		if e := got.Columns[0].Type; e.Kind != column.Enum ||
			!reflect.DeepEqual(e.Members, []string{"it's", "a,b", `C:\x`, "Unsigned", ""}) {
			t.Fatalf("got %+v", e)
		}
	})
}

func TestServerExplainsItsErrors(t *testing.T) {
	testkit.EachMySQL(t, func(t *testing.T, d testkit.Database) {
		for url, want := range map[string]string{
			strings.Replace(d.URL, "@", ":hunter2@",
				1): "check the user and the password", d.URL + "_missing": "CREATE DATABASE",
		} {
			_, err := open(t, db.Options{URL: url}).Server(t.Context())
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") ||
				db.Classify(err) != db.Stop {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	})
}

func TestCancellingFreesLocks(t *testing.T) {
	testkit.EachMySQL(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (id BIGINT PRIMARY KEY)")
		tx := begin(t, open(t, db.Options{URL: d.URL}), "INSERT INTO t VALUES (1)")
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan error)
		go func() {
			_, err := tx.ExecContext(ctx, "DO SLEEP(100)")
			done <- err
		}()
		testkit.Eventually(t, "the statement runs", func() bool {
			return d.Value(t, "SELECT COUNT(INFO) FROM information_schema.PROCESSLIST WHERE ID = "+
				tx.Conn().(*writingConn).id) == "1"
		})
		cancel()
		if err := <-done; !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		_ = tx.Rollback()
		d.Run(t, "INSERT INTO t VALUES (1)")
	})
}
