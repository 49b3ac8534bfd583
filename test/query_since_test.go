package test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

// sinceDesk gives a desk gatedProgram, the table labels, and the table t with a time in each row.
func sinceDesk(t *testing.T, d *desk) *desk {
	stamp := "TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP"
	if !testkit.IsMySQL(d.db.Kind) {
		stamp = "DATETIME"
	}
	d.db.Run(t, "CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, moved "+stamp+")",
		"CREATE TABLE labels (id INT PRIMARY KEY, a INT, b INT)",
		`INSERT INTO t (id, a, moved) VALUES (1, 1, '2020-01-01 09:00:00'), (2, 2, '2020-01-01 11:55:00'),
			(3, 3, '2020-01-01 12:00:00'), (4, 4, NULL), (5, 5, '2037-01-01 00:00:00')`)
	d.Write("gated.py", gatedProgram)
	d.Write("open", "")
	return d
}

// calling runs a job, and fails unless its program gets these ids.
func (d *desk) calling(want string, args ...string) {
	d.t.Helper()
	_ = os.Remove(filepath.Join(d.Dir, "calls")) // there may have been none
	d.run(0, args...)
	if got := strings.Join(slices.Sorted(slices.Values(d.calls())), " "); got != want {
		d.t.Fatalf("the program got %q, want %q", got, want)
	}
}

func TestSinceComputesOnlyWhatChanged(t *testing.T) {
	eachDesk(t, func(t *testing.T, d *desk) {
		sinceDesk(t, d)
		args := backfillOf(d.db.URL, "--table", "labels", "--query", "SELECT * FROM t", "--since", "moved")
		with := func(flags string) []string { return slices.Concat(args, words(flags)) }
		d.calling("1 2 3 4 5", args...)
		d.calling("", args...)

		// 3 changes within its second, 6 commits late, and 7 later than the overlap allows.
		d.db.Run(t, "UPDATE t SET a = 10, moved = '2020-01-01 12:05:00' WHERE id = 1",
			"UPDATE t SET a = 30, moved = '2020-01-01 12:00:00' WHERE id = 3",
			"INSERT INTO t (id, a, moved) VALUES (6, 6, '2020-01-01 11:51:00'), (7, 7, '2020-01-01 11:40:00')",
			"INSERT INTO t (id, a) VALUES (8, 8)")
		d.run(1, with("--exec false")...)
		d.calling("1", with("--limit 1")...)
		d.calling("3 6 8", args...)
		d.calling("", args...)
		d.expect("SELECT SUM(b) FROM labels", "650")

		// A run that began an overlap after the latest time was seen leaves nothing to look back at.
		d.db.Run(t, "INSERT INTO t (id, a, moved) VALUES (9, 9, '2020-01-01 12:04:59.0')")
		d.calling("", with("--overlap 1ms")...)

		d.calling("1 2 3 4 5 6 7 8 9", with("--restart")...)
		d.calling("", args...)
		d.db.Run(t, "DELETE FROM labels")
		d.calling("1 2", with("--limit 2")...)
		d.calling("3 4 5 6 7 8 9", args...)
		d.calling("1 2 3 4 5 6 7 8 9", with("--set b=1")...)
	})
}

func TestSinceTriesARejectUntilItLands(t *testing.T) {
	eachDesk(t, func(t *testing.T, d *desk) {
		sinceDesk(t, d).db.Run(t, "DROP TABLE labels",
			"CREATE TABLE labels (id INT PRIMARY KEY, a INT CHECK (a <> 1), b INT)")
		args := backfillOf(d.db.URL, "--table", "labels", "--query", "SELECT * FROM t", "--since", "moved")
		d.run(3, args...)
		d.run(3, args...)
		if got := len(d.calls()); got != 6 {
			t.Fatalf("%d calls, want one for each of 5 rows and another for the reject", got)
		}
		d.db.Run(t, "UPDATE t SET a = 11, moved = '2020-01-01 09:00:00' WHERE id = 1",
			"UPDATE t SET a = 30, moved = '2020-01-01 12:05:00' WHERE id = 3")
		d.run(1, append(args, "--exec", "false")...)
		d.calling("1 3", args...)
		d.calling("", args...)
		d.expect("SELECT a FROM labels WHERE id = 1", "11")
	})
}

func TestRetryingRejectsLeavesTheMarkOfSince(t *testing.T) {
	d := sinceDesk(t, sqliteDesk(t))
	args := backfillOf(d.db.URL, "--table", "labels", "--query", "SELECT * FROM t", "--since", "moved")
	d.db.Run(t, "CREATE TRIGGER no BEFORE INSERT ON labels WHEN NEW.id = 1 BEGIN SELECT RAISE(ABORT, 'no'); END")
	d.run(3, args...)
	d.db.Run(t, "DROP TRIGGER no")
	d.calling("1", append(args, "--retry-rejects")...)
	d.calling("", args...)
}

func TestABackfillDoesNotSetOffItsOwnSince(t *testing.T) {
	eachDesk(t, func(t *testing.T, d *desk) {
		args := backfillOf(sinceDesk(t, d).db.URL, "--query", "SELECT * FROM t", "--since", "moved")
		d.calling("1 2 3 4 5", args...)
		d.calling("", args...)
		d.db.Run(t, "UPDATE t SET a = 10, moved = '2020-01-01 12:05:00' WHERE id = 1")
		d.calling("1", args...)
		d.expect("SELECT SUM(b) FROM t", "240")
	})
}

func TestSinceRefusesWhatWouldLoseRows(t *testing.T) {
	d := sinceDesk(t, sqliteDesk(t))
	for flags, want := range map[string]string{
		"--since moved":                         "needs --key",
		"--since moved --key id --mode sync":    "cannot append, sync or replace",
		"--since moved --key id --mode replace": "cannot append, sync or replace",
		"--since a --key id":                    "not a date with a time of day",
		"--since when --key id":                 "no such column",
		"--overlap 1h --key id":                 "needs --since",
	} {
		d.refuse(2, append(words(flags+" --table labels --from "+d.db.URL), "--query", "SELECT * FROM t"), want)
	}
}
