package target

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
	"github.com/towline/towline/internal/testkit"
)

func everyByte() string {
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	return string(all)
}

func point(x string) string {
	data, _ := hex.DecodeString("000000000101000000" + x + "0000000000000040")
	return string(data)
}

// sample is two cells for a column of some type.
type sample struct {
	column.Type
	a, b string
}

// samplesFor spells the samples as the types that a database makes of theirs hold them.
func samplesFor(d testkit.Database) []sample {
	all := slices.Clone(everyKind)
	if d.Kind == testkit.Postgres {
		all[7].a, all[17].b, all[18].b = strings.ReplaceAll(all[7].a, "\x00", ""), "00:00:00", "0"
	}
	return all
}

var everyKind = []sample{
	{column.Type{Kind: column.Integer, Bits: 64}, "-9223372036854775808", "9223372036854775807"},
	{column.Type{Kind: column.Integer, Bits: 64, Unsigned: true}, "18446744073709551615", "0"},
	{column.Type{Kind: column.Decimal, Precision: 65, Scale: 30},
		strings.Repeat("9", 35) + "." + strings.Repeat("1", 30), "-0." + strings.Repeat("0", 29) + "1"},
	{column.Type{Kind: column.Decimal, Precision: 8, Scale: 2}, "12.50", "7.00"},
	{column.Type{Kind: column.Float, Bits: 32}, "1.2345677614212036", "16777216"},
	{column.Type{Kind: column.Float, Bits: 64}, "0.30000000000000004", "1.7976931348623157e308"},
	{column.Type{Kind: column.Bit, Bits: 64}, "18446744073709551615", "49"},
	{column.Type{Kind: column.Text, Chars: 60}, "C:\\new\\table\t'\"\n\r\x00\x1a🙂 ?", `\N`},
	{column.Type{Kind: column.Text}, "00123", ""},
	{column.Type{Kind: column.Text, Chars: 9, Collation: "latin1_swedish_ci"}, "Größe €", "null"},
	{column.Type{Kind: column.Binary}, everyByte(), ""},
	{column.Type{Kind: column.Enum, Members: []string{"2", "1", `it's\`}}, "1", `it's\`},
	{column.Type{Kind: column.Set, Members: []string{"a", "b"}}, "a,b", ""},
	{column.Type{Kind: column.JSON}, `{"b":[1,"é\n"],"a":null}`, "1.5"},
	{column.Type{Kind: column.Date}, "2026-12-31", "1000-01-01"},
	{column.Type{Kind: column.DateTime, Scale: 6}, "2026-12-31 23:59:59.999999", "2026-01-01 00:00:00.000000"},
	{column.Type{Kind: column.Timestamp}, "2026-03-29 02:30:00", "1970-01-01 00:00:01"},
	{column.Type{Kind: column.Time, Scale: 1}, "-838:59:58.5", "00:00:00.0"},
	{column.Type{Kind: column.Year}, "2026", "0000"},
	{column.Type{Kind: column.Geometry}, point("000000000000f03f"), point("5c090a0000000840")},
}

// Each way of writing stores what was sent: reading it back finds nothing to change, and a cell
// that differs is always noticed.
func TestEveryKindSurvivesEveryWayOfWriting(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		samples := samplesFor(d)
		for name, skipped := range map[string][]int{"converted": nil, "raw": {9, 13}} {
			columns := []column.Column{{Name: "id", Type: column.Type{Kind: column.Integer, Bits: 32}}}
			for i, s := range samples {
				if !slices.Contains(skipped, i) {
					columns = append(columns, column.Column{Name: fmt.Sprint("c`", i), Type: s.Type, Nullable: true})
				}
			}
			batch := func(from, to, shift int) (rows []row.Row) {
				for id := from; id < to; id++ {
					values := []string{fmt.Sprint(id)}
					for i, s := range samples {
						if !slices.Contains(skipped, i) {
							values = append(values, []string{s.a, s.b, null}[(id+shift)%3])
						}
					}
					rows = append(rows, row.Row{Cells: cellsOf(values...)})
				}
				return rows
			}
			spec := job.Target{Table: name, Mode: job.Upsert, Key: []string{"ID"}}
			if _, err := Create(t.Context(), open(t, d.URL), spec, columns, false); err != nil {
				t.Fatal(err)
			}
			r := newRun(t, d, spec)
			wantOutcome(t, r.write(batch(0, 3, 0)), 3, 0, 0)
			wantOutcome(t, r.write(batch(3, 300, 0)), 297, 0, 0)
			if r.hints.allNew.needed != 1 {
				t.Errorf("%s: the bulk path refused good rows", name)
			}
			wantOutcome(t, r.write(batch(0, 300, 0)), 0, 300, 0)
			wantOutcome(t, r.write(batch(0, 1, 1)), 1, 0, 0)
			wantOutcome(t, r.write(batch(1, 10, 1)), 9, 0, 0)
			wantOutcome(t, r.write(batch(10, 300, 1)), 290, 0, 0)
			wantOutcome(t, r.write(batch(0, 300, 1)), 0, 300, 0)
			wantRows(t, d, "SELECT `c``1`, `c``2`, `c``7`, `c``8`, HEX(`c``10`) FROM "+name+" WHERE id = 299",
				strings.Join([]string{samples[1].a, samples[2].a, samples[7].a, "00123",
					fmt.Sprintf("%X", everyByte())}, "|"))
		}
	})
}

func TestLoadDataIsUsedUntilItIsRefused(t *testing.T) {
	server := testkit.StartServer(t, "mariadb", "--sql-mode=NO_BACKSLASH_ESCAPES,ANSI_QUOTES,EMPTY_STRING_IS_NULL",
		"--binlog-format=STATEMENT")
	d := server.NewDatabase(t)
	d.Run(t, "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(4))")
	r := newRun(t, d, job.Target{Table: "t", Mode: job.Upsert})
	batch := func(from int) (texts []string) {
		for id := from; id < from+minLoadRows; id++ {
			texts = append(texts, fmt.Sprint(id, `|\'`))
		}
		return texts
	}
	wantOutcome(t, r.write(rowsOf(batch(1000)...)), minLoadRows, 0, 0)
	wantRows(t, d, "SHOW GLOBAL STATUS LIKE 'Com_load'", "Com_load|1")
	d.Run(t, "SET GLOBAL local_infile = 0")
	wantOutcome(t, r.write(rowsOf(batch(2000)...)), minLoadRows, 0, 0)
	wantOutcome(t, r.write(rowsOf("1|", "2|too long")), 1, 0, 0, 2)
	wantRows(t, d, "SELECT v, COUNT(*) FROM t GROUP BY v", "|1", fmt.Sprint(`\'|`, 2*minLoadRows))
}

func TestNothingChangesSilently(t *testing.T) {
	testkit.EachMySQL(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(8,2), name VARCHAR(3) CHARACTER SET latin1, "+
			"n TINYINT NOT NULL)")
		var texts []string
		for id := range 2 * minLoadRows {
			texts = append(texts, fmt.Sprint(id, "|1.00|abc|1"))
		}
		texts[10], texts[20] = "10|1.005|abc|1", "20|1.00|abcd|1"
		texts[30], texts[40] = "30|1.00|🙂|1", "40|1.00|abc|300"
		texts[50], texts[60] = "50|1.00|abc|NULL", "60|1.00|abc|1),(9999,1,1,1"
		out := newRun(t, d, job.Target{Table: "t", Mode: job.Append}).write(rowsOf(texts...))
		wantOutcome(t, out, 2*minLoadRows-6, 0, 0, 11, 21, 31, 41, 51, 61)
		if r := out.Rejects[0]; !strings.Contains(r.Reason, "price") {
			t.Error(r.Reason)
		}
		wantRows(t, d, "SELECT price, name, n, COUNT(*) FROM t GROUP BY 1, 2, 3",
			fmt.Sprint("1.00|abc|1|", 2*minLoadRows-6))
	})
}

func TestSQLiteAffinityAltersNothing(t *testing.T) {
	d := testkit.NewDatabase(t, "sqlite")
	d.Run(t, "CREATE TABLE t (id INTEGER PRIMARY KEY ON CONFLICT REPLACE, d DECIMAL(30,2), s STRING, "+
		"u BIGINT UNSIGNED, n NUMERIC, a)")
	out := newRun(t, d, job.Target{Table: "t", Mode: job.Append}).write(rowsOf(
		"1|12345678901234567.00|123|9223372036854775807|12.50|007",
		"2|12345678901234567.89|x|1|1|1",
		"3|1.00|00123|1|1|1",
		"4|1.00|x|18446744073709551615|1|1",
		"5|1.00|x|1|0.12345678901234567891|1",
		"1|1.00|x|1|1|1",
	))
	wantOutcome(t, out, 1, 0, 0, 2, 3, 4, 5, 6)
	wantRows(t, d, "SELECT * FROM t", "1|12345678901234567|123|9223372036854775807|12.5|007")
}

func TestWideTablesAndLongValues(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		columns := []column.Column{{Name: "k", Type: column.Type{Kind: column.Text}},
			{Name: "long", Type: column.Type{Kind: column.Text}}}
		for i := range 298 {
			columns = append(columns, column.Column{Name: fmt.Sprint("c", i), Type: []column.Type{
				{Kind: column.Text, Chars: 255}, {Kind: column.Text, Chars: 50}, {Kind: column.Integer,
					Bits: 32}, {Kind: column.Integer, Bits: 32},
			}[i%4]})
		}
		spec := job.Target{Table: "t", Mode: job.Upsert, Key: []string{"k"}}
		if _, err := Create(t.Context(), open(t, d.URL), spec, columns, false); err != nil {
			t.Fatal(err)
		}
		r := newRun(t, d, spec)
		for _, value := range []string{"1", "2"} {
			var texts []string
			for i := range 300 {
				texts = append(texts, fmt.Sprint(i, strings.Repeat("|"+value, 299)))
			}
			texts[7] = "7|" + strings.Repeat(`'\`+value, 1<<20) + strings.Repeat("|"+value, 298)
			wantOutcome(t, r.write(rowsOf(texts...)), 300, 0, 0)
		}
		wantRows(t, d, "SELECT MAX(LENGTH(`long`)), SUM(c295) FROM t", fmt.Sprint(3<<20, "|600"))
		if d.Kind == "mariadb" {
			out := r.write(rowsOf("a|"+strings.Repeat("x", 16<<20)+strings.Repeat("|1", 298),
				"b"+strings.Repeat("|1", 299)))
			if wantOutcome(t, out, 1, 0, 0, 1); !strings.Contains(out.Rejects[0].Reason, "max_allowed_packet") {
				t.Error(out.Rejects[0].Reason)
			}
		}
	})
}
