package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

// valueLoad puts values into one column, a row for each.
func valueLoad(name, declared string, values, stored []string, rejects ...string) fileLoad {
	content := "id;v\n"
	for i, value := range values {
		content += fmt.Sprintf("%d;%s\n", i+1, value)
	}
	l := fileLoad{
		name: name, setup: tableOf("id INT PRIMARY KEY, v " + declared), files: list("a.csv", content), args: "a.csv",
		query: "SELECT v FROM @t ORDER BY id", rows: stored, rejects: rejects,
	}
	if rejects != nil {
		l.status = 3
	}
	return l
}

func (l fileLoad) stops(says ...string) fileLoad {
	l.status, l.says = 1, says
	return l
}

func (l fileLoad) with(flags string) fileLoad {
	l.args += " " + flags
	return l
}

func (l fileLoad) on(only func(kind string) bool) fileLoad {
	l.only = only
	return l
}

func TestValuesMeetTheirColumns(t *testing.T) {
	const money, long = "DECIMAL(8,2)", "12345678901234567.89"
	tryLoads(t, []fileLoad{
		valueLoad("text", "VARCHAR(50)", list("00123", "", "🧀", strings.Repeat("x", 60)), list("00123", "", "🧀"),
			"5: v "),
		valueLoad("every digit", "DECIMAL(19,2)", list(long), list(long)).on(onServers),
		valueLoad("digits that SQLite would drop", "DECIMAL(19,2)", list(long), nil, "2: v ").on(onSQLite),
		valueLoad("decimal commas", money, list("12,55", "1.234,55", "1.234,01", ""),
			list("12.55", "1234.55", "1234.01", "NULL")),
		valueLoad("a lone comma", money, list("1,234"), nil).stops(`a.csv:2: v "1,234"`, "--decimal"),
		valueLoad("a stated mark", "INT", list("1,234"), list("1234")).with("--decimal ."),
		valueLoad("decimals", money, list("35.949999999999", "1.005"), list("35.95"), "add --set 'v=round(v, 2)'"),
		valueLoad("rounded as advised", money, list("1.005", "2.25"),
			list("1.01", "2.25")).with("--set 'v=round(v, 2)'"),
		valueLoad("range", "TINYINT", list("127", "300"), list("127"), `3: v "300"`).on(testkit.IsMySQL),
		valueLoad("day first", "DATE", list("31.12.2026", "31 Dec 2026", "", "30.02.2026"),
			list("2026-12-31", "2026-12-31", "NULL"), "5: v "),
		valueLoad("month first", "DATE", list("03/04/2026", "12/31/2026"), list("2026-03-04", "2026-12-31")),
		valueLoad("either first", "DATE", list("03/04/2026"), nil).stops("a.csv:2: ", "--date-order"),
		valueLoad("a stated order", "DATE", list("03/04/2026"), list("2026-04-03")).with("--date-order dmy"),
		valueLoad("utf8mb3", "VARCHAR(9) CHARACTER SET utf8mb3", list("ä", "🧀"), list("ä"),
			"3: v ").on(testkit.IsMySQL),
		valueLoad("latin1", "VARCHAR(9) CHARACTER SET latin1", list("ä", "🧀"), list("ä"), "3: v ").on(testkit.IsMySQL),
		{
			name: "thousands as another field groups them", setup: tableOf("price DECIMAL(8,2), " +
				"qty INT"), args: "a.csv",
			files: list("a.csv", "price;qty\n1,234.55;1,200\n"), rows: list("1234.55|1200"),
		},
		{
			name: "fields that disagree", setup: tableOf("price DECIMAL(8,2), qty INT"), args: "a.csv",
			files: list("a.csv", "price;qty;kg\n1,234.55;1,200;0,5\n"), status: 1, says: list(`qty "1,200"`,
				"--decimal"),
		},
		{
			name: "JSON values", setup: tableOf("n BIGINT, s VARCHAR(9)"), args: "a.jsonl",
			files: list("a.jsonl", `{"n":9007199254740993,"s":null}`), rows: list("9007199254740993|NULL"),
		},
		{
			name: "300 columns", setup: tableOf("id INT PRIMARY KEY" + series(299, ", c# INT")), args: "a.csv --key id",
			files: list("a.csv", "id"+series(299, ",c#")+"\n"+series(500, "#"+series(299, ",#")+"\n")),
			query: "SELECT COUNT(*), SUM(c1), SUM(c299) FROM @t", rows: list("500|500|149500"),
		},
	})
}

func TestCreatedTablesHoldEveryValue(t *testing.T) {
	late := "id,code,amount,day\n" + series(3000,
		"#,#,#,2026-01-01\n") + "0,00123,12345678901234567.89,2026-12-31 13:05:09\n"
	tryLoads(t, []fileLoad{
		{
			name: "values that come last", files: list("a.csv", late), args: "a.csv",
			query: "SELECT * FROM @t WHERE id = 0", rows: list("0|00123|12345678901234567.89|2026-12-31 13:05:09"),
		},
		{
			name: "from a stream", files: list("a.csv",
				late), args: "- --key id < <(cat a.csv)", counts: "read 3001 written 3001",
			query: "SELECT code FROM @t WHERE id = 0", rows: list("00123"),
		},
		{
			name: "spellings", files: list("a.csv",
				"price;weight;day;when\n1234,56;1.234;31.12.2026;03/04/2026\n"), args: "a.csv",
			rows: list("1234.56|1.234|2026-12-31|03/04/2026"),
		},
		{
			name: "French numbers", files: list("a.csv",
				"price;contact\n−1 234,56;030 123 456\n"), args: "a.csv", rows: list("-1234.56|030 123 456"),
		},
		{
			name: "with --map and --scope", files: list("a.csv",
				"Art,from\nabc,1\nABC,2\nabc,3\n"), args: "a.csv --map sku=Art --key sku --scope client=7",
			query: "SELECT client, sku, `from` FROM @t ORDER BY 3", rows: list("7|ABC|2", "7|abc|3"),
		},
	})
}

// lateSpellings is a file whose first records say nothing of how it spells numbers and dates.
var lateSpellings = "id;n;day\n" + series(25_000, "#;1;2026-01-01\n") + "-1;1,234;03/04/2026\n" +
	series(5000, "9#00000;1;2026-01-01\n") + "-2;0,125;31/12/2026\n"

const (
	lateColumns = "id BIGINT PRIMARY KEY, n DECIMAL(9,3), day DATE"
	lateQuery   = "SELECT * FROM @t WHERE id < 0 ORDER BY id"
)

var lateRows = list("-2|0.125|2026-12-31", "-1|1.234|2026-04-03")

func TestSpellingsSettledLate(t *testing.T) {
	files := list("a.csv", lateSpellings)
	const counts = "read 30002 written 30002"
	tryLoads(t, []fileLoad{
		{name: "by a worker", setup: tableOf(lateColumns), files: files, args: "a.csv", counts: counts,
			query: lateQuery, rows: lateRows},
		{name: "for a new table", files: files, args: "a.csv", counts: counts, query: lateQuery, rows: lateRows},
		{
			name: "in a stream", setup: tableOf(lateColumns), files: files, args: "- --format csv < <(cat a.csv)",
			counts: counts, query: lateQuery, rows: lateRows,
		},
		{
			name: "in a stream that starts in doubt", setup: tableOf(lateColumns), args: "- --format csv < <(cat " +
				"a.csv)", query: lateQuery, rows: lateRows,
			files: list("a.csv",
				"id;n;day\n-1;1,234;03/04/2026\n"+series(3000, "#;1;2026-01-01\n")+"-2;0,125;31/12/2026\n"),
		},
	})
}

func TestSpellingsOnResume(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, "CREATE TABLE a ("+lateColumns+")", "CREATE TABLE b ("+lateColumns+")")
		const settling, doubtful = "id;n;day\n-2;0,125;31/12/2026\n", "-1;1,234;03/04/2026\n"

		// What settled the spellings lies below the watermark.
		d.Write("a.csv", settling)
		d.run(0, "a.csv")
		d.Write("a.csv", settling+doubtful)
		if got := countsOf(d.run(0, "a.csv")); got != "read 2 resumed 1 written 1" {
			t.Fatal(got)
		}
		d.expect("SELECT * FROM a ORDER BY id", lateRows...)

		// Nothing settles them, and the flags that the message asks for let the job go on.
		d.Write("b.csv", "id;n;day\n"+series(25_000, "#;1;2026-01-01\n")+doubtful)
		d.refuse(1, words("b.csv"), "b.csv:25002: ", "--decimal")
		d.run(0, words("b.csv --decimal , --date-order dmy")...)
		d.expect("SELECT * FROM b WHERE id < 0", lateRows[1])
		d.expect("SELECT COUNT(*) FROM b", "25001")
	})
}
