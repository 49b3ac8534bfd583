package target

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/testkit"
)

var appendToT = job.Target{Table: "t", Mode: job.Append}

// behindProxy returns a database with an empty table t, and the proxy that its URL leads through.
func behindProxy(t *testing.T, d testkit.Database) (testkit.Database, *testkit.Proxy) {
	t.Helper()
	d.Run(t, "CREATE TABLE t (n INT)")
	proxy := testkit.NewProxy(t, d.URL)
	d.URL = proxy.URL
	return d, proxy
}

func TestALostCommitIsLeftToTheFence(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, d testkit.Database) {
		d, proxy := behindProxy(t, d)
		r := newRun(t, d, appendToT)
		proxy.SwallowCommit(0)
		if err := r.Write(t.Context(), 1, rowsOf("1"), fence{r, 1}); !errors.Is(err, errCommitted) {
			t.Fatal(err)
		}
		wantRows(t, d, "SELECT * FROM t", "1")
	})
}

func TestAnOutageIsReportedAndOutlasted(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, d testkit.Database) {
		d, proxy := behindProxy(t, d)
		r := newRun(t, d, appendToT)
		r.write(rowsOf("1"))
		var heard []error
		r.wait = func(err error) {
			if heard = append(heard, err); len(heard) == 2 {
				proxy.Heal()
			}
		}
		proxy.Refuse()
		r.write(rowsOf("2"))
		if len(heard) < 3 || heard[0] == nil || heard[len(heard)-1] != nil {
			t.Errorf("heard %v", heard)
		}
		wantRows(t, d, "SELECT * FROM t ORDER BY n", "1", "2")
	})
}

// startEarly starts batch 2 and returns once its rows are in t.
func startEarly(ctx context.Context, t *testing.T, d testkit.Database, r *run, texts ...string) <-chan error {
	t.Helper()
	done := make(chan error, 1)
	go func() { done <- r.Write(ctx, 2, rowsOf(texts...), fence{r, 2}) }()
	conn, err := d.Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	testkit.Eventually(t, "batch 2 has loaded early", func() bool {
		var count int
		_, _ = conn.ExecContext(t.Context(), "SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED")
		_ = conn.QueryRowContext(t.Context(), "SELECT COUNT(*) FROM t").Scan(&count)
		return count == len(texts) || r.turns.view().serialTo > 0 // or has already given up
	})
	return done
}

func TestTheEarlierBatchWinsAKeyAcrossProcesses(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (id INT PRIMARY KEY, batch INT)")
		first, second := newRun(t, d, appendToT), newRun(t, d, appendToT)
		done := startEarly(t.Context(), t, d, second, "1|2", "2|2")
		first.write(rowsOf("1|1"))
		second.Advance(1)
		if err := <-done; err != nil {
			t.Fatal(err)
		}
		wantOutcome(t, second.outcomes[2], 1, 0, 0, 1)
		wantRows(t, d, "SELECT * FROM t ORDER BY id", "1|1", "2|2")
	})
}

func TestACancelledBatchLeavesNothing(t *testing.T) {
	testkit.EachServer(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (id INT PRIMARY KEY)")
		ctx, cancel := context.WithCancel(t.Context())
		done := startEarly(ctx, t, d, newRun(t, d, appendToT), "1")
		cancel()
		if err := <-done; !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		// A server frees a dropped connection's locks in its own time. An open one's it never would.
		wantRows(t, d, "SELECT * FROM t FOR UPDATE")
	})
}

func TestAWriterFrozenInMidUploadIsEvicted(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"mysql", "mariadb"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			d := testkit.NewDatabase(t, kind)
			d.Run(t, "CREATE TABLE t (id INT PRIMARY KEY)")
			r := newRun(t, d, appendToT)
			tx, err := r.db.Begin(t.Context())
			if err == nil {
				_, err = r.Apply(t.Context(), tx, rowsOf("1"))
			}
			if err != nil {
				t.Fatal(err)
			}
			upload, feed := io.Pipe()
			mysql.RegisterReaderHandler(kind, func() io.Reader { return upload })
			done := make(chan error)
			go func() {
				_, err := tx.Run(t.Context(), "LOAD DATA LOCAL INFILE 'Reader::"+kind+"' INTO TABLE t", nil)
				_ = tx.Rollback()
				done <- err
			}()
			fmt.Fprint(feed, "2\n3")
			wantOutcome(t, r.write(rowsOf("1", "2")), 2, 0, 0)
			_ = feed.Close()
			if err := <-done; db.Classify(err) != db.Redo {
				t.Errorf("the frozen writer woke to %v", err)
			}
		})
	}
}

func TestAFullDiskStopsWithTheNextStep(t *testing.T) {
	d := testkit.NewDatabase(t, "sqlite")
	d.Run(t, "CREATE TABLE t (v TEXT)")
	r := newRun(t, d, appendToT)
	err := r.db.Transact(t.Context(), func(tx *db.Tx) error {
		_, err := tx.ExecContext(t.Context(), "PRAGMA max_page_count = 10")
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	wantError(t, r.Write(t.Context(), 1, rowsOf("x", strings.Repeat("x", 1<<20)), fence{r, 1}), "make room")
	wantRows(t, d, "SELECT COUNT(*), (SELECT batch FROM turn) FROM t", "0|0")
}
