package test

import (
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

func TestNamesOfFields(t *testing.T) {
	const mixed = `{"sku":"A1","name":"Käse","qty":5}` + "\n" + `{"SKU":"B2","Name":"Tea","Qty":7}`
	late := strings.Repeat(`{"sku":"x"}`+"\n", 1000) + mixed
	created := func(name, file, content, flags string, says ...string) fileLoad {
		l := likeClean(name, file, content, flags, says...)
		l.setup, l.only = nil, onSQLite
		return l
	}
	tryLoads(t, []fileLoad{
		likeClean("JSON in mixed case", "a.jsonl", mixed, "--where 'qty > 1'"),
		created("JSON in mixed case, into a new table", "a.jsonl", mixed, ""),
		{
			name: "mixed case after the first records", only: onSQLite, files: list("a.jsonl",
				late), args: `a.jsonl --where 'sku != "x"'`,
			counts: "read 1002 filtered 1000 written 2", rows: cleanStockRows,
		},
		{
			name: "fields that only expressions use", only: onSQLite, setup: tableOf(stockColumns),
			files: list("a.csv", "sku,name,In Boxes,Kind,spare\nA1,Käse,1,x,\nB2,Tea,3,x,\n"),
			args:  `a.csv --set qty=in_boxes+4 --where 'kind == "x"'`, says: list(`no column for "spare";`),
			omits: "Kind", rows: cleanStockRows,
		},
		{
			name: "a header of words for a new table", only: onSQLite, files: list("a.csv",
				"bolt,steel\nnut,brass\n"), args: "a.csv",
			says: list("could be a record", "columns bolt, steel", "--columns"), rows: list("nut|brass"),
		},
		{
			name: "a word above numbers, with named fields", only: onSQLite, files: list("a.csv",
				"bolt,ask\nnut,3\n"), args: "a.csv --columns name,price",
			says: list("is read as a record"), rows: list("bolt|ask", "nut|3"),
		},
	})
}

func TestLongestKeyOfACreatedTable(t *testing.T) {
	key := strings.Repeat("x", 768)
	tryLoads(t, []fileLoad{
		{name: "at the limit", files: list("a.csv", "k,v\n"+key+",1\n"), args: "a.csv --key k", rows: list(key + "|1")},
		{
			name: "past it", only: testkit.IsMySQL, files: list("a.csv", "k,v\nx"+key+",1\n"), args: "a.csv --key k",
			status: 2, says: list("768 characters"), query: "SELECT 1 FROM DUAL WHERE 0",
		},
	})
}
