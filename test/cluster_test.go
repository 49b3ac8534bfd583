package test

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/testkit"
)

// printedJoinFile waits until a streamer says how to attach a worker.
func printedJoinFile(p *testkit.Process) string {
	const lead = "worker --join "
	p.WaitFor(lead)
	_, rest, _ := strings.Cut(p.Stderr(), lead)
	return words(rest)[0]
}

// logged writes a program that weighs each line as its number, takes some seconds over it, and
// appends "name line seconds" to the file log. It returns the command.
func (d *desk) logged(name string, seconds float64) string {
	d.Write("log", "")
	d.Write("logged.pl", `use Time::HiRes qw(time sleep);
		my ($name, $seconds) = @ARGV;
		open my $log, ">>", "log" or die;
		$| = 1;
		while (<STDIN>) {
			my ($start, $line) = (time, /"_line":(\d+)/);
			sleep $seconds;
			syswrite $log, sprintf "%s %d %f\n", $name, $line, time - $start;
			print "$line\n";
		}`)
	return fmt.Sprintf("perl logged.pl %s %g", name, seconds)
}

func (d *desk) log() string { return read(d.t, filepath.Join(d.Dir, "log")) }

func TestARunningJobTakesAWorkerAndAWriter(t *testing.T) {
	t.Parallel()
	d := newDesk(t, testkit.NewDatabase(t, testkit.AnyServer))
	job := d.tap("--db", d.db.URL)
	job.flows()
	join := printedJoinFile(job.Process)
	if info, err := os.Stat(join); err != nil || info.Mode() != 0o600 {
		t.Fatalf("the join file: %v, %v", info, err)
	}
	worker, workerAddr := d.attach("worker", "--join", join)
	writer, writerAddr := d.attach("writer", "--join", join, "--db", d.db.URL)
	job.WaitUntil("both to take a share", func() bool {
		return testkit.Metrics(t, workerAddr)["towline_worker_records_total"] > 0 &&
			testkit.Metrics(t, writerAddr)["towline_writer_rows_total"] > 0
	})
	job.finish()
	worker.Expect(0)
	writer.Expect(0)
	if _, err := os.Stat(join); err == nil {
		t.Error("the join file outlived its job")
	}
}

func TestSIGTERMLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testkit.NewDatabase(t, testkit.MariaDB))
	const lines = 300
	c.Write("a.txt", someLines(1, lines))
	exec := c.logged("a", 0.01)
	worker, writer := c.worker("--exec", exec, "--workers", "2"), c.writer(c.db.URL)
	streamer := c.streamer("a.txt", "--exec", exec)
	streamer.WaitUntil("the first records", func() bool { return strings.Count(c.log(), "\n") > 10 })
	leave(worker)
	// It stays until all that it computed is committed.
	c.expect("SELECT COUNT(*) FROM weights", fmt.Sprint(strings.Count(c.log(), "\n")))

	c.worker("--exec", exec)
	leave(writer)
	c.writer(c.db.URL)
	streamer.Expect(0)
	c.expect("SELECT COUNT(*) FROM weights WHERE weight = line", fmt.Sprint(lines))
	if ran := strings.Count(c.log(), "\n"); ran != lines {
		t.Errorf("the function ran %d times for %d records", ran, lines)
	}
}

func TestSIGTERMHandsBackWhatCannotFinish(t *testing.T) {
	c := newCluster(t, testkit.NewDatabase(t, testkit.SQLite))
	c.Write("a.txt", someLines(1, 10))
	exec := "if mkdir first; then read record; echo stuck >>log; sleep 600; fi; " + c.logged("a", 0)
	stuck, streamer := c.worker("--exec", exec, "--workers", "1"), c.streamer("a.txt", "--db", c.db.URL, "--exec", exec)
	stuck.WaitUntil("a record to stick", func() bool { return c.log() != "" })
	stuck.Signal(syscall.SIGTERM)
	c.worker("--exec", exec)
	t.Parallel() // only now, so that the worker's wait passes beside other tests
	stuck.Expect(0)
	streamer.Expect(0)
	c.expect("SELECT COUNT(*) FROM weights WHERE weight = line", "10")
}

func TestSIGTERMEndsAWriterWellWhileItConnects(t *testing.T) {
	t.Parallel()
	for _, args := range []string{"--nats nats://", "live --table t --journal journal --nats nats://"} {
		silent, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer silent.Close()
		addr := silent.Addr().String()
		writer := testkit.NewShell(t).Start("writer", words(args+addr+" --db mysql://app@"+addr+"/shop")...)
		go func() { <-writer.Ended(); _ = silent.Close() }()
		conn, err := silent.Accept()
		if err != nil {
			t.Fatalf("%v: %s", err, writer)
		}
		defer conn.Close()
		leave(writer)
	}
}

// listeningAt returns the address in a join file, and whether that pins a certificate.
func listeningAt(t *testing.T, join string) (addr string, pinned bool) {
	var file struct{ Listen, CA string }
	must(t, json.Unmarshal([]byte(read(t, join)), &file))
	return file.Listen, file.CA != ""
}

func TestAttachedMembersComeBackAfterAResume(t *testing.T) {
	t.Parallel()
	d := newDesk(t, testkit.NewDatabase(t, testkit.MySQLInsert))
	text := someLines(1, 50_000)
	d.Write("a.txt", text)
	start := func(args ...string) *testkit.Process {
		return d.Start("streamer", append(words("run a.txt --json --workers 0 --writers 0"), args...)...)
	}
	streamer := start("--rate", "100")
	join := printedJoinFile(streamer)
	before := read(t, join)
	d.Start("worker", "--join", join)
	d.Start("writer", "--join", join, "--db", d.db.URL)
	d.awaitRows(streamer, 1)
	streamer.Kill()

	streamer = start("--rate", "100")
	streamer.WaitFor("to attach")
	d.awaitRows(streamer, d.landed()+150)
	streamer.Signal(syscall.SIGTERM)
	streamer.Expect(130)
	if read(t, join) != before {
		t.Error("a resume changed the join file")
	}
	if r := start().Expect(0).Receipt(); r.Resumed == 0 {
		t.Errorf("%+v", r)
	}
	checkWeights(t, d.db, map[string]string{"a.txt": text})
}

func TestProgramsStartInAnyOrder(t *testing.T) {
	t.Parallel()
	for _, order := range []string{"worker writer streamer", "streamer writer worker", "writer streamer worker"} {
		t.Run(order, func(t *testing.T) {
			t.Parallel()
			d := sqliteDesk(t)
			text := someLines(1, 100)
			d.Write("a.txt", text)
			args := map[string]string{
				"streamer": "run a.txt --workers 0 --writers 0 --join-file j", "worker": "--join " +
					"j", "writer": "--join j --db " + d.db.URL,
			}
			started := map[string]*testkit.Process{}
			for _, program := range words(order) {
				p := d.Start(program, words(args[program])...)
				p.WaitUntil("its first words", func() bool { return p.Stderr() != "" })
				started[program] = p
			}
			started["streamer"].Expect(0)
			checkWeights(t, d.db, map[string]string{"a.txt": text})
		})
	}
	t.Run("NATS and the database last", func(t *testing.T) {
		t.Parallel()
		c := newCluster(t, testkit.NewDatabase(t, testkit.AnyServer))
		c.nats.Kill()
		database := testkit.NewProxy(t, c.db.URL)
		database.Refuse()
		text := someLines(1, 100)
		c.Write("a.txt", text)
		streamer := c.streamer("a.txt")
		for _, p := range []*testkit.Process{streamer, c.worker(), c.writer(database.URL)} {
			p.WaitFor("waiting for NATS")
		}
		c.nats.Restart()
		streamer.WaitFor("waiting for the database")
		database.Heal()
		streamer.Expect(0)
		checkWeights(t, c.db, map[string]string{"a.txt": text})
	})
}

func TestJobsShareWorkersFairly(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testkit.NewDatabase(t, testkit.AnyServer))
	c.Write("long.txt", someLines(1, 10_000))
	c.Write("short.txt", someLines(2, 300))
	slow, quick := c.logged("slow", 0.2), c.logged("quick", 0.01)
	c.worker("--workers", "2", "--exec", slow, "--exec", quick)
	c.writer(c.db.URL)
	c.awaitRows(c.streamer("long.txt", "--exec", slow), 1)
	c.streamer("short.txt", "--exec", quick).Expect(0)

	log := c.log()
	spent := map[string]float64{}
	for entry := range strings.Lines(log[strings.Index(log, "quick"):strings.LastIndex(log, "quick")]) {
		var name string
		var line, seconds float64
		_, err := fmt.Sscan(entry, &name, &line, &seconds)
		must(t, err)
		spent[name] += seconds
	}
	// Taking turns by record would give the slow job twenty times as much.
	if ratio := spent["slow"] / spent["quick"]; ratio < 0.25 || ratio > 4 {
		t.Errorf("seconds of the workers while both jobs ran: %v", spent)
	}
}

func TestAnotherProtocolVersionIsNamedOnBothSides(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testkit.NewDatabase(t, testkit.SQLite))
	file, version := filepath.Join(testkit.Root(t), "internal/protocol/subjects.go"), "const Version = "
	later := c.Write("later.go", strings.Replace(read(t, file), version, version+"1 + ", 1))
	overlay := c.Write("overlay.json", fmt.Sprintf(`{"Replace": {%q: %q}}`, file, later))
	c.Run("go", "build", "-C", testkit.Root(t), "-buildvcs=false", "-ldflags=-s -w", "-overlay", overlay, "-o", c.Dir,
		"./cmd/worker").Expect(0)

	c.Write("a.txt", "a\n")
	streamer := c.streamer("a.txt", "--db", c.db.URL)
	for _, p := range []*testkit.Process{c.Start("./worker", "--nats", c.nats.URL), streamer} {
		p.WaitFor(fmt.Sprintf("protocol version %d and this program version %d", protocol.Version, protocol.Version+1))
	}
	c.worker()
	streamer.Expect(0)
}

func TestAJobOutlivesANodeOfItsNATSCluster(t *testing.T) {
	t.Parallel()
	d := newDesk(t, testkit.NewDatabase(t, testkit.AnyServer))
	var routes, urls []string
	for range 3 {
		routes = append(routes, "nats://"+testkit.FreeAddress(t))
	}
	var nodes []*testkit.NATS
	for _, route := range routes {
		node := testkit.StartNATS(t, "--cluster_name", "test", "--cluster", route, "--routes",
			strings.Join(routes, ","))
		nodes, urls = append(nodes, node), append(urls, node.URL)
	}
	// Each program prefers another node.
	from := func(node int) string { return strings.Join(slices.Concat(urls[node:], urls[:node]), ",") }
	job := d.tap("--nats", from(0))
	d.Start("worker", "--nats", from(1))
	d.Start("writer", "--nats", from(2), "--db", d.db.URL)
	job.flows()
	for _, node := range nodes {
		node.Kill()
		job.flows()
		node.Restart()
	}
	job.finish()
}
