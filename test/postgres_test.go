package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

// asUser returns the URL of a new account, which may make the ledger and has some further grants.
func (d *desk) asUser(grants ...string) string {
	name := d.db.Name
	d.db.Run(d.t, "CREATE USER "+name+" PASSWORD 'hunter2-s3cret'", "GRANT USAGE, CREATE ON SCHEMA "+name+" TO "+name)
	d.t.Cleanup(func() { d.db.Run(d.t, "DROP OWNED BY "+name+" CASCADE", "DROP USER "+name) })
	for _, grant := range grants {
		d.db.Run(d.t, "GRANT "+grant+" TO "+name)
	}
	return strings.Replace(d.db.URL, "root@", name+":hunter2-s3cret@", 1)
}

func TestSequencesGoOnAfterALoad(t *testing.T) {
	t.Parallel()
	d := postgresDesk(t)
	d.Write("a.csv", "id,n\n"+series(100, "#,1\n"))
	d.Write("low.csv", "id,n\n-5,1\n")
	d.Write("none.csv", "id,n\n,2\n")
	for i, declared := range []string{"serial", "int GENERATED ALWAYS AS IDENTITY"} {
		for _, mode := range []string{"append", "upsert", "replace"} {
			table := fmt.Sprint(mode, i)
			d.db.Run(t, "CREATE TABLE "+table+" (id "+declared+" PRIMARY KEY, n int)")
			d.run(0, "a.csv", "--table", table, "--mode", mode)
			d.expect("INSERT INTO "+table+" (n) VALUES (0) RETURNING id", "101")
		}
	}
	d.run(0, words("low.csv none.csv --table append1")...)
	d.expect("SELECT id FROM append1 WHERE n = 2", "102")
}

func TestAReplaceKeepsWhatHangsOnATableOfPostgres(t *testing.T) {
	t.Parallel()
	d := postgresDesk(t)
	d.db.Run(t, "CREATE SCHEMA sales",
		"CREATE TABLE sales.t (id int PRIMARY KEY, n int, twice INT AS (n * 2)) PARTITION BY RANGE (id)",
		"CREATE TABLE sales.low PARTITION OF sales.t FOR VALUES FROM (0) TO (1000)", "CREATE INDEX by_n ON sales.t (n)",
		"CREATE VIEW seen AS SELECT * FROM sales.t", "GRANT SELECT ON sales.t TO PUBLIC", "INSERT INTO seen VALUES "+
			"(500, 0)")
	const facts = "SELECT oid, relname, relacl FROM pg_class WHERE relnamespace = 'sales'::regnamespace ORDER BY 1"
	before := fmt.Sprint(d.db.Rows(t, facts))

	// A reader that began before the swap neither holds it up nor loses its rows.
	reader, err := d.db.Begin()
	if err == nil {
		defer reader.Rollback()
		_, err = reader.Exec("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT FROM seen")
	}
	d.must(err)
	d.Write("a.csv", "id,n\n"+series(100, "#,1\n"))
	d.run(0, words("a.csv --table sales.t --mode replace")...)
	var old int
	d.must(reader.QueryRow("SELECT id FROM seen").Scan(&old))
	d.expect("SELECT COUNT(*), SUM(twice) FROM seen", "100|200")
	if after := fmt.Sprint(d.db.Rows(t, facts)); after != before || old != 500 {
		t.Errorf("the reader saw %d, and the schema went from %s to %s", old, before, after)
	}

	d.Write("a.csv", "id,n\n1,2\n1000,1\n")
	d.refuse(3, words("a.csv --table sales.t --key id"), "no partition")
}

func TestAnAccountOfPostgresIsToldWhatItLacks(t *testing.T) {
	t.Parallel()
	d := postgresDesk(t)
	d.db.Run(t, "CREATE TABLE t (id serial PRIMARY KEY, shop int)", "ALTER TABLE t ENABLE ROW LEVEL SECURITY",
		"CREATE POLICY own ON t USING (shop = 7)")
	args := words("a.csv --table t --key id --db " + d.asUser("SELECT, INSERT ON t", "USAGE ON SEQUENCE t_id_seq"))
	d.Write("a.csv", "id,shop\n"+series(100, "#,7\n")+"101,8\n")
	mustNotSay(t, d.refuse(1, args, "GRANT UPDATE ON"), "s3cret")
	d.db.Run(t, "GRANT UPDATE ON t TO "+d.db.Name)
	d.refuse(1, args, "GRANT SELECT, UPDATE ON SEQUENCE t_id_seq")
	d.db.Run(t, "GRANT SELECT, UPDATE ON SEQUENCE t_id_seq TO "+d.db.Name)
	d.refuse(3, args, "row-level security")
	d.expect("SELECT COUNT(*) FROM t", "100")
	d.refuse(1, append(args, "--mode", "replace"), "GRANT DELETE ON")
}

func TestConstraintsOfPostgresRejectTheirRecordsAlone(t *testing.T) {
	t.Parallel()
	d := postgresDesk(t)
	d.db.Run(t, "CREATE TABLE up (id int PRIMARY KEY)", "INSERT INTO up SELECT generate_series(1, 100)")
	for i, c := range [][2]string{
		{"REFERENCES up DEFERRABLE INITIALLY DEFERRED", "0"}, {"UNIQUE DEFERRABLE INITIALLY DEFERRED", "5"},
		{", EXCLUDE (n WITH =)", "5"}, {"CHECK (100 / n > 0)", "0"},
	} {
		fileLoad{
			setup: list("CREATE TABLE @t (id int PRIMARY KEY, n int " + c[0] + ")"),
			files: list("a.csv", "id,n\n"+series(100, "#,#\n")+"0,"+c[1]+"\n"), args: "a.csv --key id",
			status: 3, rejects: list("102: "), query: "SELECT COUNT(*), MIN(id) FROM @t", rows: list("100|1"),
		}.try(d, fmt.Sprint("t", i))
	}
	long := strings.Repeat("é", 32)
	d.refuse(2, words("a.csv --table "+long), "63 bytes")
	d.Write("long.csv", long+",n\n1,2\n")
	d.refuse(2, words("long.csv --table t"), "63 bytes", "--map")
}

// The pooler gives each transaction another connection, and clears it in between.
func TestTheOldestPostgresBehindPgBouncer(t *testing.T) {
	t.Parallel()
	d := inventoryDesk(t, testkit.StartServer(t, testkit.Postgres15).NewDatabase(t))
	d.db.URL = testkit.StartPgBouncer(t, d.db.URL)
	d.db.Run(t, "CREATE SCHEMA other", "ALTER DATABASE "+d.db.Name+" SET extra_float_digits = 0")
	for i, mode := range []string{"append", "upsert", "update", "sync", "replace"} {
		d.Write("a.csv", "id,n\n"+series(30_000, fmt.Sprintf("#,%d\n", i)))
		d.run(0, words("a.csv --table t --key id --restart --mode "+mode)...)
		d.expect("SELECT n, COUNT(*) FROM t GROUP BY n", fmt.Sprint(i, "|30000"))
	}
	d.run(0, "--from", d.db.URL, "--query", "SELECT id, n FROM t", "--table", "t", "--key", "id", "--set", "n=n+1")
	d.expect("SELECT DISTINCT n FROM t", "5")

	d.fill(postgresTypes[:len(postgresTypes)-1], 60) // it has no pgvector
	d.copyTable(d.db, "b", "--db", d.db.URL+"?schema=other")
	d.expectSame("other.b")

	w := d.startLive(versionedLive)
	w.accept(stockUpdate(1, "a", 2, 2), stockUpdate(1, "a", 1, 1))
	w.drain()
	d.expect("SELECT stock FROM inventory_20260301", "2")
}

func TestAStandbyPacesWritersAndServesABackfill(t *testing.T) {
	t.Parallel()
	primary := testkit.StartServer(t, testkit.Postgres)
	d := newDesk(t, primary.NewDatabase(t))
	d.db.Run(t, "CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT INTO t SELECT n, 1 FROM generate_series(1, 9) n")
	standby := primary.StartReplica(t)
	copied := standby.Open(t, d.db.Name)
	d.Write("big.txt", strings.Repeat("x\n", 100_000))
	d.refuse(1, words("big.txt --replica "+primary.URL), "is not a replica")
	d.refuse(1, words("big.txt --db "+copied.URL), "read-only")

	standby.Root.Run(t, "SELECT pg_wal_replay_pause()")
	page := testkit.FreeAddress(t)
	both := strings.Replace(d.db.URL, "@", "@"+standby.Addr+",", 1) // the primary is the one that takes writes
	p := d.start(words("big.txt --http " + page + " --db " + both + " --replica " + standby.URL)...)
	awaitReplicaStall(t, p, page, "not replaying")
	standby.Root.Run(t, "SELECT pg_wal_replay_resume()")
	p.Expect(0)
	d.expect("SELECT COUNT(*) FROM weights", "100000")

	// Read as a copy, the standby's rows would undo this change.
	standby.CatchUp(t, primary)
	d.Write("gated.py", gatedProgram)
	d.db.Run(t, "ALTER TABLE t RENAME n TO a", "ALTER TABLE t ADD b int")
	standby.CatchUp(t, primary)
	p = d.start(backfillOf(copied.URL, "--query", "SELECT id, a FROM t")...)
	d.meanwhile(p, "UPDATE t SET a = 7 WHERE id = 2").Expect(0)
	d.expect("SELECT a, b FROM t WHERE id = 2", "7|70")
}

func TestANameThatSQLWouldReadAsAnotherMakesNoTable(t *testing.T) {
	t.Parallel()
	d := postgresDesk(t)
	d.db.Run(t, "CREATE TABLE Orders (id int)", `CREATE TABLE "User" (id int)`)
	d.Write("a.csv", "id\n1\n")
	d.refuse(2, words("a.csv --table Orders"), "there is orders")
	d.refuse(2, words("a.csv --table "+d.db.Name+".user"), "there is "+d.db.Name+".User")
	d.refuse(2, words(`a.csv --table "User"`), "without its quotes")
	d.run(0, words("a.csv --table User")...)
	d.expect(`SELECT id FROM "User"`, "1")
}

func TestAReplaceRejectsARowThatNoPartitionTakes(t *testing.T) {
	t.Parallel()
	d := postgresDesk(t)
	d.db.Run(t, "CREATE TABLE t (id int, n int) PARTITION BY RANGE (id)",
		"CREATE TABLE low PARTITION OF t (CHECK (n > 0)) FOR VALUES FROM (0) TO (10)",
		"CREATE TABLE high PARTITION OF t FOR VALUES FROM (10) TO (20) PARTITION BY HASH (n)",
		"CREATE TABLE whole PARTITION OF high FOR VALUES WITH (MODULUS 1, REMAINDER 0)")
	d.Write("a.csv", "id,n\n1,\n77,1\n2,0\n15,0\n,1\n")
	for _, c := range [][2]string{{"low", "1"}, {"t", "1,15"}} {
		d.refuse(3, words("a.csv --mode replace --max-rejects 9 --max-delete 100% --table "+c[0]),
			"a.csv:3", "no partition")
		d.expect("SELECT string_agg(id::text, ',' ORDER BY id) FROM t", c[1])
	}
}

func TestAReplaceNeedsASequenceOnlyForRecordsWithIds(t *testing.T) {
	t.Parallel()
	d := postgresDesk(t)
	d.db.Run(t, "CREATE TABLE s (id serial PRIMARY KEY, n int)",
		"CREATE TABLE i (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n int)")
	url := d.asUser("ALL ON s, i", "USAGE ON SEQUENCE s_id_seq")
	d.Write("bare.csv", "n\n7\n8\n")
	d.Write("ids.csv", "id,n\n50,7\n60,8\n")
	for _, table := range words("s i") {
		flags := " --mode replace --table " + table + " --db " + url
		d.run(0, words("bare.csv"+flags)...)
		d.expect("INSERT INTO "+table+" (n) VALUES (9) RETURNING id", "3")
		d.refuse(1, words("ids.csv --max-delete 100%"+flags), "GRANT SELECT, UPDATE ON SEQUENCE", table+"_id_seq")
		d.expect("SELECT id, n FROM "+table+" ORDER BY id", "1|7", "2|8", "3|9")
		d.db.Run(t, "GRANT SELECT, UPDATE ON SEQUENCE "+table+"_id_seq TO "+d.db.Name)
		d.run(0, words("ids.csv --max-delete 100%"+flags)...)
		d.expect("INSERT INTO "+table+" (n) VALUES (9) RETURNING id", "61")
	}
}

func TestTheLedgerIsInTheFirstSchemaAndATableInAny(t *testing.T) {
	t.Parallel()
	d := postgresDesk(t)
	d.db.Run(t, "CREATE SCHEMA first", "CREATE TABLE t (id int)", "CREATE TABLE first.t (id int)",
		"CREATE TABLE later (id int)")
	d.Write("a.csv", "id\n1\n")
	d.run(0, words("a.csv --table t")...)
	path := " --db " + d.db.URL + "?search_path=first," + d.db.Name
	d.run(0, words("a.csv --table t"+path)...)
	d.expect("SELECT (SELECT COUNT(*) FROM first.t), (SELECT COUNT(*) FROM first.towline_runs)", "1|1")
	d.refuse(2, words("a.csv --table later --key id"+path), d.db.Name+".later")
}
