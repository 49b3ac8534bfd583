//go:build unix

package testkit

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// unprivileged prepares a program that refuses to run as root. Root runs it as nobody.
func unprivileged(t TB, program string, args ...string) *exec.Cmd {
	t.Helper()
	path, err := filepath.EvalSymlinks(program) // nobody cannot enter root's home
	check(t, err)
	cmd := exec.Command(path, args...)
	cmd.Dir = "/"
	if uid, gid := serverAccount(t); os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
	}
	return cmd
}

func serverAccount(t TB) (uid, gid int) {
	t.Helper()
	if os.Geteuid() != 0 {
		return os.Geteuid(), os.Getegid()
	}
	nobody, err := user.Lookup("nobody")
	check(t, err)
	_, err = fmt.Sscan(nobody.Uid+" "+nobody.Gid, &uid, &gid)
	check(t, err)
	return uid, gid
}

// handOver gives a folder and all in it to the account of unprivileged, and to no other.
func handOver(t TB, dir string) {
	t.Helper()
	uid, gid := serverAccount(t)
	check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil {
			err = os.Chmod(path, 0o700)
		}
		if err != nil {
			return err
		}
		return os.Chown(path, uid, gid)
	}))
}

// postgresTemplate is in every database. The collation and the functions stand for MySQL's.
const postgresTemplate = `CREATE EXTENSION citext
CREATE FUNCTION hex(bytea) RETURNS text RETURN upper(encode($1, 'hex'))
CREATE FUNCTION hex(text) RETURNS text RETURN hex(convert_to($1, 'UTF8'))
CREATE FUNCTION replace(bytea, text, text) RETURNS bytea RETURN decode(replace(encode($1, 'escape'), $2, $3), 'escape')
CREATE FUNCTION replace(jsonb, text, text) RETURNS text RETURN replace($1::text, $2, $3)
CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level1', deterministic = false)
CREATE EXTENSION vector
`

// postgresLogins asks every account but root for its password.
const postgresLogins = `local all root trust
host all,replication root 127.0.0.1/32 trust
host all all 127.0.0.1/32 scram-sha-256
`

// initPostgres makes a data directory whose text sorts as English does, as that of most servers. The
// oldest version is built without ICU, so it stays bare.
func initPostgres(t TB, kind, program, data string) {
	t.Helper()
	dir := tempDir(t, "")
	handOver(t, dir)
	made := filepath.Join(dir, "data")
	initdb := unprivileged(t, filepath.Join(filepath.Dir(program), "initdb"), "--pgdata", made, "--username=root",
		"--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C", "--lc-ctype=C.UTF-8", "--wal-segsize=4")
	single := unprivileged(t, program, "--single", "-D", made, "-c", "exit_on_error=on", "template1")
	if kind == Postgres {
		initdb.Args = append(initdb.Args, "--locale-provider=icu", "--icu-locale=en-US")
		single.Stdin = strings.NewReader(postgresTemplate)
	}
	Start(t, initdb).Expect(0)
	Start(t, single).Expect(0)
	check(t, os.CopyFS(data, os.DirFS(made)))
}

func (s *Server) launchPostgres(t TB, program, data string, flags []string) {
	t.Helper()
	dir := filepath.Dir(data)
	check(t, os.WriteFile(filepath.Join(data, "pg_hba.conf"), []byte(postgresLogins), 0o600))
	handOver(t, dir)
	s.Socket = dir
	own := []string{
		"-D", data, "--listen-addresses=127.0.0.1", "--port=" + port(s.Addr), "--unix-socket-directories=" + dir,
		"--fsync=off", "--max-connections=300", "--timezone=UTC", "--wal-retrieve-retry-interval=200ms",
		"--dynamic-shared-memory-type=mmap", // which leaves nothing behind after kill -9
		"--log-min-error-statement=panic", "--log-checkpoints=off", "--log-error-verbosity=terse",
	}
	s.Process = Start(t, unprivileged(t, program, slices.Concat(own, flags)...))
	t.Cleanup(func() {
		s.Thaw()
		s.Signal(syscall.SIGQUIT) // it ends its own processes, and frees its shared memory
		s.Wait()
	})
}

// Kill is kill -9 for the server and for the processes that it has started.
func (s *Server) Kill() {
	s.Process.Freeze() // so that it starts no more
	children := s.signalChildren(syscall.SIGKILL)
	s.Process.Kill()
	Eventually(s.t, "the server's processes ended", func() bool { return !slices.ContainsFunc(children, isAlive) })
}

// Freeze stops the server and its processes where they are.
func (s *Server) Freeze() {
	s.Process.Freeze()
	s.signalChildren(syscall.SIGSTOP)
}

// Thaw lets a frozen server go on.
func (s *Server) Thaw() {
	s.signalChildren(syscall.SIGCONT)
	s.Process.Thaw()
}

// signalChildren reaches the processes of PostgreSQL, which leave their parent's group.
func (s *Server) signalChildren(signal syscall.Signal) (pids []int) {
	if s.Kind != Postgres || !s.Running() {
		return nil
	}
	listed, _ := exec.Command("pgrep", "-P", strconv.Itoa(s.Pid())).Output() // it fails if there are none
	for field := range strings.FieldsSeq(string(listed)) {
		if pid, err := strconv.Atoi(field); err == nil && syscall.Kill(pid, signal) == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

func isAlive(pid int) bool {
	state, err := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
	return err == nil && !bytes.Contains(state, []byte("Z"))
}

// UseTLS makes a PostgreSQL server offer TLS, with a certificate and its key.
func (s *Server) UseTLS(t TB, cert, key string) {
	t.Helper()
	for setting, path := range map[string]string{"ssl_cert_file": cert, "ssl_key_file": key} {
		content, err := os.ReadFile(path)
		check(t, err)
		own := filepath.Join(s.Socket, setting)
		check(t, os.WriteFile(own, content, 0o600))
		handOver(t, own)
		s.Root.Run(t, "ALTER SYSTEM SET "+setting+" = '"+own+"'")
	}
	s.Root.Run(t, "ALTER SYSTEM SET ssl = on")
	s.Restart()
}

// Program returns the path of one of PostgreSQL's own programs, such as psql.
func (s *Server) Program(name string) string { return filepath.Join(filepath.Dir(s.cmd.Path), name) }

func (s *Server) startStandby(t TB, flags []string) *Server {
	t.Helper()
	data := filepath.Join(tempDir(t, ""), "data")
	Start(t, exec.Command(s.Program("pg_basebackup"), "--dbname", s.URL, "--pgdata", data, "--checkpoint=fast",
		"--write-recovery-conf", "--no-sync")).Expect(0)
	standby := &Server{Kind: Postgres, Addr: FreeAddress(t)}
	standby.URL = standby.url().String()
	standby.Root = openDatabase(t, Postgres, standby.url(), "")
	standby.launchPostgres(t, s.cmd.Path, data, flags)
	standby.waitReady()
	standby.CatchUp(t, s)
	return standby
}

// StartPgBouncer starts a pooler in transaction mode before a database's server, and returns the
// database's URL through it.
func StartPgBouncer(t TB, database string) string {
	t.Helper()
	installed, err := exec.LookPath("pgbouncer")
	if err != nil {
		t.Fatalf("testkit: no pgbouncer is installed; scripts/setup installs one")
	}
	program, err := os.ReadFile(installed)
	check(t, err)
	address, err := url.Parse(database)
	check(t, err)
	dir, listen := tempDir(t, ""), FreeAddress(t)
	// Taking the server's connections in turn shows whatever a client leaves in one.
	settings := fmt.Sprintf(`[databases]
* = host=%s port=%s user=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
max_client_conn = 500
server_reset_query = DISCARD ALL
server_reset_query_always = 1
`, address.Hostname(), address.Port(), address.User.Username(), port(listen))
	check(t, os.WriteFile(filepath.Join(dir, "pgbouncer.ini"), []byte(settings), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "pgbouncer"), program, 0o700))
	handOver(t, dir)
	Start(t, unprivileged(t, filepath.Join(dir, "pgbouncer"),
		filepath.Join(dir, "pgbouncer.ini"))).WaitFor("process up")
	address.Host = listen
	return address.String()
}
