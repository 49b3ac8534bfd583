package program

import (
	"bytes"
	"fmt"
	"strconv"
	"time"

	"github.com/towline/towline/internal/function/call"
)

// pendingCall is one Call.
type pendingCall struct {
	answered func(int, call.Answer)
	open     int // requests
	bytes    int // of its answers
	setup    time.Duration
	done     chan struct{}
}

// request is one line to the program: a record, or a batch.
type request struct {
	*pendingCall
	inputs []call.Input
	first  int // the position of the first in its exchange

	// After a failure, a request shares a process with fewer others, until the one at fault is alone.
	maxHeld  int  // the most that a process may hold with it; 0 is any number
	failures int  // for which it was surely to blame
	skipped  bool // a process was silent on it until it was ended, so the next does not wait
	last     bool // the process gets nothing after it

	// These hold for the process that has it.
	number   int64
	offset   int64 // of its line in the input
	sent     time.Time
	answers  []call.Answer // while they are unproven
	hasRows  bool
	provenBy int64 // the number of lines that prove an answer with no echo
	expired  bool
}

func (r *request) place() string { return fmt.Sprintf("%s:%d", r.inputs[0].File, r.inputs[0].Line) }

// finish hands over a request's answers. A single one stands for each of its records.
func (r *request) finish(answers ...call.Answer) {
	for i := range r.inputs {
		a := answers[min(i, len(answers)-1)]
		r.answered(r.first+i, a)
	}
	if r.open--; r.open == 0 {
		close(r.done)
	}
}

// appendRequest appends a request's line. The runner's starts with a number, which it echoes.
func (c *instance) appendRequest(dst []byte, r *request) []byte {
	if c.python {
		dst = append(strconv.AppendInt(dst, r.number, 10), ' ')
	}
	switch {
	case c.Spec.PerGroup && c.python:
		dst = append(append(append(dst, '['), bytes.ReplaceAll(r.inputs[0].JSON, []byte("\n"), []byte(","))...), ']')
	case c.Spec.Batch > 0:
		separator := byte('[')
		for _, in := range r.inputs {
			dst = append(append(dst, separator), in.JSON...)
			separator = ','
		}
		dst = append(dst, ']')
	default:
		dst = append(dst, r.inputs[0].JSON...)
	}
	return append(dst, '\n')
}
