package remote

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/job"
)

// timeouts bounds every wait of a download.
type timeouts struct {
	answer   time.Duration // for a connection and the start of an answer
	stall    time.Duration // for the next bytes, counted only while they are being asked for
	pause    time.Duration // before the first retry; it doubles with each
	attempts int           // in a row that bring no new byte
}

// Exports are often generated on request, so the first byte gets longer than the others. The
// pauses add up to 15 s, which outlasts a server's restart.
var defaultTimeouts = timeouts{answer: 5 * time.Minute, stall: time.Minute, pause: time.Second, attempts: 5}

const (
	// connectTimeout bounds reaching a server, and again shaking hands with it.
	connectTimeout = 20 * time.Second
	// maxPause bounds how long a server may ask to be left alone.
	maxPause = time.Minute
)

// finalError is a failure that trying again would not mend.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

func finalf(format string, args ...any) error { return finalError{fmt.Errorf(format, args...)} }

// busyError is a failure after which the server asked for a pause.
type busyError struct {
	error
	pause time.Duration
}

// retrier makes attempts at one piece of work, until one succeeds or there have been too many.
type retrier struct {
	ctx      context.Context
	limits   timeouts
	failures int // in a row

	attempt context.Context // the current one's; its end frees all that the attempt holds
	abandon context.CancelCauseFunc
}

// repeat calls try until it succeeds. failure is that of the attempt before, if there was one.
func (r *retrier) repeat(failure error, try func() error) error {
	for {
		if failure != nil {
			r.abandon(failure)
			if err := r.pause(failure); err != nil {
				return err
			}
		}
		r.attempt, r.abandon = context.WithCancelCause(r.ctx)
		if failure = try(); failure == nil {
			return nil
		}
	}
}

// within abandons the attempt if step takes longer than limit.
func (r *retrier) within(limit time.Duration, step func() error) error {
	abandon := r.abandon
	timer := time.AfterFunc(limit, func() { abandon(fmt.Errorf("the server sent nothing for %s", limit)) })
	defer timer.Stop()
	err := step()
	if err != nil && r.attempt.Err() != nil {
		return context.Cause(r.attempt)
	}
	return err
}

// pause waits for the next attempt, or says why there is none.
func (r *retrier) pause(failure error) error {
	if _, final := errors.AsType[finalError](failure); final {
		return failure
	}
	if r.ctx.Err() != nil {
		return r.ctx.Err()
	}
	if r.failures++; r.failures >= r.limits.attempts {
		return fmt.Errorf("%w (tried %d times)", failure, r.failures)
	}
	pause := r.limits.pause << (r.failures - 1)
	if busy, ok := errors.AsType[busyError](failure); ok {
		pause = min(max(pause, busy.pause), maxPause)
	}
	zerolog.Ctx(r.ctx).Warn().Err(failure).Stringer("pause", pause).Msg("the download failed, and is tried again")
	return job.Sleep(r.ctx, pause)
}
