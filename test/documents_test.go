package test

import (
	"strings"
	"testing"
)

func TestNothingButRejectsAndNoTableYet(t *testing.T) {
	tryLoads(t, []fileLoad{
		{
			name: "arrays for records", files: list("a.json", `[["id","name"],[1,"a"]]`), args: "a.json",
			status: 3, counts: "read 2 rejected 2", query: "SELECT 1", rows: list("1"),
			rejects: list("1: the record is not a JSON object", "2: the record is not a JSON object"),
		},
		{
			name: "no JSON", files: list("a.jsonl", "not json\n"), args: "a.jsonl",
			status: 3, counts: "read 1 rejected 1", query: "SELECT 1", rows: list("1"),
			rejects: list("1: not valid JSON"),
		},
	})
}

func TestSyncOfADocumentLosesNoRecord(t *testing.T) {
	const product = "<p><sku>S#</sku><name>N#</name><qty>#</qty></p>\n"
	var stored []string
	for _, n := range words("1 2 3 4 5 6 7 8 9 10 11 12") {
		stored = append(stored, "'S"+n+"', 'N"+n+"', 0")
	}
	most, last := series(11, product), strings.ReplaceAll(product, "#", "12")
	// summed gives the rows, the sum of their quantities, and how many names are as they were.
	const summed = "SELECT COUNT(*), SUM(qty), SUM(CASE WHEN name LIKE 'N%' THEN 1 ELSE 0 END) FROM @t"
	sync := func(name, file, content, flags string, status int, rows string, says ...string) fileLoad {
		return fileLoad{
			name: name, setup: tableOf(stockColumns, stored...), files: list(file, content),
			args: file + " --key sku --mode sync " + flags, status: status, says: says, query: summed, rows: list(rows),
		}
	}
	nested := "<c><cat>" + most + "<cat>" + last + "</cat></cat></c>"
	damaged := func(old, replacement string) string {
		return "<c>" + most + strings.Replace(last, old, replacement, 1) + "</c>"
	}
	groups := `{"items":[` + series(11, `{"sku":"S#","qty":#},`) + `],"sale":[[{"sku":"S12","qty":12}]]}`
	tryLoads(t, []fileLoad{
		sync("a nested group", "a.xml", nested, "", 1, "12|0|12", "a.xml:12: ", "--record p"),
		sync("a nested group, by name", "a.xml", nested, "--record p", 0, "12|78|12"),
		sync("a nested array", "a.json", groups, "", 1, "12|0|12", "--record (items, sale)"),
		sync("a stray character", "a.xml", damaged("</sku>", "</sku>>"), "", 0, "12|78|12"),
		sync("a no-break space", "a.xml", damaged("</sku>", "</sku>\u00a0"), "", 0, "12|78|12"),
		sync("a name twice", "a.xml", damaged("<qty>", "<name>x</name><qty>"), "", 0, "12|78|11"),
	})
}

func TestRecordsAmongOtherLists(t *testing.T) {
	shop := list("a.xml", "<yml_catalog><shop><categories>"+series(60,
		`<category id="#">C#</category>`)+"</categories><offers>"+
		series(2, `<offer id="#"><name>N#</name><qty>#</qty></offer>`)+"</offers></shop></yml_catalog>")
	const row = `<table name="users"><column name="id">#</column><column name="name">N#</column>` +
		`<column name="qty">NULL</column></table>`
	export := `<pma_xml_export><database name="shop">` + series(2, row) + "</database></pma_xml_export>"
	tryLoads(t, []fileLoad{
		{
			name: "the table shows which", setup: tableOf("id INT, name VARCHAR(20), qty INT"), files: shop,
			args: "a.xml",
			rows: list("1|N1|1", "2|N2|2"), says: list("60 of yml_catalog/shop/categories/category"),
		},
		{
			name: "no table", files: shop, args: "a.xml", status: 1, says: list("--record (category, offer)"),
			query: "SELECT 1", rows: list("1"),
		},
		{name: "phpMyAdmin", files: list("a.xml", export), args: "a.xml", rows: list("1|N1|NULL", "2|N2|NULL")},
	})
}
