package test

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

// awaitReplicaStall waits until a job's page says that it waits on a replica, with a detail.
func awaitReplicaStall(t *testing.T, p *testkit.Process, addr, detail string) {
	t.Helper()
	p.WaitUntil("a wait on the replica: "+detail, func() bool {
		r, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+addr+"/board.json", nil)
		reply, err := unpooled.Do(r)
		if err != nil {
			return false
		}
		defer reply.Body.Close()
		var board struct {
			Jobs []struct{ Bottleneck, Detail string }
		}
		return json.NewDecoder(reply.Body).Decode(&board) == nil && len(board.Jobs) == 1 &&
			board.Jobs[0].Bottleneck == "replica" && strings.Contains(board.Jobs[0].Detail, detail)
	})
}

func TestWritersKeepAReplicaInStep(t *testing.T) {
	t.Parallel()
	for kind, privilege := range map[string]string{testkit.MySQL: "REPLICATION CLIENT",
		testkit.MariaDB: "SLAVE MONITOR"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			const lines, password = 200_000, "r3plica/p@ss"
			primary := testkit.StartServer(t, kind)
			replica := primary.StartReplica(t)
			d := inventoryDesk(t, primary.NewDatabase(t))
			d.Write("one.txt", "x\n")
			d.Write("big.txt", strings.Repeat("x\n", lines))
			d.db.Run(t, "CREATE USER watcher@'127.0.0.1' IDENTIFIED BY '"+password+"'")
			d.run(0, "one.txt")
			replica.CatchUp(t, primary)
			watched := "mysql://watcher:" + password + "@" + replica.Addr

			mustNotSay(t, d.refuse(1, words("big.txt --replica "+watched),
				"GRANT "+privilege+" ON *.* TO `watcher`@`127.0.0.1`"), password)
			mustNotSay(t, d.refuse(1, words("big.txt --replica "+strings.Replace(watched, "@127", "x@127", 1)),
				"Access denied"), password)
			mustSay(t, d.Run("writer", words("--join none --db "+d.db.URL+" --replica "+primary.URL)...).Expect(1),
				"is not a replica")
			d.refuse(2, words("big.txt --max-lag 9s"), "need --replica")
			d.db.Run(t, "GRANT "+privilege+" ON *.* TO watcher@'127.0.0.1'")
			replica.CatchUp(t, primary)

			// Unknown lag counts as too much. No reported lag comes near this limit.
			replica.Root.Run(t, "STOP REPLICA")
			page, paced := testkit.FreeAddress(t), " --max-lag 1h --replica "+watched
			p := d.start(words("big.txt --window 512KiB --http " + page + paced)...)
			w := d.startLive(versionedLive + paced)
			w.accept(stockUpdate(1, "a", 1, 1))
			awaitReplicaStall(t, p, page, "is unknown")
			w.process.WaitUntil("a wait on the replica", func() bool { return w.status().Waiting == "replica" })
			d.expect("SELECT COUNT(*) FROM weights", "1")
			d.expect("SHOW TABLES LIKE 'inventory_2%'")

			// A replica that applies nothing stops the job after a few batches.
			locker, err := replica.Open(t, d.db.Name).Conn(t.Context())
			if err == nil {
				defer locker.Close()
				_, err = locker.ExecContext(t.Context(), "LOCK TABLES weights WRITE")
			}
			if err != nil {
				t.Fatal(err)
			}
			replica.Root.Run(t, "START REPLICA")
			d.awaitRows(p, 2)
			awaitReplicaStall(t, p, page, "with more to apply")
			if n, _ := strconv.Atoi(d.db.Value(t, "SELECT COUNT(*) FROM weights")); n > lines*3/4 {
				t.Fatalf("%d rows landed ahead of the replica", n)
			}

			if _, err := locker.ExecContext(t.Context(), "UNLOCK TABLES"); err != nil {
				t.Fatal(err)
			}
			mustNotSay(t, p.Expect(0), password)
			w.drain()
			mustNotSay(t, w.process, password)
			d.expect("SELECT COUNT(*) FROM weights UNION ALL SELECT COUNT(*) FROM inventory_20260301",
				strconv.Itoa(lines+1), "1")

			// Deletes wait too.
			replica.Root.Run(t, "STOP REPLICA")
			awaitReplicaStall(t, d.start(words("one.txt --restart --http "+page+paced)...), page, "is unknown")
			d.expect("SELECT COUNT(*) FROM weights", strconv.Itoa(lines+1))
		})
	}
}
