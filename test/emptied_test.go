package test

import (
	"fmt"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

func TestATableThatIsEmptiedOrSwappedUnderAJobFailsIt(t *testing.T) {
	t.Parallel()
	const create = "CREATE TABLE t (n INT PRIMARY KEY)"
	eachDesk(t, func(t *testing.T, d *desk) {
		truncate := "TRUNCATE TABLE t"
		if d.db.Kind == testkit.SQLite {
			truncate = "DELETE FROM t"
		}
		d.db.Run(t, create)
		for i, c := range []struct {
			flags string
			loss  []string
		}{
			{"", []string{truncate}},
			{"--key n", []string{"ALTER TABLE t RENAME TO old", create}},
		} {
			file := fmt.Sprintf("%d.csv", i)
			d.Write(file, numbered("n", "%d", 20_000))
			command := file + " --table t " + c.flags
			p := d.start(words(command + " --rate 200")...)
			p.WaitUntil("rows to land", func() bool { return len(d.db.Rows(t, "SELECT 1 FROM t LIMIT 1")) > 0 })
			d.db.Run(t, c.loss...)
			mustSay(t, p.Expect(1), "was emptied", "run the same command again")
			d.run(0, words(command)...)
			d.expect("SELECT COUNT(*) FROM t", "20000")
			d.db.Run(t, truncate)
		}
	})
}

func TestSeparateWritersNoticeATruncate(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testkit.NewDatabase(t, testkit.AnyServer))
	files := map[string]string{"a.txt": someLines(1, 20_000)}
	c.Write("a.txt", files["a.txt"])
	c.worker()
	c.writer(c.db.URL).WaitFor("ready for jobs")
	c.writer(c.db.URL).WaitFor("ready for jobs")
	streamer := c.streamer("a.txt", "--rate", "200")
	c.awaitRows(streamer, 1)
	c.db.Run(t, "TRUNCATE TABLE weights")
	mustSay(t, streamer.Expect(1), "was emptied")
	c.streamer("a.txt").Expect(0)
	checkWeights(t, c.db, files)
}
