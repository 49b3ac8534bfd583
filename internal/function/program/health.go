package program

import (
	"context"
	"fmt"
	"sync"
)

// A program that fails on this many records running is broken, and the records are not to blame.
const (
	brokenFromStart = 3   // if it has never answered
	brokenLater     = 100 // if it has: bad records do come in runs
)

// health is what the workers in this process know together about one command. Each of them may
// see a single record, which cannot tell a poison record from a broken program.
type health struct {
	command string
	warned  sync.Once // of a start for each item

	mu       sync.Mutex
	changed  *sync.Cond
	members  int
	busy     int // members that are in Run, and may yet get an answer
	answers  bool
	failures int    // records rejected since the last answer
	last     string // how the last of them failed
}

var commands = struct {
	sync.Mutex
	health map[string]*health
}{health: map[string]*health{}}

func join(command string) *health {
	commands.Lock()
	defer commands.Unlock()
	h := commands.health[command]
	if h == nil {
		h = &health{command: command}
		h.changed = sync.NewCond(&h.mu)
		commands.health[command] = h
	}
	h.update(func() { h.members++ })
	return h
}

func (h *health) part() {
	commands.Lock()
	defer commands.Unlock()
	h.update(func() {
		if h.members--; h.members == 0 {
			delete(commands.health, h.command)
		}
	})
}

func (h *health) update(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
	h.changed.Broadcast()
}

func (h *health) enter()    { h.update(func() { h.busy++ }) }
func (h *health) answered() { h.update(func() { h.answers, h.failures = true, 0 }) }

func (h *health) hasAnswered() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.answers
}

func (h *health) size() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.members
}

// failed counts a record that is about to be rejected, and returns an error if the job must stop.
func (h *health) failed(how string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failures, h.last = h.failures+1, how
	if h.failures >= brokenLater || h.busy == 1 {
		return h.verdict()
	}
	return nil
}

// leave ends a Run. While the program has never answered, a Run that wants to hand in rejects
// waits to see how the others fare, which their timeouts bound.
func (h *health) leave(ctx context.Context, wait bool) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.busy--
	h.changed.Broadcast()
	if !wait || h.answers {
		return nil
	}
	defer context.AfterFunc(ctx, func() { h.update(func() {}) })()
	for !h.answers && h.busy > 0 && ctx.Err() == nil {
		h.changed.Wait()
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return h.verdict()
}

func (h *health) verdict() error {
	if h.failures < brokenFromStart || h.answers && h.failures < brokenLater {
		return nil
	}
	return fmt.Errorf("--exec %q failed on %d records running, last on %s", h.command, h.failures, h.last)
}
