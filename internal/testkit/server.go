//go:build unix

package testkit

import (
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
)

// Server is a database server of a test's own, which it may kill,
// freeze and restart.
type Server struct {
	*Process
	Kind   string
	Addr   string
	Socket string
	URL    string   // as root, with no database
	Root   Database // a pool as root, with no database
}

// StartServer starts an empty server of any kind but SQLite, with the binary
// log on. It loses no commit to kill -9, but does not wait for the disk; flags
// go to the server last, and so override that and anything else.
func StartServer(t TB, kind string, flags ...string) *Server {
	t.Helper()
	s := launchServer(t, kind, "", flags)
	s.waitReady()
	return s
}

// launchServer starts a server with its files under parent, and does not wait.
func launchServer(t TB, kind, parent string, flags []string) *Server {
	t.Helper()
	program := serverProgram(t, kind)
	dir := tempDir(t, parent)
	data := filepath.Join(dir, "data")
	check(t, os.CopyFS(data, os.DirFS(emptyData(t, kind, program))))

	s := &Server{Kind: kind, Addr: FreeAddress(t), Socket: filepath.Join(dir, "socket")}
	if kind == Postgres15 {
		s.Kind = Postgres
	}
	s.URL = s.url().String()
	s.Root = openDatabase(t, s.Kind, s.url(), "")
	if s.Kind == Postgres {
		s.launchPostgres(t, program, data, flags)
		return s
	}
	own := []string{
		"--datadir=" + data, "--tmpdir=" + dir, "--socket=" + s.Socket, "--pid-file=" + filepath.Join(dir, "pid"),
		"--bind-address=127.0.0.1", "--port=" + port(s.Addr), "--server-id=" + port(s.Addr),
		"--log-bin=binlog", "--relay-log=relay", "--binlog-format=ROW",
		"--innodb-flush-log-at-trx-commit=2", "--sync-binlog=0", "--performance-schema=0",
		"--max-connections=1000",
	}
	switch kind {
	case MySQL:
		own = append(own, "--mysqlx=0", "--local-infile=1")
	case MySQLInsert:
		own = append(own, "--mysqlx=0")
	}
	s.Process = Start(t, exec.Command(program, slices.Concat(baseFlags(), own, flags)...))
	return s
}

func (s *Server) url() *url.URL {
	if s.Kind == Postgres {
		return &url.URL{Scheme: Postgres, User: url.User("root"), Host: s.Addr, Path: "/"}
	}
	return &url.URL{Scheme: "mysql", User: url.User("root"), Host: s.Addr, Path: "/"}
}

func (s *Server) waitReady() {
	s.t.Helper()
	s.WaitUntil("the server took connections", func() bool { return s.Root.Ping() == nil })
}

// Restart kills the server if it still runs, starts it on the same data and
// port, and waits until it has recovered.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	cmd := exec.Command(s.cmd.Path, s.cmd.Args[1:]...)
	if s.Kind == Postgres {
		cmd = unprivileged(s.t, s.cmd.Path, s.cmd.Args[1:]...)
	}
	s.Process = Start(s.t, cmd)
	s.waitReady()
}

// NewDatabase creates an empty database, which lasts as long as the server.
func (s *Server) NewDatabase(t TB) Database {
	t.Helper()
	return createDatabase(t, s.Kind, s.url())
}

// Open returns a database that the server already has, such as a replica's
// copy of one.
func (s *Server) Open(t TB, name string) Database {
	t.Helper()
	return openDatabase(t, s.Kind, s.url(), name)
}

// StartReplica starts a server that replays s's binary log from its beginning,
// and returns once it has caught up.
func (s *Server) StartReplica(t TB, flags ...string) *Server {
	t.Helper()
	if s.Kind == Postgres {
		return s.startStandby(t, flags)
	}
	replica := StartServer(t, s.Kind, flags...)
	change := "CHANGE REPLICATION SOURCE TO SOURCE_HOST='127.0.0.1', SOURCE_PORT=%s, SOURCE_USER='root', " +
		"SOURCE_CONNECT_RETRY=1, SOURCE_RETRY_COUNT=3600"
	if s.Kind == MariaDB {
		change = "CHANGE MASTER TO MASTER_HOST='127.0.0.1', MASTER_PORT=%s, MASTER_USER='root', MASTER_CONNECT_RETRY=1"
	}
	replica.Root.Run(t, fmt.Sprintf(change, port(s.Addr)), "START REPLICA")
	replica.CatchUp(t, s)
	return replica
}

// Promote cuts s, a replica, off from its source, and lets it take writes.
func (s *Server) Promote(t TB) {
	t.Helper()
	if s.Kind == Postgres {
		s.Root.Run(t, "SELECT pg_promote()")
		return
	}
	s.Root.Run(t, "STOP REPLICA", "RESET REPLICA ALL")
}

// CatchUp waits until s, a replica, has applied all that source has committed.
func (s *Server) CatchUp(t TB, source *Server) {
	t.Helper()
	if s.Kind == Postgres {
		reached := "SELECT pg_last_wal_replay_lsn() >= '" + source.Root.Value(t, "SELECT pg_current_wal_lsn()") + "'"
		s.WaitUntil("the standby caught up", func() bool { return s.Root.Value(t, reached) == "1" })
		return
	}
	status, wait := "SHOW BINARY LOG STATUS", "SELECT SOURCE_POS_WAIT(?, ?, ?)"
	if s.Kind == MariaDB {
		status, wait = "SHOW MASTER STATUS", "SELECT MASTER_POS_WAIT(?, ?, ?)"
	}
	at := source.Root.Rows(t, status)[0]
	var events sql.NullInt64
	check(t, s.Root.QueryRow(wait, at[0], at[1], int(Patience.Seconds())).Scan(&events))
	if !events.Valid || events.Int64 < 0 {
		t.Fatalf("the replica did not reach %s:%s: %q", at[0], at[1], s.Root.Rows(t, "SHOW REPLICA STATUS"))
	}
}

// StartSharedServers starts the servers that NewDatabase uses, and returns the
// variables that name them.
func StartSharedServers(t TB) (variables []string) {
	t.Helper()
	var servers []*Server
	for kind, variable := range sharedServers {
		if slices.Contains(leftOut, kind) {
			continue
		}
		flags := []string{"--skip-log-bin", "--innodb-buffer-pool-size=512M"}
		if kind == Postgres {
			flags = []string{"--wal-level=minimal", "--max-wal-senders=0", "--max-wal-size=256MB"}
		}
		s := launchServer(t, kind, memoryFolder(), flags)
		servers = append(servers, s)
		variables = append(variables, variable+"="+s.URL)
	}
	for _, s := range servers {
		s.waitReady()
	}
	return variables
}

// memoryFolder returns a file system in memory with room for the shared
// servers, or "". Tests are mostly DDL, which waits for the disk whatever the
// settings.
func memoryFolder() string {
	const folder, room = "/dev/shm", 4 << 30
	var stat syscall.Statfs_t
	if syscall.Statfs(folder, &stat) != nil || stat.Bavail*uint64(stat.Bsize) < room {
		return ""
	}
	return folder
}
