package test

import (
	"io"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
)

// stockSync is a sync over four stored rows that may delete any of them.
func stockSync(name, file, content, flags string) fileLoad {
	return fileLoad{
		name: name, files: list(file, content), args: file + " --key sku --mode sync --max-delete 100% " + flags,
		setup: tableOf(stockColumns, "'A', 'Nut', 1", "'B', 'Bolt', 2", "'C', 'Pin', 3", "'SUM', '', 4"),
		rows:  list("A|Nut|1", "B|Bolt|2", "C|Pin|3", "SUM||4"),
	}
}

func (l fileLoad) gives(rows ...string) fileLoad {
	l.rows = rows
	return l
}

// sheetsOf takes the names of sheets, each followed by its rows with commas between cells.
func sheetsOf(t *testing.T, sheets ...string) string {
	return packed(t, func(w io.Writer) error {
		book := excelize.NewFile()
		defer book.Close()
		for i := 0; i < len(sheets); i += 2 {
			if _, err := book.NewSheet(sheets[i]); err != nil {
				return err
			}
			for n, line := range strings.Split(sheets[i+1], "\n") {
				first, _ := excelize.CoordinatesToCellName(1, n+1)
				if err := book.SetSheetRow(sheets[i], first, new(strings.Split(line, ","))); err != nil {
					return err
				}
			}
		}
		return book.Write(w)
	})
}

func TestNoGuessAboutATableCostsAStoredRow(t *testing.T) {
	const (
		header = "sku,name,qty\n"
		strays = header + "A,\"Nut,1\nB,Bolt,2\nC,Pin 5\",3\nSUM,,4\n"
		abc    = "A,Nut,1\nB,Bolt,2\nC,Pin,3\n"
	)
	book := sheetsOf(t, "Nuts", header+"A,Nut,1\nB,Bolt,2", "Pins, etc", header+"SUM,,4\nC,Pin,x")
	both := stockSync("both sheets", "a.xlsx", book, "--sheet Nuts --sheet 'Pins, etc'")
	both.status, both.rejects, both.says = 3, list("3: qty"), list("a.xlsx[Pins, etc]:3")
	piped := stockSync("both sheets from a pipe", "a.xlsx", book,
		"--sheet Nuts --sheet 'Pins, etc' <a.xlsx").reading("-")
	piped.status, piped.rejects = 3, both.rejects
	tryLoads(t, []fileLoad{
		stockSync("stray quotes", "a.csv", strays, "").stops("a.csv:2: ", "--quote none"),
		stockSync("quotes as text", "a.csv", strays, "--quote none").gives(`A|"Nut|1`, "B|Bolt|2", `C|Pin 5"|3`,
			"SUM||4"),
		stockSync("SUM among records", "a.csv", header+"A,Nut,1\nSUM,,5\nB,Bolt,2\n", "").gives("A|Nut|1", "B|Bolt|2",
			"SUM||5"),
		stockSync("SUM as the last row", "a.csv", header+abc+"SUM,,6\n", ""),
		stockSync("with a computed key", "a.csv", header+abc+"sum,,6\n", "--set 'sku=upper(sku)'"),
		stockSync("in a sheet", "a.xlsx", sheetsOf(t, "S", header+abc+"SUM,,6"), ""),
		stockSync("a total spares only itself", "a.csv", header+abc+"Total,,6\n", "").gives("A|Nut|1", "B|Bolt|2",
			"C|Pin|3"),
		stockSync("another header", "a.csv", header+"A,Nut,1\nsku,qty,name\nB,2,3\n", "").stops("a.csv:3: ",
			"another header"),
		stockSync("two sheets", "a.xlsx", book, "").stops(`"Nuts", "Pins, etc"`, "--sheet"),
		both, piped,
	})
}

func TestTablesThatNeedAFlag(t *testing.T) {
	const headers = "Item,Title,Stock\nCode,Product,Count\n" + cleanStock
	tryLoads(t, []fileLoad{
		likeClean("the table's columns find the header", "a.csv", headers, "", "line 3 is the header"),
		{name: "three headers and no table", files: list("a.csv", headers), args: "a.csv --header-line 3",
			rows: cleanStockRows},
		{
			name: "backslash escapes", setup: tableOf(stockColumns),
			args:  "a.txt --escape backslash --columns sku,name,qty",
			files: list("a.txt", "A\tC:\\\\dir\t\\N\nB\t\\N\t2\n"), rows: list(`A|C:\dir|NULL`, "B|NULL|2"),
		},
	})
}

func TestAppendGoesOnOnceQuotesAreTrusted(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.db.Run(t, "CREATE TABLE t (id INT, note TEXT)")
	d.Write("t.csv", "id,note\n"+series(5000, "#,x\n")+"0,\"a\n1,b\"\n")
	d.refuse(1, words("t.csv"), "t.csv:5002: ", "--quote always")
	d.run(0, "t.csv", "--quote", "always")
	d.expect("SELECT COUNT(*) FROM t", "5001")
}
