package test

import (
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
