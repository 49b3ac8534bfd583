// Package native runs Go functions that are compiled into a worker's own process.
//
// It may import call, job and phrase.
package native

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/function/call"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/phrase"
)

// maxReason keeps the reason of a reject or a retry readable.
const maxReason = 1000

// RetryError asks for a call to be made again.
type RetryError struct {
	Err   error
	After time.Duration
}

func (e *RetryError) Error() string {
	return cmp.Or(e.Err, errors.New("the function asked for a retry")).Error()
}
func (e *RetryError) Unwrap() error { return e.Err }

// crashError is a call that panicked or timed out, and so says nothing of its record.
type crashError struct{ error }

// Copy is a job's Go function as a call.Function. It keeps no state, so all copies are alike.
type Copy struct {
	Spec    job.Function
	Discard bool // the answers are not wanted
	Log     zerolog.Logger
}

// Close implements call.Function.
func (Copy) Close() error { return nil }

// Call implements call.Function.
func (c Copy) Call(ctx context.Context, inputs []call.Input, answered func(int, call.Answer)) (time.Duration, error) {
	size := 1
	if c.Spec.Code.Go.TakesBatches {
		size = max(c.Spec.Batch, 1)
	}
	done := 0
	for some := range slices.Chunk(inputs, size) {
		results, failure := c.invoke(ctx, some)
		if ctx.Err() != nil {
			return 0, ctx.Err()
		}
		for i, in := range some {
			a, err := c.answer(results, i, failure)
			if err != nil {
				return 0, fmt.Errorf("%s:%d: %s %w", in.File, in.Line, c.Spec.Code, err)
			}
			a.OfBatch = failure != nil && len(some) > 1
			answered(done, a)
			done++
		}
	}
	return 0, nil
}

// invoke calls the function in a goroutine of its own, which is left behind if it outlasts its context.
func (c Copy) invoke(ctx context.Context, inputs []call.Input) ([]any, error) {
	records := make([][]byte, len(inputs))
	for i, in := range inputs {
		records[i] = bytes.Clone(in.JSON) // that goroutine may outlive the inputs
		if c.Spec.PerGroup {
			records[i] = slices.Concat([]byte("["), bytes.ReplaceAll(in.JSON, []byte("\n"), []byte(",")), []byte("]"))
		}
	}
	timeout := cmp.Or(c.Spec.Timeout, job.DefaultTimeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var results []any
	ended := make(chan error, 1)
	go func() {
		var err error = crashError{errors.New("the function ended its goroutine")}
		defer func() {
			if cause := recover(); cause != nil {
				err = crashError{fmt.Errorf("the function panicked: %v", cause)}
				c.Log.Warn().Err(err).Bytes("stack", debug.Stack()).Msg("a call has crashed")
			}
			ended <- err
		}()
		results, err = c.Spec.Code.Go.Call(ctx, records)
	}()
	select {
	case err := <-ended:
		if _, retry := errors.AsType[*RetryError](err); err == nil || retry || ctx.Err() == nil {
			return results, err
		}
	case <-ctx.Done():
	}
	return nil, crashError{fmt.Errorf("the function took over %s; see --timeout", timeout)}
}

// answer returns what a call made of one of its records. An error is a fault of the function's, whatever the record.
func (c Copy) answer(results []any, i int, failure error) (a call.Answer, err error) {
	if failure == nil && c.Discard {
		return call.Answer{JSON: []byte("null")}, nil
	}
	if failure == nil {
		if a.JSON, failure = encode(results[i]); failure == nil {
			return a, checkShape(a.JSON)
		}
	}
	reason := cmp.Or(phrase.Clip(failure.Error(), maxReason), "the function returned an error")
	if retry, is := errors.AsType[*RetryError](failure); is {
		return call.Answer{Retry: reason, After: max(retry.After, 0)}, nil
	}
	if _, is := errors.AsType[crashError](failure); is {
		return call.Answer{Failure: reason}, nil
	}
	a.JSON, err = json.Marshal(map[string]string{"_reject": reason})
	a.Rejected = true
	return a, err
}
