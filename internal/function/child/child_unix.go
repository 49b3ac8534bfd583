//go:build unix

package child

import (
	"io"
	"os/exec"
	"sync"
	"syscall"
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
