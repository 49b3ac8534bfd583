package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

// postgresTypes holds two values of each of many types.
var postgresTypes = [][3]string{
	{"smallint", "-32768", "32767"}, {"bigint", "-9223372036854775808", "0"},
	{"numeric", "12.50", "1e-20"}, {"numeric(8,2)", "-0.01", "7"},
	{"real", "0.1", "16777216"}, {"float8", "0.30000000000000004", "1e300"}, {"boolean", "true", "false"},
	{"text", `E'tab\t\\N\r\n"''🙂'`, "''"}, {"varchar(4)", "'a  '", "'NULL'"}, {"char(4)", "'é'", "''"},
	{"bytea", `'\x005cff'`, "''"}, {"uuid", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "NULL"},
	{"json", `'{"b":1, "a":2}'`, "'[]'"}, {"jsonb", `'{"a": [1.5, "é"]}'`, `'"text"'`},
	{"date", "'0001-01-01'", "'9999-12-31'"}, {"timestamp", "'2026-03-29 02:30:00.12'", "'1000-01-01'"},
	{"timestamptz", "'2026-10-25 00:30:00+00'", "'2100-01-01 00:00:00.000001+00'"},
	{"time", "'24:00'", "'01:02:03.4'"}, {"interval", "'1 mon -2 days 03:00:00.5'", "'0'"},
	{"inet", "'10.0.0.1/8'", "'::1'"}, {"int4range", "'[1,3)'", "'empty'"}, {"bit(3)", "'101'", "'000'"},
	{"int[]", "'{{1,2},{NULL,4}}'", "'{}'"}, {"text[]", `ARRAY['NULL', NULL, '{"\,''}', '']`, "'{a}'"},
	{"timestamptz(0)[]", "'{2026-07-01 00:00+00}'", "'{}'"}, {"bytea[]", `ARRAY['\x00'::bytea]`, "'{}'"},
	{"ENUM('z', 'a')", "'z'", "'a'"}, {"vector(2)", "'[0.1,-2]'", "'[0,1e-3]'"},
}

func postgresDesk(t *testing.T) *desk { return newDesk(t, testkit.NewDatabase(t, testkit.Postgres)) }

// fill makes the table a, whose rows hold each of two values of some types, and NULL, over and over.
func (d *desk) fill(types [][3]string, count int) {
	columns, rows := "id INT PRIMARY KEY", make([]string, count)
	for id := range rows {
		rows[id] = fmt.Sprint(id)
	}
	for i, c := range types {
		columns += fmt.Sprintf(", c%d %s", i, c[0])
		for id := range rows {
			rows[id] += ", " + []string{c[1], c[2], "NULL"}[id%3]
		}
	}
	d.db.Run(d.t, "CREATE TABLE a ("+columns+")",
		"INSERT INTO a VALUES ("+strings.Join(rows, "), (")+")")
}

// copyTable copies the table a into the desk's database.
func (d *desk) copyTable(from testkit.Database, table string, flags ...string) testkit.Receipt {
	d.t.Helper()
	return d.run(0, append(flags, "--from", from.URL, "--query", "SELECT * FROM a", "--table", table)...)
}

// expectSame compares a table with the table a.
func (d *desk) expectSame(table string) {
	d.t.Helper()
	const all = "SELECT * FROM %s ORDER BY id"
	got, want := d.db.Rows(d.t, fmt.Sprintf(all, table)), d.db.Rows(d.t, fmt.Sprintf(all, "a"))
	if !slices.EqualFunc(got, want, slices.Equal) {
		d.t.Fatalf("%s has\n%q\nand a\n%q", table, got[:min(len(got), 2)], want[:2])
	}
}

func TestACopyWithinPostgresKeepsTypesAndValues(t *testing.T) {
	t.Parallel()
	d := postgresDesk(t)
	d.fill(append(slices.Clone(postgresTypes), [][3]string{
		{"numeric", "'NaN'", "'-Infinity'"}, {"float8", "'NaN'", "'Infinity'"}, {"real[]", "'{NaN,0.1}'", "'{}'"},
		{"timestamptz", "'infinity'", "'-infinity'"}, {"date", "'infinity'", "NULL"},
		{"jsonb", "'1.00000000000000000000001'", "'1.00000000000000000000002'"},
		{"jsonb[]", `ARRAY['"123"', 'null', NULL]::jsonb[]`, `ARRAY['[1, 2]', '"x"']::jsonb[]`},
		{"tstzrange", "'[2026-07-01 12:00Z,)'", "'empty'"}, {"timetz", "'1:02:03.4-04:30'", "'24:00Z'"},
		{"tsvector", "''", "'none'"},
	}...), 300)
	d.db.Run(t, "ALTER DATABASE "+d.db.Name+" SET timezone = 'Europe/Berlin'")
	d.copyTable(d.db, "b")
	d.expectSame("b")
	const types = "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '%s'::regclass"
	d.expect(fmt.Sprintf(types+" EXCEPT "+types, "a", "b"))
	// Each row in turn takes the values of the next, by one statement and then by one for each row.
	for _, trigger := range []string{"SELECT 1", "CREATE TRIGGER idle BEFORE UPDATE ON b FOR EACH ROW NULL"} {
		d.db.Run(t, trigger, "UPDATE a SET id = id + 1000", "UPDATE a SET id = (id + 1 - 1000) % 300")
		if r := d.copyTable(d.db, "b", "--key", "id"); r.Changed != 300 {
			t.Fatalf("got %+v", r)
		}
		d.expectSame("b")
		if r := d.copyTable(d.db, "b", "--key", "id"); r.Unchanged != 300 {
			t.Fatalf("got %+v", r)
		}
	}
}

// The way back is into the original's own types.
func TestCopiesGoThereAndBackAgain(t *testing.T) {
	t.Parallel()
	t.Run("from postgres", func(t *testing.T) {
		testkit.EachDatabaseBut(t, testkit.Postgres, func(t *testing.T, db testkit.Database) {
			home, away := postgresDesk(t), newDesk(t, db)
			types := slices.DeleteFunc(slices.Clone(postgresTypes), func(c [3]string) bool { return c[0] == "json" })
			types[2] = [3]string{"numeric(40,30)", "12.50", "1e-20"} // MySQL has no numeric without a scale
			home.fill(types, 3)
			away.copyTable(home.db, "a")
			home.copyTable(db, "b", "--like", "a")
			home.expectSame("b")
		})
	})
	t.Run("to postgres", func(t *testing.T) {
		testkit.EachMySQL(t, func(t *testing.T, db testkit.Database) {
			home, away := newDesk(t, db), postgresDesk(t)
			home.fill([][3]string{
				{"TINYINT(1)", "7", "-1"}, {"INT UNSIGNED", "4294967295", "0"}, {"BIT(1)", "1", "0"},
				{"BIGINT UNSIGNED", "18446744073709551615", "0"}, {"BIT(64)", "18446744073709551615", "49"},
				{"DECIMAL(65,30)", "-1.000000000000000000000000000001", "0"}, {"FLOAT", "1.2345678", "0"},
				{"VARCHAR(5) CHARACTER SET latin1", "'é€'", "''"}, {"BINARY(2)", "x'5c'", "x'ff00'"},
				{"SET('a','b')", "'a,b'", "''"}, {"ENUM('z','a')", "'z'", "'a'"}, {"YEAR", "2155", "0"},
				{"TIME(1)", "'-838:59:58.5'", "'00:00:00'"}, {"DATETIME(3)", "'9999-12-31 23:59:59.5'", "NULL"},
				{"TIMESTAMP NULL", "'2026-10-25 00:30:00'", "NULL"}, {"JSON", `'{"a": 1}'`, "'[]'"},
			}, 3)
			away.copyTable(db, "a")
			away.expect("SELECT string_agg(format_type(atttypid, atttypmod), ', ' ORDER BY attnum) FROM pg_attribute "+
				"WHERE attrelid = 'a'::regclass AND attnum > 1", "smallint, bigint, boolean, numeric(20,0), "+
				"numeric(20,0), numeric(65,30), real, character varying(5), bytea, text, text, smallint, interval, "+
				"timestamp(3) without time zone, timestamp(0) with time zone, jsonb")
			home.copyTable(away.db, "b", "--like", "a")
			home.expectSame("b")
		})
	})
}

func TestPostgresAltersNoValueSilently(t *testing.T) {
	t.Parallel()
	d := postgresDesk(t)
	d.db.Run(t, "CREATE DOMAIN cents AS numeric(5,2) CHECK (VALUE > 0)", "CREATE DOMAIN price AS cents")
	for i, c := range []struct{ declared, good, stored, bad, reason string }{
		{"numeric(5,2)", `1.5`, "1.50", `1.005`, "more than 2 decimals"},
		{"price", `1.5`, "1.50", `1.005`, "more than 2 decimals"},
		{"price", `1.5`, "1.50", `-1`, "cents_check"},
		{"price[]", `[1.5]`, "{1.50}", `[1.005]`, "more than 2 decimals"},
		{"int[]", `"{1,2}"`, "{1,2}", `[[1],[2,3]]`, "malformed array"},
		{"timestamp(0)", `"2026-01-01T10:00:00+02:00"`, "2026-01-01 08:00:00", `"2026-01-01 23:59:59.6"`, "fraction"},
		{"timestamptz(0)", `"2100-01-01 10:00:00"`, "2100-01-01 10:00:00", `"0000-00-00"`, "zero date"},
		{"time(0)", `"8:30 pm"`, "20:30:00", `"25:00:00"`, "time of day"},
		{"interval(0)", `"90 minutes"`, "01:30:00", `"1.5 seconds"`, "fraction"},
		{"varchar(2)", `"ab"`, "ab", `"ab "`, "3 characters"},
		{"text", `"a"`, "a", `"a\u0000"`, "NUL"},
		{"jsonb", `{"a":1e-30}`, `{"a": 0.000000000000000000000000000001}`, `"{\"a\":1,\"a\":2}"`, "repeats a name"},
		{"jsonb", `[]`, `[]`, `["\u0000"]`, "Unicode escape"},
		{"boolean", `"yes"`, "1", `2`, "neither true nor false"},
		{"uuid", `"{A0EEBC999C0B4EF8BB6D6BB9BD380A11}"`, "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", `"a0"`, "not a UUID"},
		{"ENUM('a', 'b')", `"A"`, "a", `"c"`, "not one of"},
		{"inet", `"10.0.0.1"`, "10.0.0.1", `"10.0.0.256"`, "inet"},
		{"vector(2)", `[0.1,2]`, "[0.1,2]", `[1]`, "dimensions"},
	} {
		// Few rows go by INSERT, and many by COPY.
		rows := []int{1, 60}[i%2]
		fileLoad{
			setup: list("CREATE TABLE @t (id int PRIMARY KEY, v " + c.declared + ")"),
			files: list("a.jsonl", series(rows, `{"id":#,"v":`+c.good+"}\n")+`{"id":0,"v":`+c.bad+"}\n"),
			args:  "a.jsonl --key id --max-rejects 1", status: 3, rejects: list(c.reason),
			query: "SELECT DISTINCT v FROM @t", rows: list(c.stored),
		}.try(d, fmt.Sprint("t", i))
	}
}

func TestKeysOfPostgresAreEqualAsItsIndexHasThem(t *testing.T) {
	t.Parallel()
	d := postgresDesk(t)
	for i, c := range [][3]string{
		{"citext", "abc", "ABC"}, {"text COLLATE caseless", "e", "É"}, {"numeric", "1.5", "1.50"},
		{"char(3)", "a", "a "}, {"inet", "::1", "0::1"}, {"int[]", "{1}", "[1]"},
		{"uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "A0EEBC999C0B4EF8BB6D6BB9BD380A11"},
	} {
		fileLoad{
			setup: list("CREATE TABLE @t (k "+c[0]+" PRIMARY KEY, n int)", "INSERT INTO @t VALUES ('"+c[1]+"', 0)"),
			files: list("a.jsonl", fmt.Sprintf(`{"k":%[1]q,"n":1}`+"\n"+`{"k":%[2]q,"n":2}`+"\n"+`{"k":%[1]q,"n":3}`,
				c[2], c[1])),
			args: "a.jsonl --key k --mode sync", query: "SELECT k, n FROM @t", rows: list(c[1] + "|3"),
		}.try(d, fmt.Sprint("t", i))
	}
}

func TestTimesWithAZoneMakeAColumnOfInstants(t *testing.T) {
	t.Parallel()
	d := postgresDesk(t)
	d.db.Run(t, "ALTER DATABASE "+d.db.Name+" SET timezone = 'Asia/Tokyo'")
	d.Write("a.csv", "id,at,wall\n1,2026-01-01T10:00:00+02:00,2026-01-01 10:00\n")
	d.run(0, words("a.csv --table t --key id --mode sync --on-missing gone=now()")...)
	d.expect("SELECT at, wall, pg_typeof(at), pg_typeof(wall), pg_typeof(gone) FROM t", "2026-01-01 08:00:00|"+
		"2026-01-01 10:00:00|timestamp with time zone|timestamp without time zone|timestamp with time zone")
}
