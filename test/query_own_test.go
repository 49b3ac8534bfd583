package test

import (
	"testing"

	"github.com/towline/towline/internal/testkit"
)

// The rows are wide and the window small, so that pages would be read after rows have landed.
func TestAJobNeverReadsWhatItWroteAheadOfItself(t *testing.T) {
	for name, c := range map[string]struct{ flags, want string }{
		"new keys":     {"--set id=id+15001 --set n=n+1", "24000|12000"},
		"changed keys": {"--key id --by rank --set rank=rank+6001 --set n=n+1", "12000|12000"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, testkit.NewDatabase(t, testkit.MariaDB))
			d.db.Run(t, "CREATE TABLE t (id INT PRIMARY KEY, `rank` INT, n INT, KEY (`rank`))",
				"INSERT INTO t SELECT IF(seq = 12000, 1000000, 2 * seq), IF(seq = 12000, 1000000, seq), "+
					"0 FROM seq_1_to_12000")
			d.run(0, append(words(c.flags+" --table t --window 1MiB --from "+d.db.URL), "--query",
				"SELECT *, SPACE(1000) AS wide FROM t")...)
			d.expect("SELECT COUNT(*), SUM(n) FROM t", c.want)
		})
	}
}

func TestAProgramCannotMoveRowsAheadOfItsOwnQuery(t *testing.T) {
	d := newDesk(t, testkit.NewDatabase(t, testkit.MariaDB))
	d.db.Run(t, "CREATE TABLE t (id INT PRIMARY KEY, n INT)", "INSERT INTO t VALUES (1, 0), (5, 0)")
	flags := append(words("--table t --key id --from "+d.db.URL), "--query", "SELECT * FROM t", "--exec")
	d.run(1, append(flags, "sed s/:1,/:3,/")...)
	d.expect("SELECT COUNT(*), SUM(n) FROM t", "2|0")
	d.run(0, append(flags, "sed s/:0/:1/")...)
	d.expect("SELECT COUNT(*), SUM(n) FROM t", "2|2")
}
