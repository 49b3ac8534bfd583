package test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
	"github.com/towline/towline/internal/testkit/browser"
)

func TestThePageFollowsARealJob(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	const script = "<script>window.ran = true</script>"
	d.db.Run(t, "CREATE TABLE stock (n INT)")
	d.Write("stock.csv", "n\n"+script+"\n"+strings.Repeat("1\n", 100_000))
	addr := testkit.FreeAddress(t)
	job := d.start("stock.csv", "--workers", "0", "--rate", "200", "--http", addr, "--http-token-file",
		d.Write("token", browser.Token+"\n"))
	join := printedJoinFile(job)
	page := browser.Open(t, "http://"+addr)
	page.Enter(browser.Token)
	page.Shows(".job summary", "stock.csv", "no workers")
	page.Shows(".steps", "worker --join "+join)

	name := func(p *testkit.Process) string { return fmt.Sprint(":", p.Pid()) }
	first := d.Start("worker", "--join", join, "--workers", "3")
	page.Shows(".workers tr", name(first), "100%")
	page.Shows(".rejects li", "stock.csv:2", "not a", script)
	if page.Holds(`window.ran || document.querySelector("main script")`) {
		t.Error("a reject's text became markup")
	}
	second := d.Start("worker", "--join", join, "--workers", "4")
	page.Shows(".workers", name(second), "7 workers")
	first.Kill()
	page.Shows(".workers tr", name(first), "gone")
	page.Shows(".workers", "4 workers")
	page.Shows(".limit", "held to --rate")
	page.View(1200, "light")
	page.View(360, "dark")

	page.AwaitsEnd()
	job.Interrupt()
	job.Expect(130)
	page.Shows(".job", "interrupted", "to resume", "streamer run")
	mustNotSay(t, job, browser.Token)
}

func TestThePageFollowsASyncThroughAnOutage(t *testing.T) {
	t.Parallel()
	d := newDesk(t, testkit.NewDatabase(t, testkit.AnyServer))
	d.db.Run(t, "CREATE TABLE stock (sku INT PRIMARY KEY, n INT)", "INSERT INTO stock VALUES (1, 1), (2, 2), (3, 3)")
	d.Write("stock.csv", "sku,n\n1,1\n2,20\nthree,3\n")
	proxy := testkit.NewProxy(t, d.db.URL)
	lock, err := d.db.BeginTx(t.Context(), nil)
	must(t, err)
	_, err = lock.Exec("UPDATE stock SET n = n WHERE sku = 2")
	must(t, err)

	addr := testkit.FreeAddress(t)
	job := d.start("stock.csv", "--key", "sku", "--mode", "sync", "--max-rejects", "1",
		"--db", proxy.URL, "--http", addr)
	job.WaitFor("serving")
	page := browser.Open(t, "http://"+addr)
	page.Shows(".phases", "1 to write, 1 unchanged, 1 rejected, 1 missing")
	proxy.Refuse()
	page.Shows(".alert .bad", "waiting on the database", "Nothing is lost")
	must(t, lock.Rollback())
	page.AwaitsEnd()
	page.Frozen(func() {
		proxy.Heal()
		job.Expect(3)
	})
	page.Shows(".job:has(.badge.warn)", "done, deletes skipped", "no rows were deleted")
	d.expect("SELECT * FROM stock", "1|1", "2|20", "3|3")
}

// shownJob is what the page is told of a job.
type shownJob struct {
	Bottleneck, Detail string
	StoredRejects      int
	Steps              []struct{ Text, Command string }
	Spent              map[string]float64
}

// awaitShown waits until the page would show a job that ready accepts.
func awaitShown(t *testing.T, job *testkit.Process, addr string, ready func(shownJob) bool) shownJob {
	t.Helper()
	job.WaitFor("serving")
	var board struct{ Jobs []shownJob }
	job.WaitUntil("the page to show it", func() bool {
		board.Jobs = nil
		must(t, json.Unmarshal([]byte(testkit.Get(t, addr, "/board.json")), &board))
		return ready(board.Jobs[0])
	})
	return board.Jobs[0]
}

func TestThePagesCommandsWorkFromAnotherFolder(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.count("in.txt", 6)
	args := []string{"run", "in.txt", "--table", "t", "--workers", "1", "--max-rejects", "9", "--join-file", "job.join",
		"--exec", d.perl(`gate() if $n == 4; if ($n == 2) { print qq({"_reject":"even"}\n); next }` + answerN)}
	d.Run("streamer", append(args, "--limit", "3")...).Expect(3)

	addr := testkit.FreeAddress(t)
	job := d.Start("streamer", append(args, "--http", addr)...)
	shown := awaitShown(t, job, addr, func(j shownJob) bool { return j.StoredRejects == 1 })
	d.awaitSeen(job, 4)
	list := d.Script("cd / && " + shown.Steps[0].Command).Expect(0)
	mustSay(t, list, "in.txt:2: even")
	d.Script("cd / && " + shown.Steps[1].Command)
	d.awaitSeen(job, 6)
	d.openGate()
	job.Expect(3)
}

func TestAStuckRecordIsNamedWhileOthersGoOn(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.count("in.txt", 100_000)
	addr := testkit.FreeAddress(t)
	job := d.start("in.txt", "--table", "t", "--workers", "2", "--rate", "20", "--http", addr,
		"--exec", d.perl(`gate() if $n == 9;`+answerN))
	shown := awaitShown(t, job, addr, func(j shownJob) bool { return j.Bottleneck == "slow item" })
	if !strings.HasPrefix(shown.Detail, "record 9 of in.txt") || shown.Spent["source"] > 0 {
		t.Errorf("%+v", shown)
	}
}

func TestAServiceThatCannotWriteIsNotHealthy(t *testing.T) {
	t.Parallel()
	server := testkit.StartServer(t, testkit.MariaDB)
	d := newDesk(t, server.NewDatabase(t))
	server.Root.Run(t, "CREATE USER app@'127.0.0.1'", "GRANT ALL ON "+d.db.Name+".* TO app@'127.0.0.1'")
	d.Write("a.csv", "n\n1\n")
	d.Write("feeds.yaml", "feeds:\n  a: {source: a.csv, schedule: '@daily'}\n")
	addr := testkit.FreeAddress(t)
	service := d.Start("streamer", "serve", "feeds.yaml", "--http", addr,
		"--db", strings.Replace(d.db.URL, "root@", "app@", 1))
	service.WaitFor("done")
	health := func(status int) (p *testkit.Process) {
		service.WaitUntil("its health to change", func() bool {
			p = d.Run("streamer", "health", "--http", addr)
			return p.Wait() == status
		})
		return p
	}
	server.Root.Run(t, "SET GLOBAL read_only = 1")
	mustSay(t, health(1), "no feed can start", "read-only")
	server.Root.Run(t, "SET GLOBAL read_only = 0")
	health(0)
}

func TestTheNamedBottleneckIsRight(t *testing.T) {
	t.Parallel()
	// Each stage starts a job that lasts, with the flags that it is given.
	for want, stage := range map[string]func(t *testing.T, flags []string) (*desk, *testkit.Process){
		"source": func(t *testing.T, flags []string) (*desk, *testkit.Process) {
			d := newDesk(t, testkit.NewDatabase(t, testkit.AnyServer))
			return d, d.tap(append(flags, "--db", d.db.URL)...).Process
		},
		"workers": func(t *testing.T, flags []string) (*desk, *testkit.Process) {
			d := newDesk(t, testkit.NewDatabase(t, testkit.AnyServer))
			d.Write("a.txt", someLines(1, 100_000))
			return d, d.start(append(flags, "a.txt", "--exec", d.logged("a", 0.02))...)
		},
		"database": func(t *testing.T, flags []string) (*desk, *testkit.Process) {
			d := newDesk(t, testkit.NewDatabase(t, testkit.AnyServer))
			d.db.Run(t, "CREATE TABLE weights (file VARCHAR(99), line BIGINT, weight BIGINT, PRIMARY KEY (file, line))",
				"CREATE TRIGGER slow BEFORE INSERT ON weights FOR EACH ROW DO IF(NEW.line % 1000 = 0, SLEEP(0.1), 0)")
			d.Write("a.txt", strings.Repeat("a\n", 2_000_000))
			return d, d.start(append(flags, "a.txt")...)
		},
		"replica": func(t *testing.T, flags []string) (*desk, *testkit.Process) {
			primary := testkit.StartServer(t, testkit.MariaDB)
			d, replica := newDesk(t, primary.NewDatabase(t)), primary.StartReplica(t)
			d.Write("a.txt", strings.Repeat("a\n", 2_000_000))
			job := d.start(append(flags, "a.txt", "--replica", replica.URL, "--max-lag", "1s")...)
			d.awaitRows(job, 1)
			replica.Root.Run(t, "FLUSH TABLES WITH READ LOCK")
			return d, job
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			addr := testkit.FreeAddress(t)
			d, job := stage(t, []string{"--http", addr})
			d.awaitRows(job, 1)
			spent := func() (on, all float64) {
				shown := awaitShown(t, job, addr, func(shownJob) bool { return true })
				for _, seconds := range shown.Spent {
					all += seconds
				}
				return shown.Spent[want], all
			}
			onBefore, allBefore := spent()
			var on, all float64
			job.WaitUntil("some readings", func() bool {
				on, all = spent()
				return all-allBefore > 4.5
			})
			if on-onBefore <= (all-allBefore)/2 {
				t.Errorf("it was named for %.0f seconds of %.0f: %s", on-onBefore, all-allBefore,
					testkit.Get(t, addr, "/board.json"))
			}
		})
	}
}
