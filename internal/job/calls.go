package job

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/towline/towline/internal/row"
)

// CallCounts says how a run's records got their answers from the user's code.
type CallCounts struct {
	Made    int64 `json:"made"`    // records given to it, each try counted
	Reused  int64 `json:"reused"`  // records whose answers the ledger had
	Retried int64 `json:"retried"` // tries that it asked to have repeated
}

// Plus returns the sum of two counts.
func (c CallCounts) Plus(d CallCounts) CallCounts {
	return CallCounts{Made: c.Made + d.Made, Reused: c.Reused + d.Reused, Retried: c.Retried + d.Retried}
}

// CallStatus is the calls of one worker process at one moment.
type CallStatus struct {
	CallCounts
	InFlight int `json:"inFlight,omitempty"` // records that the code is working on
	// Slowed is the share of its concurrency that the worker has given up because of retries, from 0 to 1.
	Slowed float64 `json:"slowed,omitempty"`
	// Retry is the latest reason for a retry, while retries hold the worker back.
	Retry string `json:"retry,omitempty"`
	// Outage says that no call succeeds.
	Outage bool   `json:"outage,omitempty"`
	Advice string `json:"advice,omitempty"` // how the user can make the calls faster
}

// CallKey names a finished call in the ledger, by a digest of all that decides its answer.
type CallKey struct {
	Digest [2]int64
	// Remembered calls belong to no job, and outlast the one that made them.
	Remembered bool
}

// CallAction is what the ledger is to do with a key.
type CallAction uint8

// The actions.
const (
	FindCall CallAction = iota
	KeepCall
	KeepReject // is KeepCall for an answer that a failed run must not leave behind
	DropCall
)

// CallOp is one request about a finished call.
type CallOp struct {
	Action CallAction
	Key    CallKey
	Answer []byte // to keep
}

// callOpHead is the size of an encoded CallOp without its answer.
const callOpHead = 18

// AppendCallOps appends ops as they travel to a writer. It replies with a list that has an
// element for each FindCall: the answer, or nothing.
func AppendCallOps(list row.List, ops []CallOp) row.List {
	list = slices.Grow(list, len(ops)*(1+callOpHead))
	var element []byte
	for _, op := range ops {
		element = append(element[:0], byte(op.Action), 0)
		if op.Key.Remembered {
			element[1] = 1
		}
		for _, half := range op.Key.Digest {
			element = binary.BigEndian.AppendUint64(element, uint64(half))
		}
		element = append(element, op.Answer...)
		list = list.Append(element)
	}
	return list
}

// DecodeCallOps is the inverse of AppendCallOps.
func DecodeCallOps(list row.List) ([]CallOp, error) {
	elements, err := list.Elements()
	ops := make([]CallOp, len(elements))
	for i, e := range elements {
		if len(e) < callOpHead {
			return nil, errors.New("a request about a finished call is malformed")
		}
		digest := [2]int64{int64(binary.BigEndian.Uint64(e[2:])), int64(binary.BigEndian.Uint64(e[10:]))}
		ops[i] = CallOp{Action: CallAction(e[0]), Key: CallKey{digest, e[1] == 1}, Answer: e[callOpHead:]}
	}
	return ops, err
}

// CallsTask is what a writer is asked to do with a job's finished calls.
type CallsTask string

// The tasks. All but ApplyCallOps remove expired calls, and give a Count above 0 if the job has any left.
const (
	ApplyCallOps     CallsTask = "apply"
	CountCalls       CallsTask = "count"
	ClearCalls       CallsTask = "clear"
	ClearCallRejects CallsTask = "clear rejects"
)
