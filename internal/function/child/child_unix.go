//go:build unix

package child

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

func shell(command string) *exec.Cmd { return exec.Command("/bin/sh", "-c", command) }

// group is a process group of its own, out of reach of the terminal's Ctrl-C. Its leader is a
// shell that waits on a pipe from this process and kills the group when the pipe closes, as it
// does however this process ends. Until the leader is reaped, no other group can get its id.
type group struct {
	leader *exec.Cmd
	tether io.Closer
	once   sync.Once
}

func startGroup(cmd *exec.Cmd) (*group, error) {
	leader := shell("trap '' HUP INT TERM; read line; kill -s KILL 0")
	leader.Env, leader.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	tether, err := leader.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := leader.Start(); err != nil {
		return nil, err
	}
	g := &group{leader: leader, tether: tether}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: leader.Process.Pid}
	if err := cmd.Start(); err != nil {
		g.close()
		return nil, err
	}
	return g, nil
}

func (g *group) kill() {
	g.once.Do(func() { _ = syscall.Kill(-g.leader.Process.Pid, syscall.SIGKILL) })
}

func (g *group) close() {
	_ = g.tether.Close()
	_ = g.leader.Wait() // it was killed
}

// output is kept out of Go's poller, which would wake for each line of a program that flushes
// each, and so slow it more than the work does.
type output struct{ fd int }

func newOutput(terminal bool) (*output, *os.File, error) {
	open := os.Pipe
	if terminal {
		open = openTerminal
	}
	ours, theirs, err := open()
	if err != nil {
		return nil, nil, err
	}
	defer ours.Close()
	fd, err := unix.FcntlInt(ours.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return &output{fd}, theirs, nil
}

// openTerminal gives a pipe where the machine has no terminal to spare: that is only slower.
func openTerminal() (ours, theirs *os.File, err error) {
	if ours, theirs, err = pty.Open(); err != nil {
		return os.Pipe()
	}
	if _, err := term.MakeRaw(int(theirs.Fd())); err != nil {
		return nil, nil, errors.Join(err, ours.Close(), theirs.Close())
	}
	return ours, theirs, nil
}

func (o *output) read(p []byte, wait time.Duration) (n int, eof bool) {
	fds := [1]unix.PollFd{{Fd: int32(o.fd), Events: unix.POLLIN}}
	for {
		n, err := unix.Poll(fds[:], int(wait.Milliseconds()))
		if n == 0 {
			return 0, false
		}
		if err == nil {
			n, err = unix.Read(o.fd, p)
		}
		if !errors.Is(err, unix.EINTR) {
			return max(n, 0), n <= 0 // a terminal ends with an error
		}
	}
}

func (o *output) close() { _ = unix.Close(o.fd) }
