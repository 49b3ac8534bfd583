package test

import (
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/towline/towline/internal/source"
)

const (
	stockColumns = "sku VARCHAR(20) PRIMARY KEY, name VARCHAR(50), qty INT"
	cleanStock   = "sku,name,qty\nA1,Käse,5\nB2,Tea,7\n"
)

var cleanStockRows = list("A1|Käse|5", "B2|Tea|7")

// likeClean is a file that must give the same table as cleanStock.
func likeClean(name, file, content, flags string, says ...string) fileLoad {
	return fileLoad{
		name: name, setup: tableOf(stockColumns), files: list(file, content), args: file + " " + flags,
		counts: "read 2 written 2", rows: cleanStockRows, says: says,
	}
}

// unreadable is a file that must stop its job and leave the table empty.
func unreadable(name, file, content string, says ...string) fileLoad {
	return fileLoad{name: name, setup: tableOf(stockColumns), files: list(file, content), args: file, status: 1,
		says: says}
}

func utf16Of(text string) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		b = append(b, byte(unit), byte(unit>>8))
	}
	return string(b)
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	with := func(old, replacement string) string { return strings.ReplaceAll(cleanStock, old, replacement) }
	windows := with("ä", "\xe4")
	tryLoads(t, []fileLoad{
		likeClean("no last line end", "a.csv", strings.TrimSpace(with("\n", "\r\n")), ""),
		likeClean("byte-order mark", "a.csv", "\ufeff"+cleanStock, ""),
		likeClean("UTF-16 with tabs", "a.csv", utf16Of("\ufeff"+with(",", "\t")), ""),
		likeClean("stated encoding", "a.csv", windows, "--encoding windows-1252"),
		unreadable("unstated encoding", "a.csv", windows, "a.csv:2: ", "--encoding"),
		likeClean("title and semicolons", "a.csv", "Stock list\n\n;;\n"+with(",", ";"), "",
			"a.csv: line 4 is the header"),
		likeClean("trailing bars", "a.csv", strings.ReplaceAll(with(",", "|"), "\n", "|\n"), ""),
		likeClean("stated separator", "a.dat", with(",", "~"), "--delimiter '~'"),
		likeClean("a text file with a key", "a.txt", cleanStock, "--key sku"),
		likeClean("named fields", "a.csv", "A1,Käse,5\nB2,Tea,7\n", "--columns sku,name,qty"),
		likeClean("picked fields", "a.csv", "5,x,A1,Käse\n7,y,B2,Tea\n", "--columns sku=3,name=4,qty=1"),
		unreadable("no header", "a.csv", "A1,Käse,5\nB2,Tea,7\n", "a.csv:1: ", "--columns"),
		likeClean("units", "a.csv", with("qty\n", "qty\n,,pcs\n"), "", "line 2 is a row of units"),
		likeClean("total", "a.csv", cleanStock+"Total,,12\n", "", "a.csv:4: the row is a total"),
		likeClean("joined files", "a.csv", with("B2", "sku,name,qty\nB2"), "", "a.csv:3: ", "repeats the header"),
		unreadable("open quote", "a.csv", with("Käse", `"Käse`), "a.csv:2: a quote opens here"),
		{
			name: "no header, and only words", setup: tableOf(stockColumns), files: list("a.csv",
				"bolt,steel\nnut,brass\n"),
			args: "a.csv --key sku", status: 2, says: list("the fields are bolt, steel", "--columns"),
		},
		{
			name: "a header that is also a value", files: list("a.csv", "bolt,steel\nnut,brass\npin,steel\n"),
			args: "a.csv", says: list(`"steel" is also a value`, "--columns"), rows: list("nut|brass", "pin|steel"),
		},
		{
			name: "a table read as lines", files: list("a.txt", cleanStock), args: "a.txt",
			says: list("--format csv"), query: "SELECT COUNT(*) FROM @t", rows: list("3"),
		},
		{
			name: "text as typed", setup: tableOf(stockColumns), args: "a.csv",
			files: list("a.csv", "sku,name\na,5\" pipe\nb,C:\\new\\table\nc,x\ty\nd,\\N\ne,'); DROP TABLE x; --\n"),
			query: "SELECT name FROM @t ORDER BY sku", rows: list(`5" pipe`, `C:\new\table`, "x\ty", `\N`,
				"'); DROP TABLE x; --"),
		},
		{
			name: "quoted empty text", setup: tableOf(stockColumns), files: list("a.csv",
				"sku,name,qty\nA1,\"\",\"\""), args: "a.csv",
			rows: list("A1||NULL"),
		},
		{
			name: "line ends wherever a read or an item ends", setup: tableOf("id INT PRIMARY KEY, note VARCHAR(9), " +
				"tail VARCHAR(9)"),
			files: list("a.csv", "id,note,tail\r\n"+series(30_000, "#,\"a\nb\",c\r\n")), args: "a.csv",
			query: "SELECT note, tail, COUNT(*), SUM(id) FROM @t GROUP BY note, " +
				"tail", rows: list("a\nb|c|30000|450015000"),
		},
		{
			name: "odd headers", setup: tableOf("`from` INT, order_no INT, `a``b` INT, unitprice INT"),
			files: list("a.csv", "UNIT price ,from,Order No.,a`b\n4,1,2,3\n"), args: "a.csv", rows: list("1|2|3|4"),
		},
		{
			name: "two headers for one column", setup: tableOf("order_no INT"), files: list("a.csv",
				"Order No,order-no\n1,2\n"),
			args: "a.csv", status: 2, says: list(`"Order No" and "order-no" both match`, "--map"),
		},
		{
			name: "ragged rows", setup: tableOf(stockColumns), files: list("a.csv",
				cleanStock+"C3,x\nD4,x,y,1\n"), args: "a.csv",
			status: 3, rows: cleanStockRows, rejects: list("4: the row has 2 fields instead of 3: C3,x",
				"5: the row has 4 fields"),
		},
	})
}

func TestLongRecords(t *testing.T) {
	tryLoads(t, []fileLoad{{
		name: "100 KB and 5 MB", args: "a.csv",
		files: list("a.csv", "id,body\n1,"+strings.Repeat("x", 100_000)+"\n2,"+strings.Repeat("y", 5_000_000)+"\n"),
		query: "SELECT id, LENGTH(body) FROM @t ORDER BY id", rows: list("1|100000", "2|5000000"),
	}})
}

func TestRecordPastTheLimit(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.Write("a.csv", "id,body\n1,x\n2,"+strings.Repeat("y", source.MaxRecord)+"\n")
	d.refuse(1, words("a.csv"), "a.csv:3: ", "64 MiB")
}

func TestEveryFormat(t *testing.T) {
	const (
		first, second = `{"sku":"A1","name":"K\u00e4se","qty":5}`, `{"qty":7,"name":"Tea","sku":"B2"}`
		items         = `<item sku="A1"><name>Käse</name><stock><qty>5</qty></stock></item>` +
			`<item sku="B2"><name>Tea</name><stock><qty>7</qty></stock></item>`
	)
	header, one, two := []any{"SKU", "Name", "Qty"}, []any{"A1", "Käse", 5}, []any{"B2", "Tea", 7}
	whole := gzipOf(t, cleanStock)
	tryLoads(t, []fileLoad{
		likeClean("JSON Lines", "a.jsonl", first+"\n\n"+second, ""),
		likeClean("JSON array", "a.json", "["+first+",\n"+second+"]", ""),
		likeClean("wrapped JSON", "a.json", `{"count":2,"data":[`+first+","+second+"]}", ""),
		unreadable("JSON cut short", "a.json", `[{"sku":`, "a.json:1: ", "cut short"),
		likeClean("XML", "a.xml", "<feed><head><v>1</v></head>"+items+"</feed>", ""),
		likeClean("XML by --record", "a.feed", "<r>"+items+series(9, "<other><a>#</a></other>")+"</r>",
			"--record item"),
		likeClean("XML in Latin-1", "a.xml", "<?xml version='1.0' encoding='ISO-8859-1'?><r xmlns='u' xmlns:g='v'>"+
			strings.NewReplacer("ä", "\xe4", "Tea", "<![CDATA[Tea]]>", "qty>", "g:qty>").Replace(items)+"</r>", ""),
		likeClean("BMEcat", "a.xml",
			"<BMECAT><HEADER><A>1</A></HEADER><T_NEW_CATALOG><GROUPS>"+series(40_000, "<GROUP><ID>#</ID></GROUP>")+
				"</GROUPS>"+strings.ReplaceAll(items, "item", "ARTICLE")+"</T_NEW_CATALOG></BMECAT>", ""),
		likeClean("xlsx", "a.xlsx", workbookOf(t, []any{"Stock"}, nil, header, []any{nil, nil, "pcs"}, one, header, two,
			[]any{"Total", nil, 12}), "",
			"a.xlsx:6: the row repeats the header", "a.xlsx:8: the row is a total"),
		likeClean("zip", "a.zip", zipOf(t, "x/a.xlsx", workbookOf(t, header, one), "b.jsonl", second), ""),
		likeClean("gzip of two members", "a.csv.gz", gzipOf(t, cleanStock[:17])+gzipOf(t, cleanStock[17:]), ""),
		likeClean("standard input", "a.bin", whole, "--format csv <a.bin").reading("-"),
		{
			name: "gzip cut short", setup: tableOf(stockColumns), files: list("a.csv.gz",
				whole[:len(whole)-6]), args: "a.csv.gz",
			status: 1, says: list("a.csv.gz",
				"cut short"), query: "SELECT COUNT(*) FROM @t WHERE qty IS NULL", rows: list("0"),
		},
		{
			name: "a flag for another format", setup: tableOf(stockColumns), files: list("a.jsonl",
				first), args: "a.jsonl --columns a,b",
			status: 2, says: list("--columns is for CSV and xlsx, and a.jsonl is read as jsonl"),
		},
		{
			name: "external entity", setup: tableOf(stockColumns), args: "a.xml", status: 3, rows: cleanStockRows,
			files: list("own.txt", "x", "a.xml",
				`<!DOCTYPE r [<!ENTITY e SYSTEM "own.txt">]><r>`+items+`<item sku="C"><name>&e;</name></item></r>`),
			rejects: list("&e; is not a character"),
		},
		{
			name: "cells", setup: tableOf("ean VARCHAR(20), gap INT, day DATE, qty INT"), args: "a.xlsx", status: 3,
			files: list("a.xlsx", workbookOf(t, []any{"ean", "gap", "day", "qty"},
				[]any{1.2e12, nil, time.Date(2026, 12, 31, 0, 0, 0, 0, time.UTC), 5}, []any{`5", long`, 1, 46081, 2})),
			rows:    list("1200000000000|NULL|2026-12-31|5"),
			rejects: list(`format the column as dates and save it again: "5"", long",1,46081,2`),
		},
	})
}

// reading names another source than the load's file.
func (l fileLoad) reading(source string) fileLoad {
	l.args = source + strings.TrimPrefix(l.args, l.files[0])
	return l
}

func TestRepeatedXMLElements(t *testing.T) {
	const tier = "<tier><price>#</price></tier>"
	late := list("a.xml", "<r>"+series(1500, "<i><id>#</id><tag>t#</tag>"+tier+"</i>\n")+
		"<i><id>0</id><tag>a</tag><tag>b</tag>"+series(2, tier)+"</i></r>")
	const compact = "SELECT id, REPLACE(tag, ' ', ''), REPLACE(tier, ' ', '') FROM @t WHERE id < 2 ORDER BY id"
	arrays := list(`0|["a","b"]|[{"price":"1"},{"price":"2"}]`, `1|["t1"]|[{"price":"1"}]`)
	tryLoads(t, []fileLoad{
		{name: "into a new table", files: late, args: "a.xml", query: compact, rows: arrays, omits: "no column"},
		{
			name: "into JSON columns", setup: tableOf("id INT, tag JSON, tier JSON"), files: late, args: "a.xml",
			query: compact, rows: arrays, omits: "no column",
		},
		{
			name: "into a column for one value", setup: tableOf("id INT, " +
				"price INT"), files: late, args: "a.xml", status: 3,
			query: "SELECT COUNT(*), SUM(id - price) FROM " +
				"@t", rows: list("1500|0"), rejects: list(`1501: tier.price "[\"1\",\"2\"]" is not a number`),
		},
		{
			name: "by position", setup: tableOf("id INT, bulk INT"), files: late, args: "a.xml --map bulk=tier.1.price",
			query: "SELECT id, bulk FROM @t WHERE bulk IS NOT NULL", rows: list("0|2"),
		},
	})
}

func TestSeveralFiles(t *testing.T) {
	differing := list("in/a.csv", "SKU,Unit Price\nA1,1.25\n", "in/b.csv", "qty;unit_price;sku\n7;2,75;B2\n",
		"in/c.jsonl", `{"Sku":"C3","qty":1}`)
	rows := list("A1|1.25|NULL", "B2|2.75|7", "C3|NULL|1")
	var titled []string
	for _, name := range words("a b c d e") {
		titled = append(titled, "in/"+name+".csv", "Stock\n\nsku,qty\n"+name+",1\n")
	}
	tryLoads(t, []fileLoad{
		{name: "into one table", setup: tableOf("sku VARCHAR(9), unit_price DECIMAL(8,2), qty INT"), files: differing,
			args: "in", rows: rows},
		{name: "into a new table", files: differing, args: "in --key sku", rows: rows},
		{
			name: "the last does not fit", setup: tableOf(stockColumns), files: list("a.csv", cleanStock, "b.csv",
				"name,qty\nx,1\n"),
			args: "a.csv b.csv --key sku", status: 2, says: list("b.csv: no field fills the key"),
		},
		{
			name: "one hint for many", setup: tableOf(stockColumns), files: titled, args: "in", query: "SELECT " +
				"COUNT(*) FROM @t", rows: list("5"),
			says: list("in/c.csv: line 3 is the header", "not said again"), omits: "d.csv",
		},
	})
}

func TestEmptyFilesChangeNothing(t *testing.T) {
	var loads []fileLoad
	empty := list("in/a.csv", "", "in/b.csv", "sku,name,qty\n", "in/c.json", "[]", "in/d.jsonl", "\n", "in/e.xml",
		"<items/>",
		"in/f.xlsx", workbookOf(t, []any{"sku", "qty"}))
	for _, mode := range words("append upsert update sync replace") {
		l := fileLoad{
			name: mode, setup: tableOf(stockColumns, "'A1', 'x', 1"), files: empty, args: "in --mode " + mode,
			counts: "none", rows: list("A1|x|1"),
		}
		if mode == "sync" || mode == "replace" {
			l.status, l.says = 1, list("--max-delete")
		}
		loads = append(loads, l)
	}
	tryLoads(t, append(loads, fileLoad{
		name: "a header makes a table", files: list("a.csv",
			"sku,qty\n"), args: "a.csv --key sku", counts: "none", query: "SELECT sku, qty FROM @t",
	}))
}
