package test

import (
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

func TestFieldsFindTheirColumns(t *testing.T) {
	const required = "sku VARCHAR(20) PRIMARY KEY, name VARCHAR(50) NOT NULL, qty INT"
	stock := list("a.csv", "sku,qty\nA1,5\nB2,7\n")
	tryLoads(t, []fileLoad{
		{
			name: "a mapped field does not match by name", setup: tableOf(stockColumns), args: "a.csv --map sku=name " +
				"--map 'qty=On hand'",
			files: list("a.csv",
				"name,On hand,colour\nA1,5,red\n"), says: list(`no column for "colour"`), rows: list("A1|NULL|5"),
		},
		{
			name: "JSON paths", setup: tableOf(stockColumns), args: "a.jsonl --map name=text.de --map qty=depots.1.n",
			files: list("a.jsonl",
				`{"sku":"A1","text":{"de":"Käse"},"depots":[{"n":1},{"n":5}]}`), rows: list("A1|Käse|5"),
		},
		{
			name: "the end of an XML path", setup: tableOf(stockColumns), args: "a.xml --map qty=n", omits: "no column",
			files: list("a.xml",
				"<items><item><sku>A1</sku><depot><n>5</n></depot></item></items>"), rows: list("A1|NULL|5"),
		},
		{
			name: "a mapped field that comes late", setup: tableOf(stockColumns), args: "- --format jsonl --map " +
				"qty=offer.n < <(cat a.jsonl)",
			files: list("a.jsonl", series(2000, `{"sku":"#"}`+"\n")+`{"sku":"A1","offer":{"n":5}}`),
			query: "SELECT COUNT(*), SUM(qty) FROM @t", rows: list("2001|5"),
		},
		{
			name: "a mapped field that never comes", setup: tableOf(stockColumns), args: "a.jsonl --map qty=n",
			files: list("a.jsonl", `{"sku":"A1"}`), status: 2, says: list(`there is no field "n"`),
		},
		{name: "no key", setup: tableOf(stockColumns), files: list("a.csv", "qty\n5\n"), args: "a.csv --key sku",
			status: 2, says: list("--map sku=FIELD")},
		{name: "an append lacks a required column", setup: tableOf(required), files: stock, args: "a.csv", status: 2,
			says: list("column name", "NOT NULL")},
		{
			name: "an upsert lacks a required column", setup: tableOf(required,
				"'A1', 'kept', 1"), files: stock, args: "a.csv --key sku",
			status: 3, rows: list("A1|kept|5"), rejects: list("3: "),
		},
	})
}

func TestKeyedLoads(t *testing.T) {
	const scoped = "client INT NOT NULL, seller VARCHAR(9) NOT NULL, sku VARCHAR(9) NOT NULL, qty INT"
	const caseless = "sku VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY, qty INT"
	stock, alike := list("a.csv", "sku,qty\nA1,5\nB2,7\n"), list("a.csv", "sku,qty\nabc,1\nABC,2\nábc,3\n")
	const quantities = "SELECT qty FROM @t"
	tryLoads(t, []fileLoad{
		{
			name: "the last of a key wins", setup: tableOf(stockColumns, "'A1', 'kept', 1"), args: "a.csv --key sku",
			files: list("a.csv", "sku,qty\nA1,2\nB2,3\nA1,4\nB2,5\n"), rows: list("A1|kept|4", "B2|NULL|5"),
		},
		{name: "equal keys in an upsert", only: onServers, setup: tableOf(caseless), files: alike,
			args: "a.csv --key sku", query: quantities, rows: list("3")},
		{
			name: "equal keys in an append", only: onServers, setup: tableOf(caseless), files: alike, args: "a.csv",
			status: 3, query: quantities, rows: list("1"), rejects: list("3: ", "4: "),
		},
		{
			name: "equal keys in SQLite", only: onSQLite, args: "a.csv --key sku",
			setup: tableOf("sku TEXT COLLATE NOCASE PRIMARY KEY, qty INT"), files: alike, query: quantities +
				" ORDER BY 1", rows: list("2", "3"),
		},
		{
			name: "a second unique index", setup: tableOf(stockColumns+", UNIQUE (name)",
				"'A1', 'Tea', 1"), args: "a.csv --key sku",
			files: list("a.csv", "sku,name,qty\nB2,Tea,2\nC3,Jam,3\n"), status: 3, rows: list("A1|Tea|1",
				"C3|Jam|3"), rejects: list("B2,Tea,2"),
		},
		{
			name: "update", setup: tableOf(stockColumns, "'A1', 'kept', 1"), files: stock, args: "a.csv --mode update",
			counts: "read 2 written 1 unmatched 1", rows: list("A1|kept|5"),
		},
		{
			name: "scope", setup: tableOf(scoped+", UNIQUE (client, seller, sku)", "7, 'acme', 'A1', 1",
				"8, 'acme', 'A1', 1"), files: stock,
			args: "a.csv --key sku --scope client=7 --scope seller=acme", query: "SELECT * FROM @t ORDER BY client, " +
				"sku",
			rows: list("7|acme|A1|5", "7|acme|B2|7", "8|acme|A1|1"),
		},
		{
			name: "each scope is a job", setup: tableOf(scoped), files: stock, query: "SELECT client, " +
				"COUNT(*) FROM @t GROUP BY 1 ORDER BY 1",
			args: "a.csv --scope client=7 --scope seller=a; " +
				"streamer run --json --table @t a.csv --scope client=8 --scope seller=a", rows: list("7|2", "8|2"),
		},
		{
			name: "scope with no index", setup: tableOf(scoped), files: stock, args: "a.csv --key sku --scope " +
				"client=7 --scope seller=acme",
			status: 2, says: list("UNIQUE", "client", "seller"),
		},
		{
			name: "a sync spares a ragged row's key", setup: tableOf(stockColumns, "'A1', 'x', 1", "'C3', 'kept', 1",
				"'D4', 'gone', 1"),
			files: list("a.csv", cleanStock+"C3,Jam, red,2\n"), args: "a.csv --mode sync --max-delete 1", status: 3,
			rows: append(list(cleanStockRows...), "C3|kept|1"), rejects: list("4: the row has 4 fields"),
		},
		{
			name: "a sync deletes nothing after two rows in one", setup: tableOf(stockColumns, "'D4', 'kept', 1"),
			files: list("a.csv", cleanStock+"C3,Jam,2D4,Oil,3\n"), args: "a.csv --mode sync --max-delete 1", status: 3,
			says: list("no rows were deleted"), rows: append(list(cleanStockRows...),
				"D4|kept|1"), rejects: list("4: the row has 5 fields"),
		},
		{
			name: "the same documents again", setup: tableOf("id INT PRIMARY KEY, doc JSON"),
			files: list("a.jsonl", `{"id":1,"doc":{"zz":[1.50,2.0,1e3],"a":"K\u00e4se \/ <b>"}}`),
			args:  "a.jsonl --key id; streamer run --json --table @t a.jsonl --key id", counts: "read 1 unchanged " +
				"1", query: "SELECT id FROM @t", rows: list("1"),
		},
	})
}

func TestRejectsCostOnlyThemselves(t *testing.T) {
	guarded := list("CREATE TABLE @t_kinds (kind INT PRIMARY KEY)", "INSERT INTO @t_kinds VALUES (1)",
		"CREATE TABLE @t (id INT PRIMARY KEY, kind INT, qty INT CHECK (qty >= 0), "+
			"FOREIGN KEY (kind) REFERENCES @t_kinds (kind))")
	found := fileLoad{
		files: list("a.csv",
			"id,kind,qty\n1,1,1\n1,1,2\n2,9,1\n3,1,-1\n4,1,13\n5,1,x\n6,1,6\n"), args: "a.csv", status: 3,
		rows: list("1|1|1", "6|1|6"), rejects: list(": 1,1,2", ": 2,9,1", ": 3,1,-1", "unlucky",
			`7: qty "x" is not a number: 5,1,x`),
	}
	server, file := found.on(onServers), found.on(onSQLite)
	server.name, server.setup = "found by a server", append(list(guarded...),
		"CREATE TRIGGER @t_check BEFORE INSERT ON @t FOR EACH ROW "+
			"IF NEW.qty = 13 THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'unlucky'; END IF")
	file.name, file.setup = "found by SQLite", append(list(guarded...), "CREATE TRIGGER @t_check BEFORE INSERT ON @t "+
		"WHEN NEW.qty = 13 BEGIN SELECT RAISE(ABORT, 'unlucky'); END")
	two := list("a.csv", cleanStock+"C3,x,y\nD4,x,z\n")
	tryLoads(t, []fileLoad{
		server, file,
		{name: "at the limit", setup: tableOf(stockColumns), files: two, args: "a.csv --max-rejects 50%", status: 3,
			rows: cleanStockRows, rejects: list("4: ", "5: ")},
		{name: "past the limit", setup: tableOf(stockColumns), files: two, args: "a.csv --max-rejects 1", status: 1,
			says: list("--max-rejects 1", `a.csv:4: qty "y"`)},
		{
			name: "a small wrong file", setup: tableOf(stockColumns), files: list("a.csv",
				"sku,qty\n"+series(20, "#,x#\n")), args: "a.csv",
			status: 1, says: list("20 of 20 records", `a.csv:2: qty "x1" is not a number`),
		},
		{
			name: "a large wrong file", setup: tableOf(stockColumns), files: list("a.csv",
				"sku,qty\n"+series(100_000, "#,x\n")), args: "a.csv",
			status: 1, says: list("look wrong", "--max-rejects 100%"), omits: "100000 of",
		},
	})
}

func TestRejectsAreListedAndExported(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, "CREATE TABLE a ("+stockColumns+")")
		d.Write("a.csv", cleanStock+"=C3,Jam,x\n")
		d.run(3, "a.csv")
		for flag, want := range map[string]string{
			"a.csv":     "a.csv:4: qty \"x\" is not a number\n    =C3,Jam,x\n",
			"--csv":     "source,line,reason,text\na.csv,4,\"qty \"\"x\"\" is not a number\",\"'=C3,Jam,x\"\n",
			"--records": "sku,name,qty\n=C3,Jam,x\n",
		} {
			if got := d.Run("streamer", "rejects", "--db", d.db.URL, flag).Expect(0).Stdout(); got != want {
				t.Errorf("%s: got %q, want %q", flag, got, want)
			}
		}
	})
}

func TestShardedTables(t *testing.T) {
	const sharded = "a.csv --table '@t_{day}' --like @t"
	tryLoads(t, []fileLoad{
		{
			name: "by date", setup: tableOf("sku VARCHAR(9) PRIMARY KEY, qty INT"), args: sharded + " --key sku",
			files: list("a.csv",
				"day,sku,qty\n31.12.2026,A,1\n01.02.2027,A,2\n2026-12-31,A,3\nx`; DROP TABLE y,A,4\n"), status: 3,
			query: "SELECT a.qty, b.qty FROM @t_20261231 a, @t_20270201 b", rows: list("3|2"), rejects: list("5: " +
				""), omits: "no column",
		},
		{
			name: "like another", setup: tableOf(stockColumns), files: list("a.csv",
				cleanStock), args: "a.csv --table @t_new --like @t",
			query: "SELECT * FROM @t_new ORDER BY 1", rows: cleanStockRows,
		},
		{
			name: "too many", only: onSQLite, setup: tableOf("sku INT"), files: list("a.csv",
				"day,sku\n"+series(5000, "k#,#\n")), args: sharded,
			status: 1, says: list("tables"),
		},
	})
}

func TestDryRunWritesNothing(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.Write("a.csv", "Art;Preis\nA1;12,55\nB2\n")
		p := d.refuse(3, words("a.csv --dry-run --map sku=Art --key sku"), `csv, separator ";"`, "CREATE TABLE",
			"12.55", "rejected 1\n  a.csv:3")
		if !strings.Contains(strings.Join(words(p.Stdout()), " "), "sku Art A1") {
			t.Fatalf("no mapping in %s", p)
		}
		d.refuse(0, list("a.csv", "--dry-run", "--exec", "touch started"), "12,55")
		d.Script("test ! -e started").Expect(0)
		tables := "SHOW TABLES"
		if d.db.Kind == testkit.SQLite {
			tables = "SELECT name FROM sqlite_master"
		}
		d.expect(tables)
	})
}
