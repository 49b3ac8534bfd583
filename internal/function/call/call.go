// Package call schedules the calls of the user's code within one worker process: how many are in
// flight, how records make batches, when a call is tried again, and which answers the ledger
// keeps. It knows nothing of how the code is run.
//
// It may import job, record and secret.
package call

import (
	"context"
	"errors"
	"time"

	"github.com/towline/towline/internal/job"
)

// Function is one copy of the user's code.
type Function interface {
	// Call gives the code some records: with --batch as one batch, and otherwise each by itself. It
	// calls answered once for each, from one goroutine at a time, and returns after the last. With
	// --in-flight, several goroutines are in Call at once.
	//
	// setup is the part of its time that more records would not have added to, if the next Call
	// must spend it again. An error stops the job, unless it is a BrokenError.
	Call(ctx context.Context, inputs []Input, answered func(i int, a Answer)) (setup time.Duration, err error)
	// Close follows the last Call.
	Close() error
}

// Input is one record or, with --per-group, one group.
type Input struct {
	File string
	Line int64
	// JSON is an object whose last two fields are _file and _line. A group has one on each line.
	JSON []byte
}

// Answer is what the code made of one input. At most one of Retry and Failure is set.
type Answer struct {
	// JSON is a row, an array of rows, a number, null or a reject. A group may have several lines.
	JSON     []byte
	Rejected bool // JSON is a reject

	Retry string        // why the call is to be made again,
	After time.Duration // and not before when

	// Failure is the reason of a reject that has no answer, as after a crash.
	Failure string

	// OfBatch says that the reject, retry or failure is the whole batch's, and any record may be its cause.
	OfBatch bool
}

// BrokenError means that the code does not work in this worker process, whatever the record.
type BrokenError struct{ Reason string }

func (e *BrokenError) Error() string { return e.Reason }

// ErrHalted means that some of an item's calls were not made, since the run is stopping.
var ErrHalted = errors.New("the run is stopping")

// Ledger is where finished calls are kept. Its methods are safe for concurrent use.
type Ledger interface {
	// Apply does not wait. It closes the channel once ops, and all before them, are committed.
	Apply(ops []job.CallOp) <-chan struct{}
	// Find returns the answer that each key has, or an empty one.
	Find(ctx context.Context, keys []job.CallKey) ([][]byte, error)
}

// call is one input on its way to an answer.
type call struct {
	item   *Item
	index  int // in the item
	input  Input
	answer Answer
	retry  retryState
	marked bool // the ledger knows that it fails while others succeed
}
