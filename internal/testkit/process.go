//go:build unix

package testkit

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// guard leads a process's group, and kills the whole group once its standard
// input closes. That happens however the test process ends, kill -9 included.
const guard = `trap '' HUP INT TERM; read _; kill -s KILL 0`

// shownOutput is how many of a process's last bytes a failure quotes.
const shownOutput = 4000

// Process is a running or ended program. It and its children are killed when
// the test ends or the test process dies.
type Process struct {
	// Patience bounds Wait and WaitFor.
	Patience time.Duration

	t              TB
	cmd            *exec.Cmd
	group          int
	stdout, stderr string // paths
	ended          chan struct{}
	elapsed        time.Duration
}

// Start starts cmd and records whichever of its outputs is not yet set.
func Start(t TB, cmd *exec.Cmd) *Process {
	t.Helper()
	dir := t.TempDir()
	p := &Process{
		Patience: Patience, t: t, cmd: cmd, ended: make(chan struct{}),
		stdout: filepath.Join(dir, "stdout"), stderr: filepath.Join(dir, "stderr"),
	}
	// Files, not pipes: a child that outlives the process cannot hold up Wait.
	stdout, err := os.Create(p.stdout)
	check(t, err)
	defer stdout.Close()
	stderr, err := os.Create(p.stderr)
	check(t, err)
	defer stderr.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = stderr
	}

	leader := exec.Command("/bin/sh", "-c", guard)
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	leash, err := leader.StdinPipe()
	check(t, err)
	check(t, leader.Start())
	p.group = leader.Process.Pid
	t.Cleanup(func() {
		_ = leash.Close()
		_ = leader.Wait() // it dies of its own signal
	})

	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Pgid = true, p.group
	started := time.Now()
	check(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // the status is in cmd.ProcessState
		p.elapsed = time.Since(started)
		close(p.ended)
	}()
	t.Cleanup(p.Kill)
	return p
}

// Pid returns the process's id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Signal sends a signal to the process alone, unless it has ended.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
		check(p.t, err)
	}
}

// Interrupt is Ctrl-C: as from a terminal, the process's children get it too.
func (p *Process) Interrupt() { check(p.t, syscall.Kill(-p.group, syscall.SIGINT)) }

// Kill is kill -9, and returns once the process is gone. Its children stay
// until the test ends, so that a test can look for orphans.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

// Freeze stops the process where it is, with its connections open.
func (p *Process) Freeze() { p.Signal(syscall.SIGSTOP) }

// Thaw lets a frozen process go on.
func (p *Process) Thaw() { p.Signal(syscall.SIGCONT) }

// Ended is closed once the process has ended.
func (p *Process) Ended() <-chan struct{} { return p.ended }

// Running reports whether the process has yet to end.
func (p *Process) Running() bool { return !isClosed(p.ended) }

// Wait returns the exit status, which is -1 after death by a signal.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(p.Patience):
		p.t.Fatalf("still running after %v: %v", p.Patience, p)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Expect waits for the end, and fails the test on any other exit status.
func (p *Process) Expect(status int) *Process {
	p.t.Helper()
	if got := p.Wait(); got != status {
		p.t.Fatalf("exit status %d, want %d: %v", got, status, p)
	}
	return p
}

// WaitFor waits until either output holds text. It fails the test at once if
// the process ends without that.
func (p *Process) WaitFor(text string) {
	p.t.Helper()
	p.WaitUntil(fmt.Sprintf("%q", text), func() bool { return strings.Contains(p.Output(), text) })
}

// WaitUntil is Eventually for something that the process must bring about.
func (p *Process) WaitUntil(what string, holds func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(p.Patience); ; time.Sleep(pollInterval) {
		running := p.Running()
		switch {
		case holds():
			return
		case !running:
			p.t.Fatalf("ended (%v) before %s: %v", p.cmd.ProcessState, what, p)
		case time.Now().After(deadline):
			p.t.Fatalf("gave up waiting for %s after %v: %v", what, p.Patience, p)
		}
	}
}

// Stdout returns the standard output so far.
func (p *Process) Stdout() string { return p.read(p.stdout) }

// Stderr returns the standard error so far.
func (p *Process) Stderr() string { return p.read(p.stderr) }

// Output returns Stderr, then Stdout.
func (p *Process) Output() string { return p.Stderr() + p.Stdout() }

func (p *Process) read(path string) string {
	content, err := os.ReadFile(path)
	check(p.t, err)
	return string(content)
}

// String gives the command and the end of its output, for a failure message.
func (p *Process) String() string {
	output := p.Output()
	return fmt.Sprintf("%s %s\n%s", filepath.Base(p.cmd.Path), strings.Join(p.cmd.Args[1:], " "),
		output[max(0, len(output)-shownOutput):])
}

// Usage waits for the end, and returns the time from start to exit and the
// peak resident bytes of the process or its largest child. Linux starts the
// peak at that of the calling process.
func (p *Process) Usage() (elapsed time.Duration, peak int64) {
	p.t.Helper()
	p.Wait()
	peak = p.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	return p.elapsed, peak
}

// CPU waits for the end, and returns the processor time of the process and its children.
func (p *Process) CPU() time.Duration {
	p.t.Helper()
	p.Wait()
	return p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()
}

// Receipt is what --json prints. It is declared apart from the product's own
// type, so that a renamed field fails a test.
type Receipt struct {
	Job, State, Error string
	Seconds           float64
	Counts
	Calls         struct{ Made, Reused, Retried int64 }
	StoredRejects int64 `json:"stored_rejects"`
	Notes         []string
}

// Counts is the numbers of a Receipt.
type Counts struct {
	Read, Resumed, Filtered, Rejected      int64
	Written, Unchanged, Unmatched, Deleted int64
	New, Changed, Repeated, Retried        int64
	Created                                int64
	SkippedDeletes                         int64 `json:"skipped_deletes"`
}

// Receipt waits for the end and decodes the last line of standard output.
func (p *Process) Receipt() Receipt {
	p.t.Helper()
	p.Wait()
	output := strings.TrimSpace(p.Stdout())
	var receipt Receipt
	if err := json.Unmarshal([]byte(output[strings.LastIndexByte(output, '\n')+1:]), &receipt); err != nil {
		p.t.Fatalf("no receipt (%v): %v", err, p)
	}
	return receipt
}
