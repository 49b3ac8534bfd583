package test

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

// likeProxySQL answers what ProxySQL answers by itself when its query digests are off.
func likeProxySQL(query string) testkit.Reply {
	switch {
	case query == "SHOW COUNT(*) WARNINGS":
		return testkit.TextReply("0")
	case query == "SHOW WARNINGS":
		return testkit.TextReply()
	case strings.HasPrefix(query, "LOAD DATA LOCAL INFILE"):
		return testkit.ErrorReply(1047, "08S01", "Unsupported 'LOAD DATA LOCAL INFILE' command")
	}
	return nil
}

func TestAProxyThatHidesWarningsAltersNoValue(t *testing.T) {
	t.Parallel()
	d := newDesk(t, testkit.NewDatabase(t, testkit.MySQL))
	d.db.URL = testkit.Gateway{Answer: likeProxySQL}.Start(t, d.db.URL)
	// Only the server knows that the computed column would round.
	d.db.Run(t, "CREATE TABLE t (id INT PRIMARY KEY, n DECIMAL(6,2), rounded DECIMAL(6,1) AS (n) STORED)")
	d.Write("t.csv", numbered("id,n", "%d,1.5", 1000)+"1001,1.25\n")
	if r := d.run(3, "t.csv"); r.Written != 1000 || r.Rejected != 1 {
		t.Fatalf("%+v", r)
	}
	mustSay(t, d.Run("streamer", "rejects", "t.csv", "--db", d.db.URL), "Data truncated for column 'rounded'")
	d.refuse(1, []string{"--from", d.db.URL, "--discard", "--query", "SELECT REPEAT('x', 1e9) AS x"},
		"cut the result short")
}

func TestAJobOutlastsAGroupThatChangesItsPrimary(t *testing.T) {
	t.Parallel()
	d := newDesk(t, testkit.NewDatabase(t, testkit.MySQLInsert))
	var switching, stopping atomic.Int64 // how many more statements are refused
	d.db.URL = testkit.Gateway{Answer: func(query string) testkit.Reply {
		switch {
		case strings.HasPrefix(query, "INSERT INTO `t`") && switching.Add(-1) >= 0:
			return testkit.ErrorReply(4094, "HY000", "All queries have been blocked")
		case query == "COMMIT" && stopping.Add(-1) >= 0:
			return testkit.ErrorReply(3100, "HY000",
				"Error on observer while running replication hook 'before_commit'.")
		}
		return nil
	}}.Start(t, d.db.URL)
	d.Write("t.csv", numbered("id", "%d", 10))
	switching.Store(3)
	stopping.Store(3)
	d.run(0, "t.csv")
	d.expect("SELECT COUNT(*) FROM t", "10")
	if switching.Load() >= 0 || stopping.Load() >= 0 {
		t.Fatal("the job did not meet every refusal")
	}

	stopping.Store(1 << 30)
	d.refuse(1, words("t.csv --restart"), "group_replication_transaction_size_limit")
}

func TestATriggersOwnErrorNumberRejectsOneRecord(t *testing.T) {
	eachMySQLDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, "CREATE TABLE t (id INT PRIMARY KEY)",
			`CREATE TRIGGER judge BEFORE INSERT ON t FOR EACH ROW CASE NEW.id
			WHEN 2 THEN SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 1001, MESSAGE_TEXT = 'no';
			WHEN 4 THEN SIGNAL SQLSTATE '45001' SET MYSQL_ERRNO = 1213, MESSAGE_TEXT = 'no';
			WHEN 6 THEN SIGNAL SQLSTATE 'U0001' SET MYSQL_ERRNO = 1290, MESSAGE_TEXT = 'no';
			WHEN 8 THEN SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 30001, MESSAGE_TEXT = 'no';
			ELSE BEGIN END; END CASE`)
		d.Write("t.csv", numbered("id", "%d", 9))
		d.run(3, "t.csv")
		d.expect("SELECT GROUP_CONCAT(id ORDER BY id) FROM t", "0,1,3,5,7")
	})
}

func TestReplaceSparesAForeignKeyThatItsAccountCannotSee(t *testing.T) {
	eachMySQLDesk(t, func(t *testing.T, d *desk) {
		hidden, user := testkit.NewDatabase(t, d.db.Kind), d.db.Name+"@'127.0.0.1'"
		d.db.Run(t, "CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)",
			"CREATE USER "+user, "GRANT ALL ON "+d.db.Name+".* TO "+user)
		t.Cleanup(func() { d.db.Run(t, "DROP USER "+user) })
		hidden.Run(t, "CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES "+d.db.Name+".t (id))")
		d.Write("t.csv", "id\n2\n")
		replace := words("t.csv --mode replace --db " + strings.Replace(d.db.URL, "root", d.db.Name, 1))

		// The application's open transaction must not hold the check up.
		tx, err := d.db.BeginTx(t.Context(), nil)
		must(t, err)
		_, err = tx.ExecContext(t.Context(), "UPDATE t SET id = id")
		must(t, err)
		d.refuse(2, replace, "foreign keys")
		must(t, tx.Rollback())
		hidden.Run(t, "INSERT INTO child VALUES (1)", "DROP TABLE child")

		d.run(0, replace...)
		d.expect("SELECT id FROM t", "2")
	})
}

func TestAQuerySortsByManyTextColumns(t *testing.T) {
	eachMySQLDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, `CREATE TABLE t (a TEXT, b TEXT, c LONGTEXT, d TEXT COLLATE utf8mb4_bin, e BLOB,
			f TEXT COLLATE utf8mb4_unicode_ci)`,
			"INSERT INTO t VALUES ('a', 'z', 1, 1, 1, 1), ('a', 'y', 2, 2, 2, 2)")
		for _, order := range [][]string{{"SELECT * FROM t ORDER BY a, b, c, d, e, f"},
			{"SELECT * FROM t", "--by", "a,b"}} {
			d.run(0, append([]string{"--from", d.db.URL, "--table", "sorted", "--set", "n=_line", "--query"},
				order...)...)
		}
		d.expect("SELECT DISTINCT n, b FROM sorted ORDER BY n", "1|y", "2|z")
	})
}

func eachMySQLDesk(t *testing.T, f func(t *testing.T, d *desk)) {
	t.Parallel()
	testkit.EachMySQL(t, func(t *testing.T, db testkit.Database) {
		t.Parallel()
		f(t, newDesk(t, db))
	})
}
