package test

import (
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

// failingOver returns a cluster whose database has a replica that gets nothing more, the address
// of that database, and a function that moves the address to the replica.
func failingOver(t *testing.T) (c *cluster, address string, failOver func()) {
	primary := testkit.StartServer(t, testkit.MariaDB)
	c = newCluster(t, primary.NewDatabase(t))
	replica := primary.StartReplica(t)
	replica.Root.Run(t, "STOP REPLICA")
	proxy := testkit.NewProxy(t, c.db.URL)
	c.worker()
	return c, proxy.URL, func() {
		proxy.Redirect(replica.Addr)
		primary.Kill()
		c.db = replica.Open(t, c.db.Name)
	}
}

func TestWritersFromBeforeAndAfterAFailoverHaveOneDatabase(t *testing.T) {
	t.Parallel()
	c, address, failOver := failingOver(t)
	files := map[string]string{"a.txt": someLines(1, 10)}
	c.Write("a.txt", files["a.txt"])
	c.writer(address).WaitFor("ready for jobs")
	c.streamer("a.txt").Expect(0)
	failOver()
	c.writer(address).WaitFor("ready for jobs")
	c.streamer("a.txt").Expect(0)
	checkWeights(t, c.db, files)
}

func TestARunThatAFailoverLostFailsThoughItsWritersAreNew(t *testing.T) {
	t.Parallel()
	c, address, failOver := failingOver(t)
	files := map[string]string{"a.txt": someLines(1, 20_000)}
	c.Write("a.txt", files["a.txt"])
	writer, streamer := c.writer(address), c.streamer("a.txt", "--rate", "100")
	c.awaitRows(streamer, 1)
	writer.Kill()
	failOver()
	c.writer(address)
	mustSay(t, streamer.Expect(1), "failover", "run the same command again")
	c.streamer("a.txt").Expect(0)
	checkWeights(t, c.db, files)
}

func TestAWriterThatLostItsDatabaseHoldsUpNoJob(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testkit.NewDatabase(t, testkit.AnyServer))
	text := someLines(1, 50_000)
	c.Write("a.txt", text)
	proxy := testkit.NewProxy(t, c.db.URL)
	c.worker()
	c.writer(proxy.URL).WaitFor("ready")
	streamer := c.streamer("a.txt", "--rate", "10000")
	c.awaitRows(streamer, 1)
	proxy.BlackHole()
	streamer.WaitFor("waiting for the database")
	c.writer(c.db.URL)
	streamer.Expect(0)

	c.Write("b.txt", text)
	c.streamer("b.txt").Expect(0)
	checkWeights(t, c.db, map[string]string{"a.txt": text, "b.txt": text})
}

func TestAJobNeverGoesElsewhereBecauseItsDatabaseIsDown(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testkit.NewDatabase(t, testkit.AnyServer))
	c.Write("a.txt", "1\n")
	c.worker()
	c.writer("mysql://app@" + testkit.FreeAddress(t) + "/prod").WaitFor("ready")
	c.writer(c.db.URL).WaitFor("ready")
	mustSay(t, c.streamer("a.txt").Expect(2), "/prod", "--database")
	c.expect("SHOW TABLES")
}

func TestWritersAtDifferentDatabasesNeverMixAJob(t *testing.T) {
	t.Parallel()
	c := newCluster(t, testkit.NewDatabase(t, testkit.AnyServer))
	other := testkit.NewDatabase(t, testkit.AnyServer)
	files := map[string]string{"a.txt": someLines(1, 45_000), "b.txt": someLines(2, 45_000),
		"c.txt": someLines(3, 45_000)}
	for name, text := range files {
		c.Write(name, text)
	}
	for _, db := range []testkit.Database{c.db, other} {
		c.writer(db.URL).WaitFor("ready for jobs")
	}
	// On a busy machine one writer may answer too late to be counted, and the job takes the other.
	var unsure *testkit.Process
	testkit.Eventually(t, "a streamer to hear both writers", func() bool {
		unsure = c.streamer("a.txt")
		defer unsure.Kill()
		unsure.WaitUntil("a choice", func() bool {
			return !unsure.Running() || strings.Contains(unsure.Stderr(), "no workers")
		})
		return !unsure.Running()
	})
	mustSay(t, unsure.Expect(2), "several databases", c.db.Name, other.Name, "--database")

	c.worker()
	for _, p := range []*testkit.Process{
		c.streamer("a.txt", "--database", c.db.Name), c.streamer("b.txt", "--database", other.Name), c.streamer("c.txt",
			"--db", other.URL),
	} {
		p.Expect(0)
	}
	checkWeights(t, c.db, map[string]string{"a.txt": files["a.txt"]})
	delete(files, "a.txt")
	checkWeights(t, other, files)
}
