package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

// everyType gives each column type a value at either end of what it holds.
var everyType = [][3]string{
	{"TINYINT(1)", "7", "-128"},
	{"SMALLINT UNSIGNED", "0", "65535"},
	{"MEDIUMINT", "-8388608", "8388607"},
	{"INT(6) ZEROFILL", "12", "4294967295"},
	{"BIGINT", "-9223372036854775808", "9223372036854775807"},
	{"BIGINT UNSIGNED", "9223372036854775808", "18446744073709551615"},
	{"DECIMAL(65,30)", "-0.000000000000000000000000000001", strings.Repeat("9", 35) + "." + strings.Repeat("9", 30)},
	{"DECIMAL(6,3)", "1.234", "0"},
	{"FLOAT", "1.2345678", "3.4028234663852886e38"},
	{"FLOAT", "-1.1754944e-38", "16777216"},
	{"FLOAT(10,2)", "19.99", "1234567.89"},
	{"DOUBLE", "0.30000000000000004", "-1.7976931348623157e308"},
	{"BIT(1)", "0", "1"},
	{"BIT(64)", "49", "18446744073709551615"},
	{"CHAR(4)", "''", "'😀 é'"},
	{"VARCHAR(30)", `'\\N'`, `'a\tb\nc\\d''e"\0 '`},
	{"VARCHAR(9) CHARACTER SET latin1", "'é€'", "'NULL'"},
	{"VARCHAR(9) COLLATE utf8mb4_bin", "'00123'", "' 1,5 '"},
	{"MEDIUMTEXT", "''", "REPEAT('ü', 100000)"},
	{"BINARY(3)", "x'00'", "x'ff2020'"},
	{"VARBINARY(9)", "x''", "x'5c4e'"},
	{"BLOB", "x'00'", everyByte()},
	{"ENUM('2','1','it''s')", "'1'", "'it''s'"},
	{"SET('a','b','c')", "''", "'c,a'"},
	{"JSON", "'null'", `'{"a": [9007199254740993, "😀\\n"], "b": 1.5}'`},
	{"DATE", "'1000-01-01'", "'9999-12-31'"},
	{"DATETIME(6)", "'2026-03-29 02:30:00.000001'", "'9999-12-31 23:59:59.999999'"},
	{"TIMESTAMP(3) NULL", "'1970-01-01 00:00:01'", "'2038-01-19 03:14:07.999'"},
	{"TIME(6)", "'-838:59:59'", "'-00:00:00.000001'"},
	{"YEAR", "0", "2155"},
	{"GEOMETRY", "ST_GeomFromText('POINT(1.5 -2)')", "ST_GeomFromText('LINESTRING(0 0, 1 1)')"},
}

func everyByte() string {
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	return fmt.Sprintf("x'%x'", all)
}

func TestEveryColumnTypeCopiesExactly(t *testing.T) {
	columns, exact := "id INT PRIMARY KEY", "id"
	rows := []string{"1", "2", "3"}
	for i, c := range everyType {
		columns += fmt.Sprintf(", c%d %s", i, c[0])
		rows = []string{rows[0] + ", " + c[1], rows[1] + ", " + c[2], rows[2] + ", NULL"}
		switch {
		case strings.HasPrefix(c[0], "FLOAT"):
			exact += fmt.Sprintf(", CAST(c%d AS DOUBLE)", i)
		case strings.HasSuffix(c[0], "ZEROFILL"):
			exact += fmt.Sprintf(", c%d + 0", i)
		default:
			exact += fmt.Sprintf(", c%d", i)
		}
	}
	for _, kinds := range [][2]string{
		{testkit.MySQL, testkit.MariaDB}, {testkit.MariaDB, testkit.MySQL},
		{testkit.MariaDB, testkit.MySQLInsert}, {testkit.MySQL, testkit.MySQLInsert},
	} {
		t.Run(kinds[0]+" to "+kinds[1], func(t *testing.T) {
			t.Parallel()
			from, d := testkit.NewDatabase(t, kinds[0]), newDesk(t, testkit.NewDatabase(t, kinds[1]))
			from.Run(t, "CREATE TABLE t ("+columns+")", "INSERT INTO t VALUES ("+strings.Join(rows, "), (")+")")
			d.db.Run(t, "CREATE TABLE existing ("+columns+")")
			want := from.Rows(t, "SELECT "+exact+" FROM t ORDER BY id")
			for _, table := range []string{"existing", "created"} {
				d.run(0, "--from", from.URL, "--query", "SELECT * FROM t", "--table", table)
				got := d.db.Rows(t, "SELECT "+exact+" FROM "+table+" ORDER BY id")
				if len(got) != len(want) {
					t.Fatalf("%s has %d rows", table, len(got))
				}
				for r, row := range want {
					for i, c := range everyType {
						if got[r][i+1] != row[i+1] {
							t.Errorf("%s: %s %.80q became %.80q", table, c[0], row[i+1], got[r][i+1])
						}
					}
				}
			}
			const types = `SELECT DATA_TYPE, COLUMN_TYPE LIKE '%unsigned%', CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION,
				NUMERIC_SCALE,
				DATETIME_PRECISION, IS_NULLABLE, COLUMN_KEY FROM information_schema.COLUMNS
					WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = `
			created := d.db.Rows(t, types+"'created' ORDER BY ORDINAL_POSITION")
			for i, want := range d.db.Rows(t, types+"'existing' ORDER BY ORDINAL_POSITION") {
				// MySQL has deprecated FLOAT(M,D), and a plain FLOAT holds the same bits.
				if want[0] == "float" {
					want[3], want[4] = "12", "NULL"
				}
				if !slices.Equal(created[i], want) {
					t.Errorf("%q is created as %q", want, created[i])
				}
			}
		})
	}
}

func TestZeroDatesAreKeptOrRejected(t *testing.T) {
	from := testkit.NewDatabase(t, testkit.MariaDB)
	from.Run(t, "CREATE TABLE t (id INT PRIMARY KEY, d DATETIME)",
		"INSERT INTO t VALUES (1, '0000-00-00'), (2, '2026-01-02')")
	args := []string{"--from", from.URL, "--query", "SELECT * FROM t", "--table", "t"}
	lenient, strict := newDesk(t, testkit.NewDatabase(t, testkit.MariaDB)), newDesk(t,
		testkit.NewDatabase(t, testkit.MySQL))
	lenient.run(0, args...)
	lenient.expect("SELECT * FROM t", "1|0000-00-00 00:00:00", "2|2026-01-02 00:00:00")
	strict.run(3, append(args, "--max-rejects", "1")...)
	strict.expect("SELECT * FROM t", "2|2026-01-02 00:00:00")
}

// gated is true of every row, but holds a query at one of them while the test has the lock.
const gated = "IF(id = 12000, GET_LOCK(DATABASE(), id) + RELEASE_LOCK(DATABASE()), 1)"

// gatedSource returns a database whose table t has the ids 1 to 20,000, in groups of 7,000.
func gatedSource(t *testing.T) testkit.Database {
	from := testkit.NewDatabase(t, testkit.MariaDB)
	from.SetMaxOpenConns(1)
	from.Run(t, "CREATE TABLE t (id INT PRIMARY KEY, g INT, pad CHAR(32), KEY (g))",
		"INSERT INTO t SELECT seq, seq DIV 7000, MD5(seq) FROM seq_1_to_20000", "DO GET_LOCK(DATABASE(), 0)")
	return from
}

func TestAQueryLosesAndDoublesNothing(t *testing.T) {
	const groups = "SELECT DISTINCT g FROM t ORDER BY g"
	for name, query := range map[string][]string{
		"pages":   {"--query", "SELECT id FROM t WHERE " + gated, "--by", "id"},
		"groups":  {"--query", groups, "--each", "SELECT id FROM t WHERE g = ? AND " + gated + " ORDER BY id"},
		"keyless": {"--query", "SELECT id, pad FROM t WHERE " + gated + " ORDER BY id LIMIT 99999"},
		"keyless groups": {"--query", groups, "--each",
			"SELECT id, pad FROM t WHERE g = ? AND " + gated + " ORDER BY id LIMIT 99999"},
	} {
		for _, fault := range []string{"kill", "cut"} {
			t.Run(name+" "+fault, func(t *testing.T) {
				t.Parallel()
				from, d := gatedSource(t), newDesk(t, testkit.NewDatabase(t, testkit.AnyServer))
				proxy := testkit.NewProxy(t, from.URL)
				d.db.Run(t, "CREATE TABLE copy (id INT, n INT)")
				args := slices.Concat(query, []string{"--from", proxy.URL, "--table", "copy", "--set", "n=_line"})
				p := d.start(args...)
				landed := int64(8000)
				if name == "pages" { // the page with the gate is held back whole
					landed = 4000
				}
				p.WaitUntil("some rows to land", func() bool {
					return d.db.Value(t, fmt.Sprintf("SELECT COUNT(*) > %d FROM copy", landed)) == "1"
				})
				if fault == "kill" {
					p.Kill()
				} else {
					proxy.Cut()
				}
				from.Run(t, "DO RELEASE_LOCK(DATABASE())")
				switch {
				case fault == "cut":
					mustSay(t, p.Expect(0), "is being tried again", "answers again")
				case name == "keyless":
					d.refuse(1, args, "without a key", "--restart")
					d.expect("SELECT COUNT(*) = MAX(id), MAX(id) < 12000 FROM copy", "1|1")
					return
				default:
					if r := d.run(0, args...); r.Resumed <= landed || r.Resumed >= 12000 {
						t.Errorf("resumed after %d records", r.Resumed)
					}
				}
				d.expect("SELECT COUNT(*), COUNT(DISTINCT id), SUM(id = n) FROM copy", "20000|20000|20000")
			})
		}
	}
}

func TestAFinishedQueryLandsOnlyLaterKeys(t *testing.T) {
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, name VARCHAR(9))",
			"INSERT INTO t VALUES (1, 'a'), (2, 'b')")
		args := []string{"--from", d.db.URL, "--query", "SELECT * FROM t", "--table", "copy"}
		d.run(0, args...)
		d.refuse(1, args, "--by", "--restart")
		d.db.Run(t, "INSERT INTO t VALUES (3, 'c')")
		for _, want := range []int64{1, 0} {
			if r := d.run(0, append(args, "--by", "id")...); r.Written != want {
				t.Errorf("wrote %d rows, want %d", r.Written, want)
			}
		}
		d.expect("SELECT * FROM copy ORDER BY id", "1|a", "2|b", "3|c")
	})
}

func TestAJobThatWritesToItsOwnSourceEnds(t *testing.T) {
	d := newDesk(t, testkit.NewDatabase(t, testkit.MariaDB))
	d.db.Run(t, "CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t SELECT seq FROM seq_1_to_30000")
	d.run(0, "--from", d.db.URL, "--query", "SELECT id FROM t", "--set", "id=id+30000", "--table", "t")
	d.expect("SELECT COUNT(*), MAX(id) FROM t", "60000|60000")
}

func TestTheReceiptNamesEmptyGroups(t *testing.T) {
	from, d := testkit.NewDatabase(t, testkit.SQLite), newDesk(t, testkit.NewDatabase(t, testkit.AnyServer))
	from.Run(t, "CREATE TABLE addresses (mail TEXT PRIMARY KEY, server TEXT, born DATE)",
		"INSERT INTO addresses VALUES ('a@x', 'x', '1995-01-01'), ('A@x', 'x', '1996-01-01'), ('b@x', 'x', "+
			"'1980-01-01'), ('c', NULL, '1995-01-01')")
	r := d.run(0, "--from", from.URL, "--arg", "1990-01-01", "--table", "young",
		"--query", "SELECT DISTINCT server FROM addresses WHERE born > ?", "--each", "SELECT * FROM addresses WHERE "+
			"born > ? AND server = ?")
	d.expect("SELECT * FROM young ORDER BY born", "a@x|x|1995-01-01", "A@x|x|1996-01-01")
	if notes := strings.Join(r.Notes, "\n"); !strings.Contains(notes, "1 of 2 groups gave no rows") ||
		!strings.Contains(notes, "server=NULL") {
		t.Errorf("the notes are %q", notes)
	}
	d.run(0, "--from", from.URL, "--query", "SELECT * FROM addresses", "--table", "everyone")
	d.run(0, "--from", from.URL, "--query", "SELECT server, count(*) AS n FROM addresses GROUP BY server", "--table",
		"counts")
	d.expect("SELECT (SELECT COUNT(*) FROM everyone), SUM(n) FROM counts", "4|4")
}

func TestPerGroupGivesOneProgramAWholeGroup(t *testing.T) {
	d := newDesk(t, testkit.NewDatabase(t, testkit.MariaDB))
	d.db.Run(t, "CREATE TABLE sales (id INT PRIMARY KEY, day INT)",
		"INSERT INTO sales SELECT seq, seq DIV 6000 FROM seq_1_to_12001")
	d.start("--from", d.db.URL, "--query", "SELECT DISTINCT day FROM sales", "--each",
		"SELECT id FROM sales WHERE day = ?",
		"--per-group", "--exec", `awk 'END { print "{\"sales\": " NR "}" }'`, "--table", "totals").Expect(0)
	d.expect("SELECT sales FROM totals ORDER BY sales", "2", "5999", "6000")
}

func TestAQueryThatStoppedAfterItsLastBatchFinishes(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.db.Run(t, "CREATE TABLE orders (day INT, n INT)", "INSERT INTO orders VALUES (1, 1), (1, 2), (2, 3)")
	args := []string{
		"--from", d.db.URL, "--table", "copied",
		"--query", "SELECT DISTINCT day FROM orders", "--each", "SELECT * FROM orders WHERE day = ?",
	}
	d.run(0, args...)
	d.db.Run(t, "UPDATE towline_runs SET state = 'running'", "UPDATE towline_sources SET finished = 0")
	if r := d.run(0, args...); r.Resumed != 3 || r.Written != 0 {
		t.Fatalf("%+v", r)
	}
	d.refuse(1, args, "--restart")
	d.expect("SELECT COUNT(*) FROM copied", "3")
}
