package test

import (
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

// withSource gives a desk the table src, with the even ids from 2 to 1,200 in groups of 100.
func (d *desk) withSource() *desk {
	d.db.Run(d.t, "CREATE TABLE src (id INTEGER PRIMARY KEY, g INT, n INT)",
		"WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM s WHERE i < 600) INSERT INTO src SELECT 2*i, "+
			"(i-1)/100, 0 FROM s")
	return d
}

var (
	inPages  = []string{"--query", "SELECT * FROM src"}
	inGroups = []string{"--query", "SELECT DISTINCT g FROM src ORDER BY g", "--each", "SELECT * FROM src WHERE g = ?"}
)

func TestAResumedQueryLosesNoRowThatItsSourceHas(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		query        []string
		mode, change string
		resumes      bool
	}{
		"the same groups":       {inGroups, "sync", "SELECT 1", true},
		"a new first group":     {inGroups, "sync", "UPDATE src SET g = -1 WHERE id = 1100", false},
		"a new last group":      {inGroups, "sync", "UPDATE src SET g = 9 WHERE id = 1100", true},
		"into a finished group": {inGroups, "replace", "UPDATE src SET g = 0, id = 1 WHERE id = 1100", false},
		"upsert, same groups":   {inGroups, "upsert", "SELECT 1", true},
		"upsert, a new group":   {inGroups, "upsert", "UPDATE src SET g = 9 WHERE id = 1100", false},
		"below the watermark":   {inPages, "sync", "INSERT INTO src VALUES (1, 0, 0)", false},
		"above the last key":    {inPages, "replace", "INSERT INTO src VALUES (9999, 0, 0)", true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := sqliteDesk(t).withSource()
			d.db.Run(t, "CREATE TABLE copy (id INTEGER PRIMARY KEY, g INT, n INT)",
				"INSERT INTO copy SELECT * FROM src")
			args := append(words("--table copy --key id --mode "+c.mode+" --from "+d.db.URL), c.query...)
			d.interrupt(args...)
			d.db.Run(t, c.change)
			if r := d.run(0, args...); r.Resumed > 0 != c.resumes {
				t.Errorf("resumed %d", r.Resumed)
			}
			d.expect("SELECT * FROM src EXCEPT SELECT * FROM copy")
			d.expect("SELECT * FROM copy EXCEPT SELECT * FROM src")
		})
	}
}

func TestAJobThatUpdatesItsOwnSourceDoesNotStartAfresh(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t).withSource()
	args := append(words("--table src --key id --set n=n+1 --from "+d.db.URL), inGroups...)
	d.interrupt(args...)
	d.db.Run(t, "INSERT INTO src VALUES (9999, 9, 0)", "ALTER TABLE src ADD note TEXT")
	d.run(0, args...)
	d.expect("SELECT MIN(n), MAX(n) FROM src WHERE g < 9", "1|1")
}

func TestAStoppedSyncOfItsOwnSourceNeitherDeletesNorDoubles(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t).withSource()
	args := append(words("--table src --key id --mode sync --set n=n+1 --from "+d.db.URL), inPages...)
	d.interrupt(args...)
	d.db.Run(t, "INSERT INTO src VALUES (1, 0, 0)")
	d.refuse(1, args, "--restart")
	d.expect("SELECT COUNT(*), MAX(n) FROM src", "601|1")
}

func TestATableThatAJobCreatedIsNotTakenForAltered(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.Write("p.csv", numbered("sku,price", "S%d,1.50", 600))
		args := words("p.csv --key sku --exec cat")
		d.interrupt(args...)
		if r := d.run(0, args...); r.Resumed == 0 {
			t.Errorf("%+v", r)
		}
	})
}

func TestASyncSparesTheRowsThatARejectSwallowed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		column, from, to string
		status           int
		deleted          int64
	}{
		"too long":                 {"VARCHAR(9)", `S5,"n,1`, `S8,n",1`, 1, 0},
		"too few fields":           {"TEXT", `S5,"n,1`, `S8,n,1"`, 1, 0},
		"refused by the database":  {"TEXT CHECK (length(name) < 9)", `S5,"n,1`, `S8,n",1`, 1, 0},
		"lines that are no record": {"VARCHAR(9)", "S5,\"a long\nname\",1", "S8,n,1", 3, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := sqliteDesk(t)
			d.db.Run(t, "CREATE TABLE p (sku VARCHAR(9) PRIMARY KEY, name "+c.column+", price INT)")
			file := numbered("sku,name,price", "S%d,n,1", 40)
			d.Write("p.csv", file)
			d.run(0, words("p.csv --mode sync")...)
			d.Write("p.csv", strings.NewReplacer("S5,n,1", c.from, "S8,n,1", c.to, "S39,n,1\n", "").Replace(file))
			if r := d.run(c.status, words("p.csv --mode sync --max-delete 9")...); r.Deleted != c.deleted {
				t.Errorf("%+v", r)
			}
		})
	}
}

func TestAResumeMindsTheColumnsThatItFills(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		flags, added   string
		resumes, noted bool
	}{
		"sync":                   {"--mode sync", "name", false, false},
		"a program":              {"--key sku --exec cat", "name", false, false},
		"sync, another column":   {"--mode sync", "other", true, false},
		"append":                 {"", "name", true, true},
		"append, another column": {"", "other", true, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := sqliteDesk(t)
			d.db.Run(t, "CREATE TABLE p (sku VARCHAR(9) PRIMARY KEY)")
			d.Write("p.csv", numbered("sku,name", "S%d,n", 600))
			d.interrupt(words("p.csv " + c.flags)...)
			d.db.Run(t, "ALTER TABLE p ADD "+c.added+" TEXT")
			r := d.run(0, words("p.csv "+c.flags)...)
			if r.Resumed > 0 != c.resumes ||
				strings.Contains(strings.Join(r.Notes, ""), "columns have changed") != c.noted {
				t.Errorf("%+v", r)
			}
			if !c.resumes {
				d.expect("SELECT COUNT(name) FROM p", "600")
			}
		})
	}
}

func TestAJobRecoversFromAProgramsPassingTrouble(t *testing.T) {
	t.Parallel()
	const reject = `{_reject: "down"}`
	for name, c := range map[string]struct{ flags, answer string }{
		"replace":     {"--mode replace", reject},
		"a share":     {"--mode upsert --max-rejects 1% --rate 50", reject},
		"sync":        {"--mode sync --max-delete 0", "null"},
		"a shrinking": {"--mode replace --max-delete 0", "null"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := sqliteDesk(t)
			d.Write("p.csv", numbered("sku", "S%d", 80))
			d.run(0, "p.csv", "--key", "sku")
			args := append(words("p.csv --key sku "+c.flags), "--exec", "jq --unbuffered -cf f.jq")
			d.Write("f.jq", `if .sku == "S0" then `+c.answer+` else {sku} end`)
			mustNotSay(t, d.refuse(1, args), "`streamer rejects")
			d.Write("f.jq", "{sku}")
			d.run(0, append(args, "--rate", "0")...)
			d.expect("SELECT COUNT(*) FROM p", "80")
		})
	}
}

func TestSQLitesExpressionsGetTheWidestTypeOfTheirKind(t *testing.T) {
	t.Parallel()
	from, d := sqliteDesk(t).withSource().db, newDesk(t, testkit.NewDatabase(t, testkit.AnyServer))
	const selection = "SELECT count(*) a, avg(id) b, iif(g = 5, 0.5, 1) c, x'ff' d, '007' e, iif(g = 5, 'x', " +
		"1) f FROM src "
	d.run(0, "--from", from.URL, "--table", "whole", "--query", selection+"GROUP BY g")
	d.run(0, "--from", from.URL, "--table", "grouped", "--query", "SELECT DISTINCT g FROM src", "--each",
		selection+"WHERE g = ?")
	for _, table := range []string{"whole", "grouped"} {
		d.expect("SELECT data_type FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = '"+
			table+"' ORDER BY 1",
			"bigint", "double", "double", "longblob", "longtext", "longtext")
	}
}
