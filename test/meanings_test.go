package test

import (
	"net/http"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

func TestTextThatIsNoFieldIsNotGuessedAt(t *testing.T) {
	const renames = `a.csv --exec "sed -u 's/\"raw\"/\"v\"/'"`
	answers := func(text string) string { return `a.csv --exec "sed -u 's/.*/{\"v\":\"` + text + `\"}/'"` }
	load := func(name, declared, file, content, args string, rows ...string) fileLoad {
		return fileLoad{name: name, only: onSQLite, setup: tableOf("v " + declared), files: list(file, content),
			args: args, rows: rows}
	}
	csv := func(name, content, args string, rows ...string) fileLoad {
		return load(name, "DECIMAL(9,3)", "a.csv", "id;raw\n"+content, args, rows...)
	}
	nested := func(name, declared, text string, rows ...string) fileLoad {
		return load(name, declared, "a.jsonl", `{"o":{"p":["`+text+`"]}}`, "a.jsonl --set 'v=o.p[0]'", rows...)
	}
	tryLoads(t, []fileLoad{
		csv("renamed commas", "1;1,234\n2;1,5\n3;2.345\n", renames, "1.234", "1.5", "2345"),
		csv("renamed points", "1;1.234\n2;1.5\n", renames, "1.234", "1.5"),
		csv("renamed point in doubt", "1;1.234\n", renames).stops(`v "1.234"`, "--decimal"),
		csv("renamed in doubt", "1;1,234\n", renames).stops(`v "1,234"`, "--decimal"),
		load("renamed dates", "DATE", "a.csv", "id;raw\n1;03.04.2026\n2;31.12.2026\n", renames, "2026-04-03",
			"2026-12-31"),
		csv("answered comma", "1;2\n", answers("1,234")).stops("--decimal", "JSON number"),
		csv("answered point", "1;2,5\n", answers("1.234")).stops("--decimal"),
		csv("answered as stated", "1;2\n", answers("1,234")+" --decimal ,", "1.234"),
		csv("joined", "1;1,234\n2;1,5\n", `a.csv --set 'v=join(split(raw, " "))'`, "1.234", "1.5"),
		csv("through JSON", "1;1,234\n2;1,5\n", `a.csv --set 'v=fromJSON(toJSON({p: raw})).p'`, "1.234", "1.5"),
		nested("nested comma", "DECIMAL(9,3)", "1,234").stops("--decimal"),
		nested("nested point", "DECIMAL(9,3)", "1.234").stops("--decimal"),
		nested("nested and plain", "DECIMAL(9,3)", "1,5", "1.5"),
		nested("nested as stated", "DECIMAL(9,3)", "1,234", "1.234").with("--decimal ,"),
		nested("nested date", "DATE", "03/04/2026").stops("--date-order"),
		nested("nested date as stated", "DATE", "03/04/2026", "2026-04-03").with("--date-order dmy"),
	})
}

func TestLiveRefusesACommaThatMayStartDecimals(t *testing.T) {
	t.Parallel()
	d := inventoryDesk(t, testkit.NewDatabase(t, testkit.SQLite))
	w := d.startLive(versionedLive)
	update := func(stock string) string { return `{"day":"2026-03-01","sku":"a","version":1,"stock":"` + stock + `"}` }
	w.send(http.StatusUnprocessableEntity, "", update("1,000"))
	w.commit(update("2.000"))
	d.expect("SELECT stock FROM inventory_20260301", "2")
}

func TestRecordsOfAnotherScopeStayOut(t *testing.T) {
	const sync = "a.csv --key sku --scope dist=acme --mode sync --max-delete 9"
	setup := tableOf("dist VARCHAR(9), sku VARCHAR(9), n INT, PRIMARY KEY (dist, sku)", "'acme','A',0", "'acme','B',0",
		"'bolt','B',0")
	mixed := list("a.csv", "dist,sku,n\nacme,A,1\nbolt,A,2\nbolt,B,3\nbolt,,x\n,C,4\n")
	const query = "SELECT * FROM @t ORDER BY 1, 2"
	own := list("acme|A|1", "acme|C|4", "bolt|B|0")
	tryLoads(t, []fileLoad{
		{
			name: "rejected", setup: setup, files: mixed, args: sync, status: 3, omits: "no " +
				"column", query: query, rows: own,
			rejects: list(`3: dist "bolt" is outside --scope dist=acme`, "--where", "--set dist=nil"),
		},
		{name: "filtered", setup: setup, files: mixed, args: sync + ` --where 'dist != "bolt"'`, query: query,
			rows: own},
		{
			name: "another meaning", setup: setup, files: list("a.csv",
				"dist,sku,n\n12 km,A,1\n7 km,C,4\n"), args: sync + " --set dist=nil",
			omits: "no column", query: query, rows: own,
		},
		{name: "a new table", files: list("a.csv", "dist,sku\n12 km,A\n"), args: sync + " --set dist=nil",
			rows: list("acme|A")},
		{
			name: "by another name", files: list("a.csv",
				"from,sku\nacme,A\nbolt,B\n"), args: sync + " --map dist=from", status: 3,
			rows: list("acme|A"), rejects: list(`from "bolt"`),
		},
		{name: "a file's lines", files: list("a.txt", "x\n"), args: "a.txt --mode sync --scope file=a.txt",
			query: "SELECT file, line FROM @t", rows: list("a.txt|1")},
		{
			name: "another file's lines", files: list("b.txt",
				"x\n"), args: "b.txt --mode sync --scope file=a.txt", status: 2,
			says: list(`"b.txt"`, "--name"), omits: "--set",
		},
	})
}

func TestCreatedTableTakesTheSecondFile(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.Write("n.csv", "item,code,price,qty\n1,1,12,1\n2,2,7,1\n")
		d.run(0, words("n.csv --key item")...)
		d.Write("n.csv", "item,code,price,qty\n001,A7,7.55,1\n2,2,7,0.5\n")
		d.refuse(3, words("n.csv --key item"), "widen")
		d.expect("SELECT item, code FROM n ORDER BY 1", "001|A7", "1|1", "2|2")
		d.expect("SELECT price FROM n WHERE code = 'A7'", "7.55")
	})
}

func TestAdviceRoundsAProgramsWeight(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.Write("a.txt", "x\n")
	args := list("a.txt", "--exec", "sed -u s/.*/1.5/")
	d.refuse(3, args, "add --set 'weight=round(weight, 0)'")
	d.run(0, append(args, "--restart", "--set", "weight=round(weight, 0)")...)
	d.expect("SELECT weight FROM weights", "2")
}

func TestFolderLeavesOutTheJobsDatabase(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.Write("a.txt", "x\n")
	d.Run("streamer", words("run . --db my.db")...).Expect(0)
	d.Write("my.db-shm", "\n")
	for _, sources := range list(".", "*", "a.txt my.db") {
		if r := d.run(0, words(sources+" --db my.db")...); r.Read != 1 {
			t.Errorf("%s: read %d lines", sources, r.Read)
		}
	}
	d.refuse(1, words("my.db --db my.db"), "no file to read but the database")
}
