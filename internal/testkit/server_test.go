//go:build unix

package testkit

import (
	"testing"

	"github.com/nats-io/nats.go"
)

func TestServerKeepsCommitsAcrossKillAndFeedsItsReplica(t *testing.T) {
	for _, kind := range []string{MySQL, MariaDB} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			server := StartServer(t, kind, "--max-connections=77")
			db := server.NewDatabase(t)
			db.Run(t, "CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")
			server.Kill()
			if db.Ping() == nil {
				t.Fatal("a killed server answers")
			}
			server.Restart()
			if got := db.Value(t, "SELECT @@max_connections"); got != "77" {
				t.Errorf("max_connections is %s, want the flag's 77", got)
			}
			replica := server.StartReplica(t)
			db.Run(t, "INSERT INTO t VALUES (2)")
			replica.CatchUp(t, server)
			for name, db := range map[string]Database{"server": db, "replica": replica.Open(t, db.Name)} {
				if got := db.Value(t, "SELECT SUM(id) FROM t"); got != "3" {
					t.Errorf("the %s's ids add up to %s, want 3", name, got)
				}
			}
		})
	}
}

func TestNATSReturnsOnItsPortWithItsFlags(t *testing.T) {
	server := StartNATS(t, "--auth", "secret")
	server.Kill()
	if _, err := nats.Connect(server.URL, nats.Token("secret")); err == nil {
		t.Fatal("a killed server answers")
	}
	server.Restart()
	if _, err := nats.Connect(server.URL, nats.Timeout(Patience)); err == nil {
		t.Error("the server forgot its token")
	}
	conn, err := nats.Connect(server.URL, nats.Token("secret"), nats.Timeout(Patience))
	check(t, err)
	conn.Close()
}
