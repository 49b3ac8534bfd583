package test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/towline/towline/internal/testkit"
)

func TestAnEmptyFieldIsNullInAllButTheTextOfPostgres(t *testing.T) {
	t.Parallel()
	d := postgresDesk(t)
	types := words("interval inet macaddr daterange int4range timetz point bit(3) xml tsvector bytea text citext")
	columns, header := "id int PRIMARY KEY", "id"
	for i, declared := range types {
		columns, header = columns+fmt.Sprintf(", c%d %s", i, declared), header+fmt.Sprint(",c", i)
	}
	d.db.Run(t, "CREATE TABLE t ("+columns+")")
	d.Write("a.csv", header+"\n1"+strings.Repeat(",", len(types))+"\n")
	d.run(0, words("a.csv --table t")...)
	d.expect("SELECT t::text FROM t", `(1,,,,,,,,,,,,"","")`)
}

func TestPostgresIsLeftNothingToGuess(t *testing.T) {
	t.Parallel()
	d := postgresDesk(t)
	d.db.Run(t, "ALTER DATABASE "+d.db.Name+" SET timezone = 'America/New_York'")
	const noon = `[2026-07-01 12:00Z,2026-07-02 12:00Z)`
	for i, c := range []struct{ declared, good, stored, bad, reason string }{
		{"interval", `"90 minutes"`, "'1:30'", `90000000`, "has a unit"},
		{"interval[]", `["PT1M"]`, "'{0:01}'", `["1 day 5"]`, "has a unit"},
		{"bytea", `"\\x00ff41"`, `'\x00ff41'`, `"\\x0"`, "hex digits"},
		{"bytea[]", `[{"_base64":"AP8="},"\\x",null]`, `'{"\\x00ff","\\x",NULL}'`, `["AP8="]`, "is not bytes"},
		{"jsonb[]", `["123", "x\n", [1, 2], null]`, `ARRAY['"123"', '"x\n"', '[1,2]', NULL]`, `"{x}"`, "not JSON"},
		{"tstzrange", `"[2026-07-01 12:00,2026-07-02 14:00+02)"`, "'" + noon + "'", `"[03/04/2026,)"`, "the day or"},
		{"tstzmultirange", `"{[2026-07-01 12:00, 2026-07-02 12:00), empty}"`, "'{" + noon + "}'", `"x"`, "not a range"},
		{"daterange", `"[2026-07-01,)"`, "'[2026-07-01,)'", `"[2026-07-01 12:00,)"`, "time of day"},
		{"inet", `"::1"`, "'::1'", `"x"`, "v: invalid input"},
		{"timetz", `"12:00"`, "'12:00+00'", `123456`, "not a time"},
		{"timestamptz", `"1879-12-31 19:03:58-04:56:02"`, "'1880-01-01 00:00Z'", `"1880-01-01 0:00-4:56:2"`, "a date"},
	} {
		fileLoad{
			setup: list("CREATE TABLE @t (id int PRIMARY KEY, v " + c.declared + ")"),
			files: list("a.jsonl", series([]int{1, 60}[i%2], `{"id":#,"v":`+c.good+"}\n")+`{"id":0,"v":`+c.bad+"}\n"),
			args:  "a.jsonl --key id --max-rejects 1", status: 3, rejects: list(c.reason),
			query: "SELECT DISTINCT v = " + c.stored + "::" + c.declared + " FROM @t", rows: list("1"),
		}.try(d, fmt.Sprint("t", i))
	}
}

func TestAnIntervalIsWhatTheServerMakesOfIt(t *testing.T) {
	t.Parallel()
	d := postgresDesk(t)
	texts := []string{"90 minutes", "P1Y2M3DT4H5M6.5S", "1-2", "3 4:05:06", "@ 1 day 2 hours ago", "0", "1h30m"}
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		text := ""
		for _, unit := range words("years mons weeks days hours ms") {
			if random.IntN(2) == 0 {
				text += fmt.Sprintf("%+g %s ", float64(random.IntN(41)-20)/4, unit)
			}
		}
		texts = append(texts, text+fmt.Sprintf("%+d minutes", random.IntN(3)-1))
	}
	file := "id,v,said\n"
	for id, text := range texts {
		file += fmt.Sprintf("%d,%s,%[2]s\n", id, text)
	}
	d.Write("a.csv", file)
	d.db.Run(t, "CREATE TABLE t (id int PRIMARY KEY, v interval, said text)")
	d.run(0, words("a.csv --table t --key id")...)
	d.expect("SELECT said, v FROM t WHERE v::text <> said::interval::text")
	if r := d.run(0, words("a.csv --table t --key id --restart")...); r.Unchanged != int64(len(texts)) {
		t.Errorf("got %+v", r)
	}
}

func TestParquetsListsOfBytesAndDecimalsLandExactly(t *testing.T) {
	t.Parallel()
	type line struct {
		ID int64    `parquet:"id"`
		B  [][]byte `parquet:"b,list"`
		N  int64    `parquet:"n,decimal(9:18)"`
		D  int64    `parquet:"d"`
	}
	d := postgresDesk(t)
	var file bytes.Buffer
	d.must(parquet.Write(&file, []line{{1, [][]byte{{0, 255}, {}}, 1e9, 90e6}, {2, nil, 1e9 + 1, 0}}))
	d.Write("a.parquet", file.String())
	d.db.Run(t, "CREATE TABLE t (id int, b bytea[], n numeric(5,2), d interval)")
	d.refuse(3, append(words("a.parquet --table t --set"), `d=string(d) + " us"`), "more than 2 decimals")
	d.expect("SELECT b::text, n, d FROM t", `{"\\x00ff","\\x"}|1.00|00:01:30`)
}

func TestAQuerysDecimalsHaveNoFloatNoise(t *testing.T) {
	t.Parallel()
	from := testkit.NewDatabase(t, testkit.Postgres)
	from.Run(t, "CREATE TABLE a (id int PRIMARY KEY, n numeric, f float8)",
		"INSERT INTO a VALUES (1, 1.000000001, 1), (2, 1, 1e-40), (3, 2.5000000000, 0.30000000000000004)")
	testkit.EachDatabase(t, func(t *testing.T, db testkit.Database) {
		d := newDesk(t, db)
		for table, flags := range map[string]string{"plain": "", "passed": "--set n=n"} {
			db.Run(t, "CREATE TABLE "+table+" (id INT PRIMARY KEY, n DECIMAL(5,2), f DECIMAL(5,2))")
			d.run(3, append(strings.Fields(flags+" --table "+table), "--from", from.URL, "--query", "TABLE a")...)
			d.expect("SELECT id FROM "+table, "3")
		}
	})
}
