package test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/towline/towline/internal/testkit"
)

func parquetOf[T any](t *testing.T, rows ...T) string {
	t.Helper()
	var file bytes.Buffer
	if err := parquet.Write(&file, rows); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

type shipment struct {
	SKU    string `parquet:"sku"`
	Qty    int32  `parquet:"qty"`
	Price  int64  `parquet:"price,decimal(2:10)"`
	Sent   int64  `parquet:"sent,timestamp(nanosecond)"`
	Sender sender `parquet:"sender"`
	Notes  string `parquet:"notes"`
}

type sender struct {
	City string `parquet:"city"`
}

func TestParquetLoads(t *testing.T) {
	const noon = 1772625909250000000
	plain := parquetOf(t, shipment{"007", 5, 1250, noon, sender{"Köln"}, "12"},
		shipment{SKU: "8", Price: -5, Notes: "13"})
	unreadNotes := parquetOf(t, shipment{SKU: "A1", Qty: 2, Price: 150, Sender: sender{"Bonn"}, Notes: "\xff"})
	sample, err := os.ReadFile(filepath.Join(testkit.Root(t), "internal/source/parquet/testdata/duckdb.parquet"))
	if err != nil {
		t.Fatal(err)
	}
	tryLoads(t, []fileLoad{{
		name: "a created table", files: list("a.parquet", plain), args: "a.parquet --key sku --set 'total=qty * price'",
		counts: "read 2 written 2", query: "SELECT sku, qty, notes FROM @t WHERE total = 62.5", rows: list("007|5|12"),
	}, {
		name: "has the file's types", only: testkit.IsMySQL, files: list("a.parquet", plain),
		args:   "a.parquet --key sku --dry-run",
		counts: "read 2 written 2",
		says: list("`qty` INT", "`price` DECIMAL(10,2)", "`sent` DATETIME(6)", "`sender` JSON",
			"`notes` VARCHAR(255)"),
		query: "SELECT 1", rows: list("1"),
	}, {
		name:  "or one that holds all digits",
		files: list("a.parquet", parquetOf(t, shipment{SKU: "A", Sent: noon + 1})),
		args:  "a.parquet", counts: "read 1 written 1",
		query: "SELECT sent FROM @t", rows: list("2026-03-04 12:05:09.250000001"),
	}, {
		name: "or the values of files that differ", args: "a.parquet b.parquet",
		files: list("a.parquet", parquetOf(t, struct{ N int8 }{1}), "b.parquet",
			parquetOf(t, struct{ N int64 }{1 << 40})),
		counts: "read 2 written 2", rows: list("1", "1099511627776"),
	}, {
		name: "every type", files: list("a.parquet", string(sample)), args: "a.parquet --key id --where 'id != 3'",
		counts: "read 6 filtered 1 written 5", query: "SELECT u64, d38, day FROM @t WHERE id = 0",
		rows: list("18446744073709551615|-9999999999999999999999999999.0000000001|0001-01-01"),
	}, {
		name:  "only the fields that are used",
		setup: tableOf("sku VARCHAR(9), city VARCHAR(9), total INT"), files: list("a.parquet", unreadNotes),
		args:   "a.parquet --map city=sender.city --set 'total=qty * price'",
		counts: "read 1 written 1", rows: list("A1|Bonn|3"), says: list("notes"),
	}, {
		name: "a reject", setup: tableOf("sku VARCHAR(9), notes VARCHAR(9)"),
		files: list("a.parquet", unreadNotes, "b.parquet", plain), args: "a.parquet b.parquet", status: 3,
		counts: "read 3 written 2 rejected 1", rows: list("007|12", "8|13"),
		rejects: list("1: notes holds text that is not"),
	},
		unreadable("cut short", "a.parquet", plain[:len(plain)/2], "a.parquet: this is not a whole Parquet file"),
	})
}

func shipments(t *testing.T, first, count int) string {
	rows := make([]shipment, count)
	for i := range rows {
		rows[i] = shipment{SKU: fmt.Sprint("S", first+i), Qty: int32(first + i)}
	}
	return parquetOf(t, rows...)
}

// resumeShipments stops and resumes an append of 3,000 shipments.
func resumeShipments(t *testing.T, d *desk, sources string) {
	d.db.Run(t, "CREATE TABLE t (sku VARCHAR(9), qty INT)")
	d.start(words(sources + " --table t --limit 1700")...).Wait()
	if r := d.run(0, words(sources+" --table t")...); r.Resumed != 1700 || r.Written != 1300 {
		t.Fatalf("got %+v", r)
	}
	d.expect("SELECT COUNT(*), COUNT(DISTINCT qty) FROM t", "3000|3000")
}

func TestParquetResumesAndIsFollowed(t *testing.T) {
	eachDesk(t, func(t *testing.T, d *desk) {
		folder := t.TempDir()
		deliver(t, filepath.Join(folder, "a.parquet"), shipments(t, 0, 1000), 0)
		deliver(t, filepath.Join(folder, "b.parquet"), shipments(t, 1000, 2000), 0)
		resumeShipments(t, d, folder)
		if err := os.Rename(filepath.Join(folder, "b.parquet"), filepath.Join(folder, "c.parquet")); err != nil {
			t.Fatal(err)
		}
		if r := d.run(0, folder, "--table", "t"); r.Written != 0 {
			t.Fatalf("a renamed file landed again: %+v", r)
		}
	})
}
