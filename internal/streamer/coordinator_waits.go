package streamer

import (
	"context"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/streamer/window"
)

// These let a run wait on its window: for room, for a result, or until all is committed.

// demand waits until the window wants a cut, and returns its size.
func (c *coordinator) demand(ctx context.Context) (limit source.Limit, err error) {
	err = c.await(ctx, func() (wanted bool) {
		limit, wanted = c.window.Wants()
		return wanted
	})
	return limit, err
}

// take returns the next item of a window that fromFolder, until there are no more.
func (c *coordinator) take(ctx context.Context) (taken window.Taken, more bool, err error) {
	err = c.await(ctx, func() bool { return c.window.CanTake() || c.window.Drained() })
	if err == nil {
		c.update(func() { taken, more = c.window.Take() })
	}
	return taken, more, err
}

// flush closes the window, and waits until it has committed all that it was given.
func (c *coordinator) flush(ctx context.Context) error {
	c.update(c.window.Close)
	return c.await(ctx, c.window.Drained)
}

// haltWithin bounds how long a run that must stop waits for finished work to land.
const haltWithin = 5 * time.Second

// drain waits until the window has committed all that it was given. If ctx ends, or filling the
// window failed, it only lets the items under way land, while alive lasts.
func (c *coordinator) drain(ctx, alive context.Context, err error) error {
	if err == nil {
		err = c.flush(ctx)
	}
	if err != nil {
		c.update(c.window.Halt)
		c.awaitCalls(alive)
		grace, cancel := context.WithTimeout(alive, haltWithin)
		defer cancel()
		_ = c.await(grace, func() bool { return c.window.Drained() || len(c.writers.present()) == 0 })
	}
	return err
}

// position returns the last committed batch.
func (c *coordinator) position() (last job.Position) {
	c.update(func() { last, _, _ = c.window.Progress() })
	return last
}
