// Package child runs a shell command with everything that it starts, so that all of it can be
// watched and none of it outlives this process. It imports nothing of Towline's.
package child

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// Activity is what a child can be seen to do.
type Activity int

// The activities. Only Linux shows any but Unknown.
const (
	Unknown Activity = iota
	Working          // it computes, sleeps, or has input left to read
	Starved          // it does nothing but wait for more input
	Reading          // the same, but for side threads that are parked, as a library's pool is
)

const terminalRoom = 4 << 10

// strayGrace is how long something that a child left behind may hold its pipes open.
const strayGrace = time.Second

// widePipes holds a place for each input that was made large. They are few, since the kernel
// shrinks all of a user's new pipes once they add up to 64 MiB.
var widePipes = make(chan struct{}, 16)

// Child is a running command. One goroutine uses it, and ends it with Kill.
type Child struct {
	cmd     *exec.Cmd
	group   *group
	input   *os.File
	output  *output
	written chan struct{} // closed when no write is under way
	sent    atomic.Int64  // the bytes of the last Send, less those that the child was gone for
	exited  chan struct{}
	wide    bool // its input is one of the few large pipes
	room    int
}

// Start runs a command through the shell. With terminal, its standard output is a terminal if
// one can be had, which makes most programs flush each line.
func Start(command string, terminal bool, stderr io.Writer) (*Child, error) {
	stdin, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	output, stdout, err := newOutput(terminal)
	if err != nil {
		return nil, errors.Join(err, input.Close())
	}
	defer stdout.Close()

	cmd := shell(command)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
	cmd.Env, cmd.WaitDelay = environment(), strayGrace
	c := &Child{cmd: cmd, input: input, output: output, written: make(chan struct{}), exited: make(chan struct{}), room: pipeRoom}
	if terminal {
		c.room = terminalRoom
	}
	if c.group, err = startGroup(cmd); err != nil {
		output.close()
		return nil, errors.Join(err, input.Close())
	}
	close(c.written)
	go func() {
		_ = cmd.Wait() // Exit tells how it ended
		c.group.kill()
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

// Send starts writing data to the child, which must not change until Sent is closed.
// If it is the last, the input is closed after it.
func (c *Child) Send(data []byte, last bool) {
	written := make(chan struct{})
	c.written = written
	c.sent.Store(int64(len(data)))
	c.widenInput(len(data))
	go func() {
		// It fails if we have closed the input, or if the child has gone, which Read shows.
		if n, err := c.input.Write(data); !errors.Is(err, os.ErrClosed) {
			c.sent.Store(int64(n))
		}
		if last {
			c.CloseInput()
		}
		close(written)
	}()
}

// Sent is closed when the last Send is over.
func (c *Child) Sent() <-chan struct{} { return c.written }

// Untouched reports whether the child is known to have read nothing of the last Send.
func (c *Child) Untouched() bool {
	if c.Exited() {
		select {
		case <-c.written:
		case <-time.After(strayGrace):
		}
	}
	return int64(c.unread()) == c.sent.Load()
}

// CloseInput tells the child that nothing more will come.
func (c *Child) CloseInput() { _ = c.input.Close() }

// Read waits up to wait for output, and returns 0 if none came. It reports whether the child has
// ended and all of its output is read.
func (c *Child) Read(p []byte, wait time.Duration) (n int, ended bool) {
	gone := c.Exited()
	n, eof := c.output.read(p, wait)
	if eof {
		select {
		case <-c.exited:
			return 0, true
		case <-time.After(wait):
		}
	}
	return n, gone && n == 0 // something that left the group may hold the output open
}

// Pause sleeps, and is not woken by what the child prints meanwhile.
func (c *Child) Pause(d time.Duration) {
	c.output.unpoll()
	time.Sleep(d)
}

// Room is how much the child can print before it has to wait for a Read.
func (c *Child) Room() int { return c.room }

// Exited reports whether the command has ended.
func (c *Child) Exited() bool {
	select {
	case <-c.exited:
		return true
	default:
		return false
	}
}

// Exit returns the status of a child that has ended, -1 after a signal, and the same in words.
func (c *Child) Exit() (status int, how string) {
	state := c.cmd.ProcessState
	if status = state.ExitCode(); status < 0 {
		return status, fmt.Sprintf("was killed (%s)", state)
	}
	return status, fmt.Sprintf("exited with status %d", status)
}

// Kill ends whatever is left of the child, and frees what it held.
func (c *Child) Kill() {
	c.group.kill()
	_ = c.cmd.Process.Kill() // in case it has left the group
	<-c.exited
	c.CloseInput()
	<-c.written
	c.output.close()
	c.group.close()
	if c.wide {
		<-widePipes
	}
}
