//go:build unix

package child

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// Shell returns a command that the system's shell runs.
func Shell(command string) *exec.Cmd { return exec.Command("/bin/sh", "-c", command) }

// group is a process group of its own, out of reach of the terminal's Ctrl-C. Its leader is a
// shell that waits on a pipe from this process and kills the group when the pipe closes, as it
// does however this process ends. Until the leader is reaped, no other group can get its id.
type group struct {
	leader *exec.Cmd
	tether io.Closer
	once   sync.Once
}

func startGroup(cmd *exec.Cmd) (*group, error) {
	leader := Shell("trap '' HUP INT TERM; read line; kill -s KILL 0")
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

// openOutput returns both ends of a child's standard output.
func openOutput(terminal bool) (ours, theirs *os.File, err error) {
	if !terminal {
		return os.Pipe()
	}
	master, theirs, err := pty.Open()
	if err != nil {
		return os.Pipe()
	}
	defer master.Close()
	// The library's file blocks. A copy that does not has deadlines, and needs no thread to wait.
	fd, err := unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	_, err = term.MakeRaw(int(theirs.Fd()))
	if err = errors.Join(err, unix.SetNonblock(fd, true)); err != nil {
		return nil, nil, errors.Join(err, unix.Close(fd), theirs.Close())
	}
	return os.NewFile(uintptr(fd), "terminal"), theirs, nil
}

// unread returns how many bytes wait in a pipe.
func unread(readEnd *os.File) (n int64) {
	if conn, err := readEnd.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) {
			waiting, _ := unix.IoctlGetInt(int(fd), fionread)
			n = int64(waiting)
		})
	}
	return n
}

func interruptWrite(writeEnd, _ *os.File) { _ = writeEnd.Close() }
