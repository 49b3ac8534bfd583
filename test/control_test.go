package test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

// runningJob is a line of streamer jobs.
type runningJob struct {
	Job, Name, Source, Bottleneck, Phase string
	RateLimit                            float64 `json:"rate_limit"`
	Counts                               struct{ Read int }
}

// jobs lists what runs now.
func (d *desk) jobs(flags ...string) []runningJob {
	d.t.Helper()
	var listed struct{ Jobs []runningJob }
	p := d.Run("streamer", append(words("jobs --json"), flags...)...).Expect(0)
	must(d.t, json.Unmarshal([]byte(p.Stdout()), &listed))
	return listed.Jobs
}

// awaitJob waits until the only job that runs is one that ready accepts.
func (d *desk) awaitJob(p *testkit.Process, ready func(runningJob) bool, flags ...string) runningJob {
	d.t.Helper()
	printedJoinFile(p)
	var jobs []runningJob
	p.WaitUntil("the job to be listed", func() bool {
		jobs = d.jobs(flags...)
		return len(jobs) == 1 && ready(jobs[0])
	})
	return jobs[0]
}

func hasLanded(j runningJob) bool { return j.Counts.Read > 0 }

// control gives an order that must work.
func (d *desk) control(args string) *testkit.Process {
	d.t.Helper()
	return d.Run("streamer", words("control "+args)...).Expect(0)
}

// alter changes a table in a way that waits for every transaction which has used it, and so fails the
// test if a paused job has one open.
func (d *desk) alter(table string) {
	d.t.Helper()
	d.db.Run(d.t, "ALTER TABLE "+table+" RENAME TO aside", "ALTER TABLE aside RENAME TO "+table)
}

func stock(from, to, n int) string {
	var text strings.Builder
	text.WriteString("sku,n\n")
	for sku := from; sku <= to; sku++ {
		fmt.Fprintf(&text, "%d,%d\n", sku, n)
	}
	return text.String()
}

func TestAPausedJobHoldsNothingAndGoesOn(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.Write("stock.csv", stock(1, 30_000, 1))
		d.run(0, "stock.csv", "--key", "sku")
		d.Write("stock.csv", stock(101, 30_000, 2))
		job := d.start("stock.csv", "--key", "sku", "--mode", "sync", "--rate", "100")
		if j := d.awaitJob(job, hasLanded); j.Phase != "write" || j.RateLimit != 100 {
			t.Errorf("%+v", j)
		}

		mustSay(t, d.control("stock pause"), "paused")
		const changed = "SELECT COUNT(*) FROM stock WHERE n = 2"
		landed := d.db.Value(t, changed)
		d.alter("stock")
		d.alter("towline_runs")
		mustSay(t, d.control("stock.csv rate 0"), "paused")
		mustSay(t, d.Run("streamer", "jobs").Expect(0), "stock.csv", "paused")
		d.expect(changed, landed)

		d.Run("streamer", words("control stock resume")...)
		if r := job.Expect(0).Receipt(); r.Written != 29_900 || r.Deleted != 100 {
			t.Errorf("%+v", r)
		}
		d.expect("SELECT COUNT(*), MIN(n) FROM stock", "29900|2")
	})
}

func TestAJobThatIsPausedAsItPlansWritesNothing(t *testing.T) {
	t.Parallel()
	d := newDesk(t, testkit.NewDatabase(t, testkit.AnyServer))
	d.db.Run(t, "CREATE TABLE stock (sku INT PRIMARY KEY, n INT)", "INSERT INTO stock VALUES (1, 1), (9, 9)")
	d.Write("stock.csv", stock(1, 3, 2))
	job := d.start(words("stock.csv --key sku --mode sync --max-delete 1 --workers 0 --join-file job.join")...)
	d.awaitJob(job, func(j runningJob) bool { return j.Phase == "read" }, "--join", "job.join")
	d.control("stock pause --join job.join")
	d.attach("worker", "--join", "job.join")
	d.alter("stock")
	d.awaitJob(job, func(j runningJob) bool { return j.Bottleneck == "paused" }, "--join", "job.join")

	mustSay(t, d.control("stock stop --join job.join"), "stopped")
	mustSay(t, job.Expect(130), "stopped by `streamer control`")
	d.expect("SELECT * FROM stock", "1|1", "9|9")
}

func TestPauseWaitsForABatchThatHoldsLocks(t *testing.T) {
	t.Parallel()
	d := newDesk(t, testkit.NewDatabase(t, testkit.AnyServer))
	d.db.Run(t, "CREATE TABLE stock (sku INT PRIMARY KEY, n INT)", "INSERT INTO stock VALUES (1, 1), (2, 1), (9, 9)")
	lock, err := d.db.BeginTx(t.Context(), nil)
	must(t, err)
	_, err = lock.Exec("UPDATE stock SET n = n WHERE sku = 2")
	must(t, err)
	d.Write("stock.csv", stock(1, 2, 2))
	job := d.start(words("stock.csv --key sku --mode sync --max-delete 1")...)
	d.awaitJob(job, func(j runningJob) bool { return j.Phase == "write" })

	pause := d.Start("streamer", words("control stock pause")...)
	pause.WaitFor("waiting: ")
	must(t, lock.Rollback())
	pause.Expect(0)
	d.alter("stock")
	d.expect("SELECT * FROM stock", "1|2", "2|2", "9|9") // the delete waits too
	d.Run("streamer", words("control stock resume")...)
	job.Expect(0)
	d.expect("SELECT * FROM stock", "1|2", "2|2")
}

func TestAPausedBackfillMakesNoCallsAndLeavesItsSourceAlone(t *testing.T) {
	t.Parallel()
	d := newDesk(t, testkit.NewDatabase(t, testkit.AnyServer))
	d.Write("stock.csv", stock(1, 100_000, 0))
	d.run(0, "stock.csv", "--key", "sku")
	d.Write("f.py", `import os, time
def f(record):
    with open("calls", "a") as calls:
        calls.write(".")
    if not os.path.exists("hurry"):
        time.sleep(0.05)
    return {"sku": record["sku"], "n": 1}
`)
	job := d.start("--from", d.db.URL, "--query", "SELECT sku, REPEAT('x', 200) AS text FROM stock", "--table", "stock",
		"--key", "sku", "--mode", "update", "--python", "f.py:f", "--in-flight", "4", "--limit", "3000")
	d.awaitJob(job, hasLanded)
	d.control("stock pause")
	calls := d.content("calls")
	d.alter("stock")
	d.Write("hurry", "")
	d.control("stock pause") // which takes long enough for a call to show
	if now := d.content("calls"); now != calls {
		t.Errorf("%d calls were made in the pause", len(now)-len(calls))
	}
	d.Run("streamer", words("control stock resume")...)
	job.Expect(0)
	d.expect("SELECT SUM(n) FROM stock", "3000")
	if made := len(d.content("calls")); made != 3000 {
		t.Errorf("%d calls for 3,000 records", made)
	}
}

func TestAStoppedFeedWaitsForItsSchedule(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.Write("a.txt", someLines(1, 100_000))
	d.Write("feeds.yaml", `defaults: {source: a.txt, schedule: "@yearly", rate: 50}
feeds: {north: {}, south: {}}`)
	service := d.Start("streamer", "serve", "feeds.yaml", "--db", d.db.URL)
	join := printedJoinFile(service)
	service.WaitUntil("both feeds to run", func() bool { return len(d.jobs()) == 2 })
	mustSay(t, d.Run("streamer", words("control a.txt stop")...).Expect(2), "2 jobs go by")
	mustSay(t, d.Run("streamer", words("control west stop")...).Expect(1), "no running job")

	d.control("north stop")
	service.WaitFor("stopped")
	status := d.Run("streamer", "status", "north", "--join", join).Expect(0)
	mustSay(t, status, "stopped", "-01-01 ")
	if jobs := d.jobs(); len(jobs) != 1 || jobs[0].Name != "south" {
		t.Errorf("%+v", jobs)
	}
}

func TestAWriterReadsItsLedgerForAMachineThatReachesOnlyNATS(t *testing.T) {
	t.Parallel()
	d := newDesk(t, testkit.NewDatabase(t, testkit.AnyServer))
	d.db.Run(t, "CREATE TABLE stock (sku INT, n INT)")
	// The rejects take several pages.
	d.Write("stock.csv", "sku,n\n1,1\n"+strings.Repeat("2,"+strings.Repeat("x", 400)+"\n", 2000))
	d.run(3, "stock.csv", "--max-rejects", "2000")
	d.Write("a.txt", someLines(1, 100_000))
	job := d.start(words("a.txt --rate 50 --join-file job.join")...)
	d.awaitJob(job, hasLanded, "--join", "job.join")

	laptop := newDesk(t, testkit.Database{})
	laptop.Write("job.join", d.content("job.join"))
	through := func(status int, command string) *testkit.Process {
		return laptop.Run("streamer", words(command+" --join job.join")...).Expect(status)
	}
	// A job's own writers tell of that job alone.
	own := through(0, "status")
	mustSay(t, own, "a.txt", "running")
	mustNotSay(t, own, "stock.csv")
	mustSay(t, through(1, "rejects stock.csv"), "start a writer")
	mustSay(t, through(0, "rejects"), "no rejects")

	d.attach("writer", "--join", "job.join", "--db", d.db.URL)
	d.attach("writer", "--join", "job.join", "--db", d.db.URL)
	if listed := through(3, "status").Stdout(); strings.Count(listed, "stock.csv  ") != 1 {
		t.Errorf("with two writers: %s", listed)
	}
	for _, command := range []string{"rejects stock.csv --json", "rejects stock --records"} {
		direct := d.Run("streamer", append(words(command), "--db", d.db.URL)...).Expect(0)
		if got := through(0, command).Stdout(); got != direct.Stdout() || len(got) < 800_000 {
			t.Errorf("%s gave %d bytes through a writer, and %d directly", command, len(got), len(direct.Stdout()))
		}
	}
	mustSay(t, through(1, "status ';DROP'"), "has no job")
	mustSay(t, through(1, "status --database other"), "no writer has")
}

func TestControlNeedsTheClustersSecretAndShowsNoOther(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.Write("a.txt", someLines(1, 100_000))
	const password = "hunter2-hunter2"
	job := d.start("a.txt", "--rate", "50", "--join-file", "job.join",
		"--name", "https://app:"+password+"@example.test/a")
	d.awaitJob(job, hasLanded, "--join", "job.join")
	mustNotSay(t, d.Run("streamer", words("jobs --json --join job.join")...).Expect(0), password)

	var join struct{ URLs []string }
	must(t, json.Unmarshal([]byte(d.content("job.join")), &join))
	mustSay(t, d.Run("streamer", "control", "a.txt", "stop", "--nats", join.URLs[0]).Expect(1), "wants credentials")
	for _, wrong := range []string{"", "halt", "rate", "rate -- -1", "rate NaN", "stop 1"} {
		d.Run("streamer", words("control --join job.join a.txt "+wrong)...).Expect(2)
	}
	d.control("a.txt stop --join job.join")
	job.Expect(130)
	mustSay(t, d.Run("streamer", words("jobs --join job.join")...).Expect(1), "no answer")
	must(t, os.Remove(d.Dir+"/job.join"))
	mustSay(t, d.Run("streamer", words("jobs --join job.join")...).Expect(1), "no join file")
}

func TestAKilledJobAndItsNextRunAreToldTruthfully(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.Write("a.txt", someLines(1, 100_000))
	args := words("a.txt --rate 50 --join-file job.join")
	job := d.start(args...)
	d.awaitJob(job, hasLanded, "--join", "job.join")
	mustNotSay(t, d.Run("streamer", words("jobs --join job.join")...).Expect(0), "resumed")
	job.Kill()
	mustSay(t, d.Run("streamer", words("status --join job.join")...).Expect(1), "job.join is gone", "--db", "resume")
	d.db.Run(t, "UPDATE towline_runs SET updated = updated - 7200000")
	status := func() *testkit.Process { return d.Run("streamer", "status", "--db", d.db.URL).Expect(0) }
	mustSay(t, status(), "running", "last heard of 2 hours ago", "paused or waiting, or was killed")

	job = d.start(args...)
	d.awaitJob(job, hasLanded, "--join", "job.join")
	mustSay(t, d.Run("streamer", words("jobs --join job.join")...).Expect(0), "resumed; this run has read")
	d.Run("streamer", "control", d.Dir+"/other/a.txt", "stop", "--join", "job.join").Expect(1)
	d.Run("streamer", "control", d.Dir+"/a.txt", "stop", "--join", "job.join").Expect(0)
	job.Expect(130)
	mustSay(t, status(), "its last run read")
	mustNotSay(t, status(), "killed")
}

func TestARunThatWasTakenOverSaysSo(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.Write("a.txt", someLines(1, 20_000))
		first := d.start(words("a.txt --rate 50 --join-file first.join")...)
		d.awaitRows(first, 1)
		d.run(0, "a.txt")
		mustSay(t, first.Expect(1), "taken over  a.txt", "leave the job to that run",
			": streamer status ", `"taken_over":true`)
		mustNotSay(t, first, "again")
	})
}

func TestAJobIsFoundByAnyPathToItsFile(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, "CREATE TABLE stock (sku INT PRIMARY KEY, n INT)")
		d.Write("a.csv", stock(1, 3, 7)+"4,many\n")
		d.Write("b.csv", stock(5, 6, 7))
		must(t, os.Symlink("a.csv", d.Dir+"/link.csv"))
		id := d.run(3, words("a.csv --table stock --key sku --name nightly")...).Job
		other := d.run(0, words("b.csv --table stock --key sku")...).Job
		for _, path := range []string{d.Dir + "/a.csv", "link.csv", "../" + filepath.Base(d.Dir) + "/a.csv"} {
			status := d.Run("streamer", "status", path, "--db", d.db.URL).Expect(3)
			mustSay(t, status, id)
			mustNotSay(t, status, other)
			mustSay(t, d.Run("streamer", "rejects", path, "--db", d.db.URL).Expect(0), "a.csv:5", "4,many")
		}
		mustSay(t, d.Run("streamer", "status", d.Dir+"/other/a.csv", "--db", d.db.URL).Expect(1), "has no job")
	})
}

func TestAJobIsFoundByWhatHoldsItsSources(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, "CREATE TABLE stock (sku INT PRIMARY KEY, n INT)")
		must(t, os.Mkdir(d.Dir+"/in", 0o755))
		d.Write("in/a.csv", stock(1, 2, 7)+"3,folder\n")
		d.Write("in.zip", zipOf(t, "b.csv", stock(4, 5, 7)+"6,archive\n"))
		d.Write("book.xlsx", sheetsOf(t, "Sheet1", "sku,n\n7,7", "Sheet2", "sku,n\n8,workbook"))
		rejected := map[string]string{"in": "3,folder", "in.zip": "6,archive", "book.xlsx": "workbook"}
		for _, sources := range []string{"in", "in.zip", "book.xlsx --sheet Sheet1 --sheet Sheet2"} {
			d.run(3, words(sources+" --table stock --max-rejects 5")...)
		}
		for name := range rejected {
			for _, typed := range []string{name, d.Dir + "/" + name} {
				d.Run("streamer", "status", typed, "--db", d.db.URL).Expect(3)
				listed := d.Run("streamer", "rejects", typed, "--db", d.db.URL).Expect(0)
				for other, text := range rejected {
					if other == name {
						mustSay(t, listed, text)
					} else {
						mustNotSay(t, listed, text)
					}
				}
			}
		}
	})
}

func TestAFileAtThePathWinsOverAnotherOfThatName(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.Write("a.csv", stock(1, 2, 7))
		first := d.run(0, words("a.csv --table one")...).Job
		must(t, os.Mkdir(d.Dir+"/new", 0o755))
		d.Write("new/a.csv", stock(3, 4, 7))
		second := d.run(0, words("new/a.csv --table two")...).Job
		must(t, os.Remove(d.Dir+"/a.csv"))
		mustSay(t, d.Run("streamer", "status", "a.csv", "--db", d.db.URL).Expect(0), first)

		must(t, os.Symlink("new/a.csv", d.Dir+"/a.csv"))
		status := d.Run("streamer", "status", "a.csv", "--db", d.db.URL).Expect(0)
		mustSay(t, status, second)
		mustNotSay(t, status, first)
	})
}

func TestALaterSyncOutdatesTheRejectsOfItsScope(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, "CREATE TABLE stock (client INT, sku INT, n INT, PRIMARY KEY (client, sku))")
		sync := func(status int, file, client, last string) string {
			d.Write(file, stock(1, 2, 7)+last)
			return d.run(status, words(file+" --table stock --key sku --mode sync --scope client="+client)...).Job
		}
		monday := sync(3, "monday.csv", "1", "3,mended\n")
		sync(3, "other.csv", "2", "3,standing\n")
		sync(0, "tuesday.csv", "1", "3,3\n")
		listed := d.Run("streamer", "rejects", "stock", "--db", d.db.URL).Expect(0)
		mustSay(t, listed, "3,standing")
		mustNotSay(t, listed, "3,mended")
		mustSay(t, d.Run("streamer", "rejects", monday, "--db", d.db.URL).Expect(0), "3,mended")
	})
}
