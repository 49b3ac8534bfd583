package test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

// cluster is the three programs as separate processes on a NATS server.
type cluster struct {
	*desk
	nats *testkit.NATS
}

func newCluster(t *testing.T, db testkit.Database) *cluster {
	return &cluster{desk: newDesk(t, db), nats: testkit.StartNATS(t)}
}

func (c *cluster) worker(args ...string) *testkit.Process {
	return c.Start("worker", append([]string{"--nats", c.nats.URL}, args...)...)
}

func (c *cluster) writer(url string) *testkit.Process {
	return c.Start("writer", "--nats", c.nats.URL, "--db", url)
}

func (c *cluster) streamer(args ...string) *testkit.Process {
	return c.Start("streamer", append([]string{"run", "--json", "--nats", c.nats.URL}, args...)...)
}

func TestExactlyOnceWhateverIsKilled(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{testkit.MySQL, testkit.MySQLInsert, testkit.MariaDB} {
		t.Run(kind, func(t *testing.T) {
			server := testkit.StartServer(t, kind)
			c := newCluster(t, server.NewDatabase(t))
			const lines, between = 300_000, 25_000
			text := someLines(1, lines)
			c.Write("a.txt", text)
			// The rate keeps the job going until the last fault, however fast the machine is.
			args := words("a.txt --rate 40000")
			streamer, worker, writer := c.streamer(args...), c.worker(), c.writer(c.db.URL)
			faults := []func(){
				func() { streamer.Kill(); streamer = c.streamer(args...) },
				func() { worker.Kill(); worker = c.worker() },
				func() { writer.Kill(); writer = c.writer(c.db.URL) },
				c.nats.Restart,
				server.Restart,
			}
			random := rand.New(rand.NewPCG(uint64(len(kind)), 0))
			for i, fault := range random.Perm(len(faults)) {
				c.awaitRows(streamer, i*between+1+random.IntN(between))
				faults[fault]()
			}
			if r := streamer.Expect(0).Receipt(); r.Read != lines || r.Resumed+r.Written != lines {
				t.Fatalf("%+v", r)
			}
			checkWeights(t, c.db, map[string]string{"a.txt": text})
		})
	}
}

func TestExactlyOncePastAFrozenWriter(t *testing.T) {
	t.Parallel()
	testkit.EachServer(t, func(t *testing.T, db testkit.Database) {
		t.Parallel()
		c := newCluster(t, db)
		text := someLines(1, 60_000)
		c.Write("a.txt", text)
		c.Write("first.txt", "")
		c.run(0, "first.txt")

		// A row of the test's own holds the writer inside its transaction until it is frozen.
		tx, err := db.BeginTx(t.Context(), nil)
		if err == nil {
			_, err = tx.ExecContext(t.Context(), "INSERT INTO weights VALUES ('a.txt', 10000, 0)")
		}
		if err != nil {
			t.Fatal(err)
		}
		c.worker()
		frozen, streamer := c.writer(db.URL), c.streamer("a.txt")
		streamer.WaitUntil("the writer to hold rows", func() bool {
			if db.Kind == testkit.Postgres { // it shows nobody's uncommitted rows
				return db.Value(t, "SELECT COUNT(*) FROM pg_stat_activity "+
					"WHERE datname = current_database() AND wait_event = 'transactionid'") != "0"
			}
			conn, err := db.Conn(t.Context())
			if err != nil {
				return false
			}
			defer conn.Close()
			var rows int
			_, err = conn.ExecContext(t.Context(), "SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED")
			return err == nil && conn.QueryRowContext(t.Context(), "SELECT COUNT(*) FROM weights").Scan(&rows) == nil &&
				rows > 5000
		})
		frozen.Freeze()
		if err := tx.Rollback(); err != nil {
			t.Fatal(err)
		}
		c.writer(db.URL)
		streamer.Expect(0)
		checkWeights(t, db, map[string]string{"a.txt": text})

		frozen.Thaw()
		frozen.Interrupt()
		frozen.Expect(0)
		checkWeights(t, db, map[string]string{"a.txt": text})
	})
}

func TestExactlyOnceWhenACommitsAnswerIsLost(t *testing.T) {
	t.Parallel()
	testkit.EachServer(t, func(t *testing.T, db testkit.Database) {
		d := newDesk(t, db)
		files := map[string]string{}
		// The commits of opening, beginning, the batches and finishing each lose theirs in turn.
		for skip := range 5 {
			name := fmt.Sprint("file", skip)
			files[name] = someLines(uint64(skip), 45_000)
			d.Write(name, files[name])
			proxy := testkit.NewProxy(t, db.URL)
			swallowed := proxy.SwallowCommit(skip)
			if r := d.run(0, name, "--db", proxy.URL); r.Written != 45_000 {
				t.Fatalf("%+v", r)
			}
			select {
			case <-swallowed:
			default:
				t.Fatalf("the run had no commit number %d", skip+1)
			}
		}
		checkWeights(t, db, files)
	})
}

func TestTwoRunsOfOneJobNeverBothWrite(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		// With no key in the table, nothing but the ledger stands between a record and its double.
		d.db.Run(t, "CREATE TABLE t (n INT)")
		var text strings.Builder
		text.WriteString("n\n")
		for n := range 100_000 {
			fmt.Fprintln(&text, n)
		}
		d.Write("t.csv", text.String())
		done := 0
		for _, p := range []*testkit.Process{d.start("t.csv"), d.start("t.csv"), d.start("t.csv")} {
			if p.Wait() == 0 {
				done++
			} else {
				mustSay(t, p, "took over")
			}
		}
		if done == 0 {
			t.Fatal("no run finished")
		}
		d.expect("SELECT COUNT(*), COUNT(DISTINCT n) FROM t", "100000|100000")
	})
}

func TestAsIfSerial(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, "CREATE TABLE t (k VARCHAR(10) PRIMARY KEY, n INT)")
		random := rand.New(rand.NewPCG(1, 0))
		last := map[int]int{}
		var text strings.Builder
		text.WriteString("k,n\n")
		for n := range 90_000 {
			k := random.IntN(60_000)
			last[k] = n
			fmt.Fprintf(&text, "k%d,%d\n", k, n)
		}
		d.Write("t.csv", text.String())
		sum := 0
		for _, n := range last {
			sum += n
		}
		for range 2 {
			d.run(0, words("t.csv --key k --writers 4")...)
			d.expect("SELECT COUNT(*), SUM(n) FROM t", fmt.Sprintf("%d|%d", len(last), sum))
		}
	})
}

func TestNothingChangesSilently(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, "CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(8,2), stock TINYINT, name VARCHAR(5), day DATE)")
		d.Write("t.csv", "id,price,stock,name,day\n1,1.25,1,ok,2026-01-31\n2,1.005,1,ok,\n3,1,70000,ok,\n4,1,1,too "+
			"long,\n5,1,1,ok,2026-02-30\n1,1,1,=dup,\n=6,1\n")
		if r := d.run(3, "t.csv"); r.Written != 1 || r.Rejected != 6 ||
			!strings.HasPrefix(strings.Join(r.Notes, ""), "rejected t.csv:3: price") {
			t.Fatalf("%+v", r)
		}
		d.expect("SELECT id, price, stock, name FROM t", "1|1.25|1|ok")
		mustSay(t, d.Run("streamer", "rejects", "t.csv", "--db", d.db.URL).Expect(0),
			"t.csv:3: price", "round(", "t.csv:4: stock", "t.csv:5: name", "t.csv:6: day", "t.csv:7: ", "t.csv:8: ")
		mustSay(t, d.Run("streamer", "rejects", "--csv", "--db", d.db.URL).Expect(0), "source,line,reason,text\n",
			`"'=6,1"`)
		mustSay(t, d.Run("streamer", "rejects", "--records", "--db", d.db.URL).Expect(0), "\n3,1,70000,ok,\n",
			"\n1,1,1,=dup,\n")
	})
}

func TestFlatMemory(t *testing.T) {
	t.Parallel()
	d := sqliteDesk(t)
	d.Write("piece", strings.Repeat(strings.Repeat("x", 999)+"\n", 10_000))
	p := d.Script(fmt.Sprintf(`for i in $(seq 100); do cat piece; done | streamer run - --json --db %s &
		pid=$!
		while peak=$(grep VmHWM /proc/$pid/status); do last=$peak; sleep 0.05; done
		wait $pid
		echo $last >&2`, d.db.URL)).Expect(0)
	var kilobytes int
	_, peak, _ := strings.Cut(p.Stderr(), "VmHWM:")
	if _, err := fmt.Sscan(peak, &kilobytes); err != nil || kilobytes > 200<<10 || p.Receipt().Written != 1_000_000 {
		t.Fatalf("a source of 1 GB took %d kB: %s", kilobytes, p)
	}
}

func TestLeastTrust(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testkit.NewDatabase(t, testkit.SQLite))
	c.Write("a.txt", "1\n")
	worker := c.worker("--exec", "cat")
	streamer := c.streamer("a.txt", "--db", c.db.URL, "--exec", "touch ran; jq ._line")
	for _, p := range []*testkit.Process{worker, streamer} {
		p.WaitFor("not started with that --exec")
	}
	c.Script("test ! -e ran").Expect(0)
	c.worker("--exec", "touch ran; jq ._line")
	streamer.Expect(0)
	c.expect("SELECT weight FROM weights", "1")
}

func TestAFullDiskIsNamedAndLosesNothing(t *testing.T) {
	t.Parallel()
	text := someLines(1, 200_000)
	d := sqliteDesk(t)
	d.Write("a.txt", text)
	mustSay(t, d.Script("trap '' XFSZ; ulimit -f 2000; streamer run a.txt --db "+d.db.URL).Expect(1), "disk")
	d.run(0, "a.txt")
	checkWeights(t, d.db, map[string]string{"a.txt": text})
}
