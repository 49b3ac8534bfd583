//go:build unix

package testkit

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

// serverProgram finds the server that scripts/test installed for a kind.
func serverProgram(t TB, kind string) string {
	t.Helper()
	Need(t, kind)
	places := map[string][]string{
		MySQL:       {filepath.Join(Cache, "mysql-9", "bin", "mysqld")},
		MySQLInsert: {filepath.Join(Cache, "mysql-8", "bin", "mysqld")},
		MariaDB:     {"mariadbd", "/usr/sbin/mariadbd"},
		Postgres:    {filepath.Join(Cache, "postgres-18", "bin", "postgres")},
		Postgres15:  {filepath.Join(Cache, "postgres-15", "bin", "postgres")},
	}
	for _, place := range places[kind] {
		if path, err := exec.LookPath(place); err == nil {
			return path
		}
	}
	t.Fatalf("testkit: no %s server is installed; scripts/setup installs one", kind)
	return ""
}

// baseFlags keeps a server from reading the machine's option files.
func baseFlags() []string {
	if os.Geteuid() == 0 {
		return []string{"--no-defaults", "--user=root"}
	}
	return []string{"--no-defaults"}
}

// emptyData returns a data directory to copy. Making one takes many seconds,
// so it is kept in Cache for each build of each server.
func emptyData(t TB, kind, program string) string {
	t.Helper()
	version, err := exec.Command(program, "--version").Output()
	check(t, err)
	if kind == Postgres || kind == Postgres15 {
		version = append(version, postgresTemplate...)
	}
	parent := filepath.Join(Cache, "empty")
	dir := filepath.Join(parent, fmt.Sprintf("%s-%.6x", kind, sha256.Sum256(version)))
	check(t, whileLocked(parent, func() error {
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		partial := dir + ".partial"
		if err := os.RemoveAll(partial); err != nil {
			return err
		}
		if kind == Postgres || kind == Postgres15 {
			initPostgres(t, kind, program, partial)
			return os.Rename(partial, dir)
		}
		flags := append(baseFlags(), "--datadir="+partial)
		// A small redo log makes a small copy; a server grows its own.
		cmd := exec.Command(program, append(flags, "--initialize-insecure", "--innodb-redo-log-capacity=8M")...)
		if kind == MariaDB {
			cmd = exec.Command("mariadb-install-db", append(flags,
				"--auth-root-authentication-method=normal", "--skip-test-db", "--innodb-log-file-size=8M")...)
		}
		Start(t, cmd).Expect(0)
		// Without auto.cnf, each copy makes up its own server_uuid.
		if err := os.RemoveAll(filepath.Join(partial, "auto.cnf")); err != nil {
			return err
		}
		return os.Rename(partial, dir)
	}))
	return dir
}
