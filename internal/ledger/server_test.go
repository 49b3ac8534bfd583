//go:build unix

package ledger

import (
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/testkit"
)

// as returns the bench of a user who has only these privileges on its database.
func (b bench) as(privileges string) bench {
	b.Helper()
	user := b.sql.Name + "@'127.0.0.1'"
	b.sql.Run(b, "CREATE USER IF NOT EXISTS "+user, "GRANT "+privileges+" ON "+b.sql.Name+".* TO "+user)
	b.Cleanup(func() { b.sql.Run(b, "DROP USER IF EXISTS "+user) })
	b.Ledger = connect(b, strings.Replace(b.sql.URL, "root@", b.sql.Name+"@", 1))
	return b
}

func TestReplaceRefusesWhereTriggersAreHidden(t *testing.T) {
	testkit.EachMySQL(t, func(t *testing.T, db testkit.Database) {
		b := newBench(t, db).as("SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP")
		db.Run(t, "CREATE TRIGGER nothing BEFORE INSERT ON t FOR EACH ROW DO 0")
		b.fails(b.unopened(into(job.Replace), "f").tryOpen(), "triggers")
		db.Run(t, "DROP TRIGGER nothing")
		if db.Kind != testkit.MariaDB {
			role, user := db.Name+"_role", db.Name+"@'127.0.0.1'"
			db.Run(t, "CREATE ROLE "+role, "GRANT TRIGGER ON "+db.Name+".* TO "+role, "GRANT "+role+" TO "+user,
				"SET DEFAULT ROLE ALL TO "+user)
			defer db.Run(t, "DROP ROLE "+role)
			b = b.as("SELECT")
		}
		b.start(into(job.Replace), "f").write("f", "a=1.").finish()
		b.holds("a=1")
	})
}

func TestHiddenTriggersCostNoRowAndSeeNoFalseInsert(t *testing.T) {
	testkit.EachMySQL(t, func(t *testing.T, db testkit.Database) {
		b := newBench(t, db).as("SELECT, INSERT, UPDATE, DELETE, CREATE")
		db.Run(t, "CREATE TRIGGER fresh BEFORE INSERT ON t FOR EACH ROW SET NEW.k = UPPER(NEW.k), NEW.v = 0")
		spec := into(job.Sync)
		spec.MaxDelete = limit("100%")
		b.start(spec, "f").write("f", "a=1 b=1.").finish()
		b.holds("a=0 b=0")
		db.Run(t, "UPDATE t SET v = 1")
		b.start(spec, "f").write("f", "a=2").write("f", "b=2.").finish()
		b.holds("a=2 b=2")
	})
}

func TestSmallPacketsAndReadOnly(t *testing.T) {
	t.Parallel()
	server := testkit.StartServer(t, testkit.MariaDB, "--max-allowed-packet=65536", "--lower-case-table-names=1")
	b := newBench(t, server.NewDatabase(t)).as("SELECT, INSERT, UPDATE, DELETE, CREATE")
	spec := into(job.Sync)
	spec.MaxRejects = limit("100%")
	finished := b.start(spec, "f").write("f",
		series("k%d=1", 5000)+series("r%d!", 2000)+"huge="+strings.Repeat("'", 70_000)+".").finish()
	b.equal([]int64{finished.Counts.Written, finished.Counts.Rejected}, []int{5000, 2001})

	b.start(into(job.Append), "g").write("g", "a=1")
	b.equal(b.open(job.Target{Table: "T", Mode: job.Append}, "g").marks(), []int{1})

	server.Root.Run(t, "SET GLOBAL read_only = 1")
	b.fails(b.unopened(spec, "f").tryOpen(), "the server is read-only")
}
