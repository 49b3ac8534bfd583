// Package child runs a command with everything that it starts, so that none of it outlives this
// process. It imports nothing of Towline's.
package child

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// strayGrace is how long something that a child left behind may hold its pipes open.
const strayGrace = time.Second

// Child is a running command. One goroutine reads its output to the end, and then calls Wait.
type Child struct {
	cmd    *exec.Cmd
	group  *group
	input  *input
	output *os.File
	exited chan struct{}
}

// Start runs a command, whose Env adds to ours. With terminal, its standard output is a terminal if the
// system has one to spare, which makes most programs flush each line.
func Start(cmd *exec.Cmd, terminal bool, stderr io.Writer) (*Child, error) {
	input, err := newInput()
	if err != nil {
		return nil, err
	}
	output, stdout, err := openOutput(terminal)
	if err != nil {
		input.stop()
		return nil, err
	}
	defer stdout.Close()

	cmd.Stdin, cmd.Stdout, cmd.Stderr = input.theirs, stdout, stderr
	cmd.Env, cmd.WaitDelay = append(environment(), cmd.Env...), strayGrace
	c := &Child{cmd: cmd, input: input, output: output, exited: make(chan struct{})}
	if c.group, err = startGroup(cmd); err != nil {
		input.stop()
		return nil, errors.Join(err, output.Close())
	}
	go func() {
		_ = cmd.Wait() // Wait tells how it ended
		c.group.kill()
		_ = output.SetReadDeadline(time.Now().Add(strayGrace))
		close(c.exited)
	}()
	return c, nil
}

// environment is ours without Towline's settings, which hold passwords and tokens. Later
// entries win, so the user's own choices for Python stand.
func environment() []string {
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(strings.ToUpper(entry), "TOWLINE_")
	})
	return append([]string{"PYTHONUNBUFFERED=1", "PYTHONIOENCODING=utf-8"}, inherited...)
}

// Send queues data for the child's input, and does not wait.
func (c *Child) Send(data []byte) { c.input.queue(data, false) }

// CloseInput ends the child's input after what was sent.
func (c *Child) CloseInput() { c.input.queue(nil, true) }

// Consumed returns how many bytes of its input the child has read. On Windows it counts all that
// the pipe has taken.
func (c *Child) Consumed() int64 { return c.input.consumed() }

// Read reads the child's output. Any error means that it has ended.
func (c *Child) Read(p []byte) (int, error) {
	select {
	case <-c.exited:
		_ = c.output.SetReadDeadline(time.Now().Add(strayGrace))
	default:
	}
	return c.output.Read(p)
}

// Kill ends the child and all that it started.
func (c *Child) Kill() {
	c.group.kill()
	_ = c.cmd.Process.Kill() // in case it has left the group
}

// Exit is how a child ended.
type Exit struct {
	Status   int    // -1 after a signal
	How      string // the same in words
	Consumed int64
}

// Wait waits for the child's end, and frees what it held.
func (c *Child) Wait() Exit {
	<-c.exited
	state := c.cmd.ProcessState
	exit := Exit{Status: state.ExitCode(), Consumed: c.input.stop()}
	exit.How = fmt.Sprintf("exited with status %d", exit.Status)
	if exit.Status < 0 {
		exit.How = fmt.Sprintf("was killed (%s)", state)
	}
	_ = c.output.Close()
	c.group.close()
	return exit
}
