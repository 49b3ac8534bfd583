package target

import (
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/testkit"
)

func TestDescribeNamesTheNextStep(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (client INT, sku VARCHAR(20), note VARCHAR(20), UNIQUE (sku))",
			"CREATE VIEW v AS SELECT * FROM t")
		scoped := job.Target{Table: "t", Mode: job.Upsert, Key: []string{"sku"},
			Scope: []job.Pair{{Column: "Client", Value: "7"}}}
		cases := map[string]job.Target{
			"is a view":                      {Table: "v", Mode: job.Append},
			"has no primary key":             {Table: "t", Mode: job.Upsert},
			"it has client, sku, note":       {Table: "t", Mode: job.Upsert, Key: []string{"ean"}},
			"on exactly (client, sku)":       scoped,
			"need file, line and weight":     {Table: "t", Mode: job.Append, ByLine: true},
			"no table":                       {Table: "missing", Mode: job.Update},
			"that this user may see":         {Table: "missing", Like: "gone", Mode: job.Append},
			"name one with --like":           {Table: "t_{day}", Mode: job.Append},
			"between braces":                 {Table: "t_{day", Like: "t", Mode: job.Append},
			"a number or a date outside the": {Table: "t", Mode: job.Upsert, Key: []string{"sku"}, Version: "note"},
		}
		if testkit.IsMySQL(d.Kind) {
			d.Run(t, "CREATE TABLE old (id INT) ENGINE=MyISAM",
				"CREATE TABLE prefix (sku VARCHAR(20), UNIQUE (sku(5)))")
			cases["ENGINE=InnoDB"] = job.Target{Table: "old", Mode: job.Append}
			cases["covers only part"] = job.Target{Table: "prefix", Mode: job.Upsert, Key: []string{"sku"}}
		}
		db := open(t, d.URL)
		for want, spec := range cases {
			_, err := Describe(t.Context(), db, spec)
			wantError(t, err, want)
		}
		_, err := Describe(t.Context(), db, scoped)
		_, advice, _ := strings.Cut(err.Error(), "add one with ")
		d.Run(t, advice)
		if _, err := Describe(t.Context(), db, scoped); err != nil {
			t.Errorf("after %s: %v", advice, err)
		}
	})
}

func TestLeastPrivileges(t *testing.T) {
	testkit.EachMySQL(t, func(t *testing.T, d testkit.Database) {
		const password = "p@ss/w:rd?#%"
		address, err := url.Parse(d.URL)
		if err != nil {
			t.Fatal(err)
		}
		name := address.Path[max(len(address.Path)-16, 1):]
		user := "'" + name + "'@'127.0.0.1'"
		d.Run(t, "CREATE TABLE t (id INT PRIMARY KEY, n INT)", "CREATE USER "+user+" IDENTIFIED BY '"+password+"'",
			"GRANT SELECT, INSERT ON t TO "+user)
		defer d.Run(t, "DROP USER "+user)
		limited := d
		limited.URL = "mysql://" + name + ":" + password + "@" + address.Host + address.Path
		_, err = Describe(t.Context(), open(t, limited.URL), job.Target{Table: "t", Mode: job.Upsert})
		wantError(t, err, "UPDATE command denied")

		d.Run(t, "CREATE TABLE turn (id INT PRIMARY KEY, batch BIGINT)", "GRANT SELECT, UPDATE ON turn TO "+user,
			"GRANT UPDATE (n) ON t TO "+user)
		r := newRun(t, limited, job.Target{Table: "t", Mode: job.Upsert})
		wantOutcome(t, r.write(rowsOf(numbered(0, minLoadRows, "%d|1")...)), minLoadRows, 0, 0)
		wantOutcome(t, r.write(rowsOf("1|1", "2|2")), 1, 1, 0)
	})
}

func TestCreateIsSafeToRace(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		const pathChars = 760
		integer := column.Type{Kind: column.Integer, Bits: 64}
		columns := []column.Column{{Name: "file", Type: column.Type{Kind: column.Text, Chars: pathChars}},
			{Name: "line", Type: integer}, {Name: "weight", Type: integer}}
		spec := job.Target{Table: "weights", Mode: job.Append, Key: []string{"file", "line"}, ByLine: true}
		dry, err := Create(t.Context(), open(t, d.URL), spec, columns, true)
		if err != nil || dry.Table.Exists || len(dry.Table.Key) != 2 ||
			!strings.Contains(strings.ReplaceAll(dry.DDL, `"`, "`"), "PRIMARY KEY (`file`, `line`)") {
			t.Fatalf("a dry run: %+v, %v", dry, err)
		}
		var wg sync.WaitGroup
		for range 4 {
			db := open(t, d.URL)
			wg.Go(func() {
				if created, err := Create(t.Context(), db, spec, columns, false); err != nil || !created.Table.Exists {
					t.Errorf("got %+v, %v", created, err)
				}
			})
		}
		wg.Wait()
		rows := rowsOf("a|1|1", "A|1|1", "á|1|1", "a |1|1", strings.Repeat("🙂", pathChars)+"|1|1")
		wantOutcome(t, newRun(t, d, spec).write(rows), 5, 0, 0)
	})
}

func TestTypesNeverReachSQLAsSyntax(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		const syntax = "x, extra INT"
		db, spec := open(t, d.URL), job.Target{Table: "t", Mode: job.Append}
		_, err := Create(t.Context(), db, spec, []column.Column{{Name: "a", Type: column.Type{Kind: syntax}}}, false)
		wantError(t, err, "no such type")
		created, err := Create(t.Context(), db, spec, []column.Column{
			{Name: "a` INT, `extra", Type: column.Type{Kind: column.Text, Charset: syntax, Collation: syntax}},
			{Name: "b", Type: column.Type{Kind: column.Enum, Members: []string{`a\') , extra ENUM('b`}}},
		}, false)
		if err != nil || len(created.Table.Columns) != 2 {
			t.Fatalf("got %+v, %v", created, err)
		}
	})
}
