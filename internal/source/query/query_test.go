package query

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/db/dialects"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/testkit"
)

type valueCase struct {
	declared, literal, want string
	kind                    record.Kind
}

var serverValues = []valueCase{
	{"BIGINT UNSIGNED", "18446744073709551615", "18446744073709551615", record.Number},
	{"TINYINT(1)", "7", "7", record.Number},
	{"DECIMAL(65,30)", "-1.000000000000000000000000000001", "-1.000000000000000000000000000001", record.Number},
	{"DECIMAL(6,2) ZEROFILL", "0.5", "0.50", record.Number},
	{"FLOAT", "1.2345678", "1.2345678", record.Number},
	{"DOUBLE", "0.30000000000000004", "0.30000000000000004", record.Number},
	{"BIT(64)", "18446744073709551615", "18446744073709551615", record.Number},
	{"BIT(9)", "49", "49", record.Number},
	{"YEAR", "2155", "2155", record.Number},
	{"BLOB", "x'00ff5c0a'", "\x00\xff\\\n", record.Bytes},
	{"VARCHAR(5) COLLATE utf8mb4_bin", "'😀'", "😀", record.Text},
	{"CHAR(5) CHARACTER SET latin1", "'é€'", "é€", record.Text},
	{"ENUM('a','b')", "'b'", "b", record.Text},
	{"SET('a','b')", "'b,a'", "a,b", record.Text},
	{"JSON", `'{"a": 9007199254740993}'`, `{"a": 9007199254740993}`, record.JSON},
	{"TIME(2)", "'-838:59:58.5'", "-838:59:58.50", record.Time},
	{"DATE", "'0000-00-00'", "0000-00-00", record.Time},
	{"TIMESTAMP(3) NULL", "'2026-01-02 05:04:05.6'", "2026-01-02 03:04:05.600", record.Time},
	{"INT", "NULL", "NULL", record.Null},
}

var postgresValues = []valueCase{
	{"numeric", "1.500000000000000000000000000000000010", "1.500000000000000000000000000000000010", record.Number},
	{"numeric", "'NaN'", "NaN", record.Time},
	{"real", "1.2345678", "1.2345678", record.Number},
	{"float8", "0.30000000000000004", "0.30000000000000004", record.Number},
	{"boolean", "true", "true", record.Bool},
	{"bytea", `'\x00ff5c0a'`, "\x00\xff\\\n", record.Bytes},
	{"char(5)", "'é'", "é", record.Text},
	{"jsonb", `'{"a": 1.10000000000000000001}'`, `{"a": 1.10000000000000000001}`, record.JSON},
	{"timestamptz", "'2026-01-02 05:04:05.6+02'", "2026-01-02 03:04:05.6", record.Time},
	{"timestamptz", "'1800-01-01 00:00:00+00'", "1800-01-01 00:00:00", record.Time},
	{"date", "'infinity'", "infinity", record.Time},
	{"interval", "'P1DT2H'", "1 day 02:00:00", record.Text},
	{"int[]", "'{{1,2},{3,NULL}}'", "[[1,2],[3,null]]", record.JSON},
	{"text[]", `ARRAY['NULL', NULL, 'a"\,', '']`, `["NULL",null,"a\"\\,",""]`, record.JSON},
	{"timestamptz(0)[]", "'{2026-07-01 00:00+00}'", `["2026-07-01 00:00:00"]`, record.JSON},
	{"vector(2)", "'[0.1,25]'", "[0.1,25]", record.JSON},
}

var sqliteValues = []valueCase{
	{"INT", "9223372036854775807", "9223372036854775807", record.Number},
	{"INT", "'many'", "many", record.Text},
	{"REAL", "0.1 + 0.2", "0.30000000000000004", record.Number},
	{"DECIMAL_TEXT(30,3)", "'1.230'", "1.230", record.Number},
	{"DATETIME", "'2026-01-02 03:04:05'", "2026-01-02 03:04:05", record.Time},
	{"DATETIME", "'2026-01-02T03:04:05+02:00'", "2026-01-02T03:04:05+02:00", record.Text},
	{"JSON", "'[1]'", "[1]", record.JSON},
	{"BLOB", "x''", "", record.Bytes},
	{"TEXT", "''", "", record.Text},
}

func TestValuesArriveExactly(t *testing.T) {
	eachFlavor(t, func(t *testing.T, db testkit.Database) {
		cases := sqliteValues
		if db.Kind == testkit.Postgres {
			cases = postgresValues
			for _, setting := range []string{
				"timezone = 'Asia/Kolkata'", "extra_float_digits = 0", "bytea_output = escape", "DateStyle = German",
				"IntervalStyle = sql_standard",
			} {
				db.Run(t, "ALTER DATABASE "+db.Name+" SET "+setting)
			}
		} else if db.Kind != testkit.SQLite {
			cases = serverValues
			db.SetMaxOpenConns(1)
			db.Run(t, "SET sql_mode = 'STRICT_ALL_TABLES', time_zone = '+02:00'")
		}
		columns, literals := "id INTEGER PRIMARY KEY", "1"
		for i, c := range cases {
			columns += ", c" + string(rune('a'+i)) + " " + c.declared
			literals += ", " + c.literal
		}
		db.Run(t, "CREATE TABLE t ("+columns+")", "INSERT INTO t VALUES ("+literals+")")
		for _, text := range []string{"SELECT * FROM t", "SELECT * FROM t LIMIT 5",
			"SELECT b.* FROM t a LEFT JOIN t b USING (id)"} {
			r := open(t, job.Query{From: db.URL, SQL: text}, job.Watermark{})
			row := r.rest()[0]
			for i, c := range cases {
				if row[i+1] != c.want || r.kinds[i+1] != c.kind {
					t.Errorf("%s: %s gives %q of kind %d, want %q of kind %d", text, c.declared, row[i+1], r.kinds[i+1],
						c.want, c.kind)
				}
			}
		}
	})
}

func TestExpressionsArriveExactly(t *testing.T) {
	eachFlavor(t, func(t *testing.T, db testkit.Database) {
		db.Run(t, "CREATE TABLE t (b BIT(9), j JSON, d DATETIME(2), p DECIMAL(8,2))",
			`INSERT INTO t VALUES (49, '{"a": 1}', '2026-01-02', 1.5)`)
		for text, want := range map[string]string{
			"SELECT MAX(b) FROM t":                                         "49",
			"SELECT IFNULL(b, b) FROM t":                                   "49",
			"SELECT b FROM t UNION SELECT b FROM t":                        "49",
			"SELECT JSON_EXTRACT(j, '$.a') FROM t":                         "1",
			"SELECT MAX(d) FROM t":                                         "2026-01-02 00:00:00.00",
			"SELECT SUM(p) / 4 FROM t":                                     "0.375000",
			"SELECT CONCAT('" + strings.Repeat("x", 70) + "', '') IS NULL": "0",
		} {
			if got := open(t, job.Query{From: db.URL, SQL: text}, job.Watermark{}).rest()[0][0]; got != want {
				t.Errorf("%s gives %q, want %q", text, got, want)
			}
		}
	}, mysqls...)
}

func TestLayoutHasTheSourcesTypes(t *testing.T) {
	eachFlavor(t, func(t *testing.T, db testkit.Database) {
		db.Run(t, `CREATE TABLE t (id MEDIUMINT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
			s VARCHAR(7) COLLATE latin1_bin NOT NULL, p DECIMAL(8,2))`,
			"CREATE TABLE u (id INT NOT NULL, e ENUM('it''s','b') COLLATE utf8mb4_bin NOT NULL)")
		if key := open(t, job.Query{From: db.URL, SQL: "SELECT * FROM t LIMIT 5"},
			job.Watermark{}).Layout().Key; !slices.Equal(key, []string{"id"}) {
			t.Errorf("the key is %q", key)
		}
		layout := open(t, job.Query{From: db.URL, SQL: `SELECT t.id, s AS name, x.e, CONCAT(s, s) AS s, p * p AS p
			FROM t LEFT JOIN u x ON x.id = t.id`}, job.Watermark{}).Layout()
		want := []column.Column{
			{Name: "id", Type: column.Type{Kind: column.Integer, Bits: 24, Unsigned: true}},
			{Name: "name", Type: column.Type{Kind: column.Text, Chars: 7, Charset: "latin1", Collation: "latin1_bin"}},
			{Name: "e", Type: column.Type{Kind: column.Enum, Members: []string{"it's", "b"}, Collation: "utf8mb4_bin"},
				Nullable: true},
			{Name: "s", Type: column.Type{Kind: column.Text}, Nullable: true},
			{Name: "p", Type: column.Type{Kind: column.Decimal, Precision: 16, Scale: 4}, Nullable: true,
				Exact: true},
		}
		if !reflect.DeepEqual(layout.Columns, want) || layout.Key != nil {
			t.Errorf("got key %q and\n%+v, want\n%+v", layout.Key, layout.Columns, want)
		}
	}, mysqls...)
}

func TestMistakesAreNamed(t *testing.T) {
	eachFlavor(t, func(t *testing.T, db testkit.Database) {
		orders(t, db, 3)
		for want, spec := range map[string]job.Query{
			"two columns named id":     {SQL: "SELECT * FROM orders a JOIN orders b ON a.id = b.id"},
			"--query takes one SELECT": {SQL: "DELETE FROM orders"},
			"--each takes one SELECT":  {SQL: "SELECT 1", Each: "SELECT ?; DELETE FROM orders"},
			"one --arg for each ?":     {SQL: "SELECT * FROM orders WHERE id > ?"},
			"has 1 of ? and needs 2":   {SQL: "SELECT id, shop FROM orders", Each: "SELECT ?"},
			"--per-group needs --each": {SQL: "SELECT 1", PerGroup: true},
			"nowhere":                  {SQL: "SELECT * FROM nowhere"},
		} {
			spec.From = db.URL
			_, err := tryOpen(t, spec, job.Watermark{})
			wantError(t, err, want)
		}
	})
}

func TestTheConnectionOnlyReads(t *testing.T) {
	db := testkit.NewDatabase(t, testkit.MariaDB)
	orders(t, db, 3)
	db.Run(t, "CREATE FUNCTION wipe() RETURNS INT DETERMINISTIC BEGIN DELETE FROM orders; RETURN 1; END")
	r, err := tryOpen(t, job.Query{From: db.URL, SQL: "SELECT wipe()"}, job.Watermark{})
	if err == nil {
		_, err = r.Cut(t.Context(), roomy)
	}
	if wantError(t, err, "READ ONLY"); db.Value(t, "SELECT COUNT(*) FROM orders") != "3" {
		t.Error("the query deleted rows")
	}
}

func TestNames(t *testing.T) {
	db, other := testkit.NewDatabase(t, testkit.AnyServer), testkit.NewDatabase(t, testkit.AnyServer)
	name := func(spec job.Query) string {
		s, err := New(t.Context(), spec)
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		return s.ID().Name
	}
	const text = "SELECT * FROM orders WHERE id > ?"
	names := []string{
		name(job.Query{From: db.URL, SQL: text, Args: []string{"1"}}),
		name(job.Query{From: db.URL, SQL: text, Args: []string{"2"}}),
		name(job.Query{From: other.URL, SQL: text, Args: []string{"1"}}),
		name(job.Query{From: db.URL, SQL: text + " + 1", Args: []string{"1"}}),
		name(job.Query{From: db.URL, SQL: text, Args: []string{"1"}, Each: text}),
	}
	if !regexp.MustCompile(`^` + db.Name + `\.orders#[0-9a-f]{12}$`).MatchString(names[0]) {
		t.Errorf("the name is %q", names[0])
	}
	if again := name(job.Query{From: db.URL, SQL: " " + text + ";\n", Args: []string{"1"},
		By: []string{"id"}}); again != names[0] {
		t.Errorf("the same query is %q and %q", names[0], again)
	}
	if slices.Sort(names); len(slices.Compact(slices.Clone(names))) != len(names) {
		t.Errorf("two queries share a name: %q", names)
	}

	_, err := New(t.Context(), job.Query{From: strings.Replace(db.URL, "@", ":s3cret@", 1), SQL: "SELECT 1"})
	if wantError(t, err, "check the user and the password"); strings.Contains(err.Error(), "s3cret") {
		t.Errorf("the password is in %v", err)
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{
		"SELECT a.*, `b``` c, 'x\\'?' FROM s.t AS a JOIN (SELECT ?) u ORDER BY a.b LIMIT 1; -- ?",
		`SELECT [a], "" FROM "t" /* ? */ ORDER`, "SELECT . FROM . ORDER BY ,", "(SELECT 1))",
		`WITH w AS (TABLE ONLY t) SELECT $$?$$, x[1] FROM w, "v" WHERE a BETWEEN ? AND ? OR b = ?`,
	} {
		for dialect := range uint8(3) {
			f.Add(text, dialect)
		}
	}
	var syntaxes []*db.Syntax
	for _, url := range []string{"never.db", "mysql://app@127.0.0.1/never", "postgres://app@127.0.0.1/never"} {
		database, err := dialects.Open(db.Options{URL: url}) // which does not connect
		if err != nil {
			f.Fatal(err)
		}
		syntaxes = append(syntaxes, &database.Syntax)
	}
	f.Fuzz(func(t *testing.T, text string, dialect uint8) {
		s, err := parse(queryFlag, text, syntaxes[int(dialect)%len(syntaxes)])
		if err != nil {
			return
		}
		if !strings.HasPrefix(text, s.text) || s.params > strings.Count(text, "?") || s.plain && len(s.tables) != 1 {
			t.Errorf("%q is read as %+v", text, s)
		}
		// A table that the search missed could be the target, read with no protection.
		if s.plain && !has(tokenize(text, s.syntax), "TABLE") && len(s.tableNames(s.text)) == 0 {
			t.Errorf("%q selects from %v, which is not found", text, s.tables[0].name)
		}
		s.columnNames("a")
		s.groupColumns(s.params / 2)
	})
}
