package ledger

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/secret"
	"github.com/towline/towline/internal/testkit"
)

func TestAnUpgradeMayBeStoppedRepeatedAndRaced(t *testing.T) {
	dump, err := os.ReadFile("testdata/format1-secrets.sql")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(secret.Hold(secret.InVariable("TOKEN", "s3cret2"))) // as serve does; it is too short to recognise
	// Format 1 was never in PostgreSQL.
	testkit.EachDatabaseBut(t, testkit.Postgres, func(t *testing.T, db testkit.Database) {
		t.Parallel()
		db.Run(t, strings.Split(strings.TrimSuffix(string(dump), ";\n"), ";\n")...)
		const reject = `('b0871536e4d1657b5d8f565f967b5654', 3, 'again', %d, '', 'bad s3cret7q2Zp9Xw4mB8vA', ''),`
		db.Run(t, "INSERT INTO towline_rejects VALUES "+strings.TrimSuffix(series(reject, upgradePage+1), ", "))
		url, stop := db.URL, "BEGIN SELECT RAISE(ABORT, 'stopped'); END"
		if db.Kind != testkit.SQLite {
			db.Run(t, "CREATE USER "+db.Name, fmt.Sprintf("GRANT SELECT, UPDATE ON %s.* TO %[1]s", db.Name))
			t.Cleanup(func() { db.Run(t, "DROP USER "+db.Name) })
			url = "mysql://" + db.Name + db.URL[strings.LastIndex(db.URL, "@"):]
			stop = "SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'stopped'"
		}
		b := bench{T: t, Ledger: connect(t, url), sql: db}
		upgrade := func() error {
			return connect(t, url).Creating(t.Context(), nil, func() error { return nil })
		}

		// The first release must still find the real names in a ledger that says that it is of format 1.
		const names = "SELECT format, name FROM towline_ledger, towline_sources ORDER BY 2"
		before := db.Rows(t, names)
		db.Run(t, "CREATE TRIGGER stop BEFORE UPDATE ON towline_ledger FOR EACH ROW "+stop)
		b.fails(upgrade(), "upgrading", "stopped")
		b.equal(db.Rows(t, names), before)
		db.Run(t, "DROP TRIGGER stop")

		var group errgroup.Group
		group.Go(upgrade)
		group.Go(upgrade)
		b.ok(group.Wait())
		b.equal(db.Value(t, "SELECT format FROM towline_ledger"), 2)
		for _, table := range []string{"runs", "sources", "rejects", "feeds", "feed_runs"} {
			if text := fmt.Sprint(db.Rows(t, "SELECT * FROM towline_"+table)); strings.Contains(text, "s3cret") {
				t.Errorf("towline_%s has a secret: %.2000s", table, text)
			}
		}
		b.equal(b.places("http://files.example.test/***/a.csv#da39b9"),
			"[http://files.example.test/***/a.csv#da39b9:3]")
		b.equal(b.places("http://s3cret@files.example.test/b.csv"), "[http://***@files.example.test/b.csv#a45215:3]")
	})
}

func TestAFileWithASecretInItsNameIsNeverTakenForAnother(t *testing.T) {
	t.Cleanup(secret.Hold(secret.InVariable("TOKEN", "t0ken-of-a-file")))
	eachDialect(t, func(b bench) {
		const name, path = "t0ken-of-a-file.csv", "@/in/t0ken-of-a-file.csv"
		b.start(into(job.Append), name+path).write(name, "a=1 !").stop()
		b.equal(b.sql.Value(b, "SELECT name FROM towline_sources")[:8], "***.csv#")
		b.fails(b.unopened(into(job.Append), "../in/"+name+path).tryOpen(), "as ***.csv,", "--name")
		b.equal(b.start(into(job.Append), name+path).write(name, "b=2.").finish().Counts.Resumed, 2)
		b.holds("a=1 b=2")
	})
}
