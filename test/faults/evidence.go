//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/towline/towline/internal/testkit"
)

// dumpWithin is how long a process gets to print its goroutines.
const dumpWithin = 5 * time.Second

// logbook is what happened in a trial, and the processes that took part.
type logbook struct {
	first sync.Once // only the first failure is kept

	mu        sync.Mutex
	lines     strings.Builder
	processes []followed
}

type followed struct {
	victim *victim
	*testkit.Process
}

func (b *logbook) printf(format string, args ...any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	fmt.Fprintf(&b.lines, "%s %s\n", time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

func (b *logbook) follow(v *victim, p *testkit.Process) {
	b.printf("%s is process %d", v.name, p.Pid())
	b.mu.Lock()
	defer b.mu.Unlock()
	b.processes = append(b.processes, followed{v, p})
}

// keepEvidence saves the log, the inputs, what the server is doing, and each process's output with
// its goroutines. It says where.
func (tr *trial) keepEvidence(failure error) string {
	var dir string
	err := testkit.Try(tr.t, func(t testkit.TB) {
		var err error
		dir, err = os.MkdirTemp("", "towline-faults-")
		must(t, err)
		keep := func(name, text string) { must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644)) }
		tr.log.printf("FAILED: %v", failure)
		tr.log.mu.Lock()
		processes, log := slices.Clone(tr.log.processes), tr.log.lines.String()
		tr.log.mu.Unlock()
		keep("log", log)

		if tr.steady.TryRLock() {
			for _, query := range []string{
				"SHOW FULL PROCESSLIST", "SHOW ENGINE INNODB STATUS", "SELECT * FROM pg_stat_activity",
				"SELECT * FROM towline_runs",
			} {
				// Each database answers only some.
				_ = testkit.Try(t, func(t testkit.TB) { keep(query, joinRows(tr.db.Rows(t, query))) })
			}
			tr.steady.RUnlock()
		}
		processes = slices.DeleteFunc(processes, func(p followed) bool { return p.victim.role == natsRole })
		for _, p := range processes {
			if p.victim.role != serverRole {
				p.Signal(syscall.SIGQUIT)
				p.Thaw()
			}
		}
		for _, p := range processes {
			if p.victim.role != serverRole {
				select {
				case <-p.Ended():
				case <-time.After(dumpWithin):
				}
			}
			// The output of a story that ended well is gone.
			_ = testkit.Try(t, func(testkit.TB) { keep(fmt.Sprintf("%s.%d", p.victim.name, p.Pid()), p.Output()) })
		}
		must(t, os.CopyFS(filepath.Join(dir, "inputs"), os.DirFS(tr.shell.Dir)))
	})
	if err != nil {
		return fmt.Sprintf("some of the evidence is in %s; the rest could not be kept: %v", dir, err)
	}
	return "the evidence is in " + dir
}

func joinRows(rows [][]string) string {
	var text strings.Builder
	for _, row := range rows {
		fmt.Fprintln(&text, strings.Join(row, "\t"))
	}
	return text.String()
}

func must(t testkit.TB, err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}
