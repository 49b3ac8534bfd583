package client_test

import (
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/towline/towline/client"
	"github.com/towline/towline/internal/testkit"
)

const token = "s3cret"

func startWriter(t *testing.T, db testkit.Database) (*testkit.Process, client.Options) {
	db.Run(t, `CREATE TABLE stock (sku VARCHAR(9) PRIMARY KEY, price DECIMAL(6,2), sold BOOL, seen DATETIME(3),
		tags JSON,
		version BIGINT UNSIGNED)`)
	addr := testkit.FreeAddress(t)
	p := testkit.NewShell(t).Start("writer", "live", "--db", db.URL, "--table", "stock_{day}", "--like", "stock",
		"--version-column", "version", "--journal", "journal", "--http", addr, "--token", token)
	p.WaitFor("taking updates")
	fallback := &client.Fallback{
		DB: db.DB, Table: "stock_{day}", Like: "stock",
		Key: []string{"sku"}, Version: "version", Columns: []string{"price", "sold", "seen", "tags"},
	}
	if db.Kind == testkit.Postgres {
		fallback.DB, fallback.Dialect = openPostgres(t, db), client.PostgreSQL
	}
	return p, client.Options{URL: "http://" + addr, Token: token, Timeout: testkit.Patience, Fallback: fallback}
}

// openPostgres connects as an application would, in a zone of its own.
func openPostgres(t *testing.T, db testkit.Database) *sql.DB {
	pool, err := sql.Open("pgx", db.URL+"?timezone=Asia/Tokyo")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pool.Close() })
	return pool
}

func newClient(t *testing.T, options client.Options) *client.Client {
	c, err := client.New(options)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func update(day, sku string, price float64, version uint64) client.Update {
	return client.Update{
		"day": day, "sku": sku, "price": price, "sold": true, "tags": []string{"it's"}, "version": 1<<63 + version,
		"seen": time.Date(2026, 3, 4, 1, 0, 0, 5e6, time.FixedZone("", 3600)),
	}
}

func refused(err error) bool {
	_, ok := errors.AsType[*client.RefusedError](err)
	return ok
}

func TestBothRoutesGiveTheSameRows(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, db testkit.Database) {
		p, options := startWriter(t, db)
		sendAll := func(day string, want client.Route) {
			c := newClient(t, options)
			for _, u := range []client.Update{update(day, "a", 1.5, 2), update(day, "a", 9, 1), update(day, "b", 9, 1),
				update(day, "b", 2.5, 2), update(day, "b", 9, 2)} {
				if route, err := c.Send(t.Context(), u); route != want {
					t.Fatalf("route %d, %v", route, err)
				}
			}
			for _, u := range []client.Update{update(day, "c", 1.555, 1), update("x`; --", "c", 1, 1),
				{"day": day, "sku": "c"}} {
				if _, err := c.Send(t.Context(), u); !refused(err) {
					t.Fatalf("%v: %v", u, err)
				}
			}
		}
		sendAll("2026-03-04", client.Journal)
		p.Interrupt()
		p.Expect(0)
		sendAll("2026-03-05", client.Direct)
		want := [][]string{
			{"a", "1.50", "1", "2026-03-04 00:00:00.005", `["it's"]`, "9223372036854775810"},
			{"b", "2.50", "1", "2026-03-04 00:00:00.005", `["it's"]`, "9223372036854775810"},
		}
		for _, table := range []string{"stock_20260304", "stock_20260305"} {
			if got := db.Rows(t, "SELECT * FROM "+table+" ORDER BY sku"); !reflect.DeepEqual(got, want) {
				t.Errorf("%s has %q", table, got)
			}
		}
	})
}

func TestTheFallbackKeepsToItsOwnRowAndToTheSessionsZone(t *testing.T) {
	testkit.EachMySQL(t, func(t *testing.T, db testkit.Database) {
		db.SetMaxOpenConns(1)
		db.Run(t, "CREATE TABLE users (id INT PRIMARY KEY, mail VARCHAR(9) UNIQUE, seen TIMESTAMP NULL, version INT,"+
			" made DATETIME DEFAULT CURRENT_TIMESTAMP)", "SET time_zone = '-03:30', timestamp = 86400")
		c := newClient(t,
			client.Options{URL: "http://" + testkit.FreeAddress(t), Token: token, Fallback: &client.Fallback{
				DB: db.DB, Table: "users", Key: []string{"id"}, Version: "version", Columns: []string{"mail", "seen"},
			}})
		if _, err := c.Send(t.Context(),
			client.Update{"id": 1, "mail": "a", "seen": time.Unix(86400, 0), "version": 1}); err != nil {
			t.Fatal(err)
		}
		if _, err := c.Send(t.Context(),
			client.Update{"id": 2, "mail": "a", "seen": nil, "version": 2}); !refused(err) {
			t.Errorf("with another row's mail: %v", err)
		}
		got := db.Rows(t, "SELECT id, UNIX_TIMESTAMP(seen), version, made, @@time_zone FROM users")
		if want := [][]string{{"1", "86400", "1", "1970-01-01 20:30:00", "-03:30"}}; !reflect.DeepEqual(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestTheFallbackAltersNoValueInPostgres(t *testing.T) {
	db := testkit.NewDatabase(t, testkit.Postgres)
	db.Run(t, "CREATE DOMAIN cents AS numeric(5,2)", `CREATE TABLE t (id int PRIMARY KEY, version int,
		mail varchar(2) UNIQUE, price cents, seen timestamptz(0), day date, data bytea, sizes numeric(3,1)[])`)
	c := newClient(t, client.Options{URL: "http://" + testkit.FreeAddress(t), Token: token, Fallback: &client.Fallback{
		DB: openPostgres(t, db), Dialect: client.PostgreSQL, Table: "t", Key: []string{"id"}, Version: "version",
		Columns: []string{"mail", "price", "seen", "day", "data", "sizes"},
	}})
	good := client.Update{
		"id": 1, "version": 1, "mail": "a", "price": 1.5, "seen": "2026-03-04 05:06", "day": "2026-03-04",
		"data": `\x`, "sizes": "{1.5}",
	}
	if _, err := c.Send(t.Context(), good); err != nil {
		t.Fatal(err)
	}
	for _, bad := range [][2]string{
		{"mail", "a"}, {"mail", "ab "}, {"price", "1.005"}, {"price", "x"}, {"seen", "2026-03-04 05:06:07.5"},
		{"day", "2026-03-04 05:06"}, {"day", "03/04/2026"}, {"sizes", "{1.25}"},
	} {
		u := maps.Clone(good)
		u["id"], u["mail"] = 2, nil
		u[bad[0]] = bad[1]
		if _, err := c.Send(t.Context(), u); !refused(err) {
			t.Errorf("%q: %v", bad, err)
		}
	}
	want := [][]string{{"1", "1", "a", "1.50", "2026-03-04 05:06:00", "2026-03-04", `\x`, "{1.5}"}}
	if got := db.Rows(t, "SELECT * FROM t"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEachCallerGetsItsOwnAnswer(t *testing.T) {
	_, options := startWriter(t, testkit.NewDatabase(t, testkit.MariaDB))
	c := newClient(t, options)
	var callers sync.WaitGroup
	for i := range 2500 {
		callers.Go(func() {
			sku := fmt.Sprint(i) + strings.Repeat("-long", 2*(i%2))
			_, err := c.Send(t.Context(), update("1", sku, 1, 1))
			if ownRefusal := refused(err) && strings.Contains(err.Error(), sku); i%2 == 0 && err != nil || i%2 == 1 &&
				!ownRefusal {
				t.Errorf("%s: %v", sku, err)
			}
		})
	}
	callers.Wait()
	options.Token = "wrong"
	if _, err := newClient(t, options).Send(t.Context(), update("1", "a", 1, 1)); !refused(err) {
		t.Errorf("with a wrong token: %v", err)
	}
}

func TestAFrozenWriterIsNotWaitedFor(t *testing.T) {
	p, options := startWriter(t, testkit.NewDatabase(t, testkit.AnyServer))
	p.Freeze()
	options.Timeout = 20 * time.Millisecond
	if route, err := newClient(t, options).Send(t.Context(), update("1", "a", 1, 1)); route != client.Direct {
		t.Errorf("route %d, %v", route, err)
	}
	options.Fallback.Version = ""
	if _, err := client.New(options); err == nil {
		t.Error("a fallback with no version was taken")
	}
	options.Fallback = nil
	if _, err := newClient(t, options).Send(t.Context(), update("1", "a", 1, 1)); !errors.Is(err,
		client.ErrUnacknowledged) {
		t.Errorf("with no fallback: %v", err)
	}
}
