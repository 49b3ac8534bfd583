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
	job := d.start("stock.csv", "--workers", "0", "--rate", "200", "--http", addr, "--http-token-file", d.Write("token", browser.Token+"\n"))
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

	job.Interrupt()
	job.Expect(130)
	page.Shows(".job summary", "interrupted")
	mustNotSay(t, job, browser.Token)
}

func TestTheNamedBottleneckIsRight(t *testing.T) {
	t.Parallel()
	// Each stage starts a job that lasts, with the flags that it is given.
	for want, stage := range map[string]func(t *testing.T, flags []string) (*desk, *testkit.Process){
		"source": func(t *testing.T, flags []string) (*desk, *testkit.Process) {
			d := newDesk(t, testkit.NewDatabase(t, testkit.MySQL))
			return d, d.tap(append(flags, "--db", d.db.URL)...).Process
		},
		"workers": func(t *testing.T, flags []string) (*desk, *testkit.Process) {
			d := newDesk(t, testkit.NewDatabase(t, testkit.MySQL))
			d.Write("a.txt", someLines(1, 100_000))
			return d, d.start(append(flags, "a.txt", "--exec", d.logged("a", 0.02))...)
		},
		"database": func(t *testing.T, flags []string) (*desk, *testkit.Process) {
			d := newDesk(t, testkit.NewDatabase(t, testkit.MySQL))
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
				var board struct {
					Jobs []struct{ Spent map[string]float64 }
				}
				must(t, json.Unmarshal([]byte(testkit.Get(t, addr, "/board.json")), &board))
				for _, seconds := range board.Jobs[0].Spent {
					all += seconds
				}
				return board.Jobs[0].Spent[want], all
			}
			onBefore, allBefore := spent()
			var on, all float64
			job.WaitUntil("some readings", func() bool {
				on, all = spent()
				return all-allBefore > 4.5
			})
			if on-onBefore <= (all-allBefore)/2 {
				t.Errorf("it was named for %.0f seconds of %.0f: %s", on-onBefore, all-allBefore, testkit.Get(t, addr, "/board.json"))
			}
		})
	}
}
