package query

import (
	"bytes"
	"strconv"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/testkit"
)

const wideRows = 30_000

// wide gives 30 MB: more than the queue keeps in memory, and more than sockets hold.
const wide = "SELECT id, REPEAT('x', 1000) AS pad FROM orders"

func wantSequence(t *testing.T, rows [][]string) {
	t.Helper()
	var want [][]string
	for i := range wideRows {
		want = append(want, []string{strconv.Itoa(i + 1), strings.Repeat("x", 1000)})
	}
	sameRows(t, rows, want)
}

// The statement ends while nothing is cut, so no pause of the workers can reach net_write_timeout.
func TestPausedWorkersNeverMakeTheServerWait(t *testing.T) {
	eachFlavor(t, func(t *testing.T, db testkit.Database) {
		orders(t, db, wideRows)
		r := open(t, job.Query{From: db.URL, SQL: wide + " ORDER BY id LIMIT 999999"}, job.Watermark{})
		q := &r.Reader.(*reader).queue
		var unread, inMemory int
		if err := q.await(t.Context(), func() bool {
			unread, inMemory = q.unread, q.inMemory
			return q.complete && q.parts[0].ended
		}); err != nil {
			t.Fatal(err)
		}
		if unread < wideRows*1000 || inMemory > memoryBytes+chunkBytes {
			t.Errorf("%d bytes wait, %d of them in memory", unread, inMemory)
		}
		wantSequence(t, r.rest())

		r = open(t, job.Query{From: db.URL, SQL: wide}, job.Watermark{})
		for q = &r.Reader.(*reader).queue; !r.mark.Done; r.next(roomy) {
			q.update(func() { unread = q.unread })
			if unread > aheadBytes {
				t.Fatalf("pages are fetched %d bytes ahead", unread)
			}
		}
		wantSequence(t, r.rows)
	}, mysqls...)
}

// The query stops at a lock in mid-result, where its connection is cut.
func TestACutConnectionLosesAndDoublesNothing(t *testing.T) {
	eachFlavor(t, func(t *testing.T, db testkit.Database) {
		orders(t, db, wideRows)
		db.SetMaxOpenConns(1)
		proxy := testkit.NewProxy(t, db.URL)
		text := wide + " WHERE IF(id = 6000, GET_LOCK(DATABASE(), id) + RELEASE_LOCK(DATABASE()), 1)"
		for _, text := range []string{text, text + " ORDER BY id LIMIT 999999"} {
			db.Run(t, "DO GET_LOCK(DATABASE(), 100)")
			r := open(t, job.Query{From: proxy.URL, SQL: text}, job.Watermark{}).upTo(firstPageRows)
			q := &r.Reader.(*reader).queue
			if err := q.await(t.Context(), func() bool { return q.unread > 0 }); err != nil {
				t.Fatal(err)
			}
			proxy.Cut()
			db.Run(t, "DO RELEASE_LOCK(DATABASE())")
			wantSequence(t, r.rest())
		}
	}, mysqls...)
}

func TestAFailureComesAfterTheRowsBeforeIt(t *testing.T) {
	db := testkit.NewDatabase(t, testkit.SQLite)
	orders(t, db, 10)
	r := open(t, job.Query{From: db.URL, SQL: "SELECT json(iif(id < 4, id, '{')) FROM orders ORDER BY id"},
		job.Watermark{}).upTo(3)
	_, err := r.Cut(t.Context(), roomy)
	if wantError(t, err, "malformed JSON"); r.mark.Done {
		t.Error("the query counts as finished")
	}
}

func BenchmarkPages(b *testing.B) {
	db := testkit.NewDatabase(b, testkit.MySQL)
	const rows = 99_999
	db.Run(b, "CREATE TABLE t (id INT PRIMARY KEY, n BIGINT, sku VARCHAR(20), name VARCHAR(80), price DECIMAL(8,2), "+
		"seen DATETIME)",
		"INSERT INTO t SELECT n, n * 7919, CONCAT('SKU-', n), HEX(n * n * n), n / 100, "+
			"'2026-01-02' + INTERVAL n SECOND FROM "+numbers(rows))
	b.ReportAllocs()
	for b.Loop() {
		r := open(b, job.Query{From: db.URL, SQL: "SELECT * FROM t"}, job.Watermark{})
		for !r.mark.Done {
			cut, err := r.Cut(b.Context(), roomy)
			if err != nil {
				b.Fatal(err)
			}
			r.mark = cut.Watermark
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
}

func TestAServerCutsNothingShortInSilence(t *testing.T) {
	eachFlavor(t, func(t *testing.T, db testkit.Database) {
		var log bytes.Buffer
		s, err := New(t.Context(), job.Query{From: db.URL,
			SQL: "SELECT LENGTH(GROUP_CONCAT(SPACE(999))), CAST('12x' AS SIGNED) FROM " + numbers(2000)})
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		r, err := s.Open(zerolog.New(&log).WithContext(t.Context()), job.Watermark{})
		if err != nil {
			t.Fatal(err)
		}
		defer r.Close()
		sameRows(t, (&reading{Reader: r, t: t}).rest(), [][]string{{"1999999", "12"}})
		if !strings.Contains(log.String(), "'12x'") {
			t.Errorf("the log has %q", &log)
		}
	}, mysqls...)
}
