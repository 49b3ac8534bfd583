package call

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
)

// Item is the calls for one item's records.
type Item struct {
	pool   *Pool
	repeat bool
	// Anew, if it is set before Run, has remembered answers made again.
	Anew bool

	inputs   []Input
	answers  []Answer
	open     int             // inputs with no answer
	inFlight int             // inputs that the code has
	halted   bool            // it is done with some still open
	done     chan struct{}   // closed when there is nothing more to wait for
	kept     <-chan struct{} // closed when its last answer is in the ledger

	// These hold once Run has returned.
	Keys   []job.CallKey // of what the ledger need keep only until the item is committed
	Reused int
	Waited time.Duration // in Run, for calls
	Cost   time.Duration // the time of one copy of the code that its calls took up
}

// NewItem announces an item whose Run will follow. repeat says that some of its calls may have been
// made before, by this run or a stopped one.
func (p *Pool) NewItem(repeat bool) *Item {
	p.update(func() { p.preparing++ })
	return &Item{pool: p, repeat: repeat, done: make(chan struct{})}
}

// Run returns an answer for each input, none of which is a retry. Those that are worth it are in the
// ledger by then.
func (it *Item) Run(ctx context.Context, inputs []Input) ([]Answer, error) {
	p := it.pool
	it.inputs, it.answers = inputs, make([]Answer, len(inputs))
	calls, err := it.reuse(ctx)
	if err != nil {
		return nil, err
	}
	p.update(func() { p.submit(it, calls) })

	start := time.Now()
	if err = p.await(ctx, it.done); err == nil && it.kept != nil {
		err = p.await(ctx, it.kept)
	}
	it.Waited = time.Since(start)
	if err == nil && it.halted {
		err = ErrHalted
	}
	if err != nil {
		return nil, err
	}
	return it.answers, nil
}

// Forget removes from the ledger the answers whose rows turned out to be rejects, so that another run asks
// again. It follows Run.
func (it *Item) Forget(ctx context.Context, rejects []job.Reject) error {
	p := it.pool
	if len(rejects) == 0 || p.Ledger == nil || len(it.Keys) == 0 && !p.Spec.Remember {
		return nil
	}
	rejected := map[int64]bool{}
	for _, r := range rejects {
		rejected[r.Line] = true
	}
	var ops []job.CallOp
	for i, in := range it.inputs {
		if a := it.answers[i]; rejected[in.Line] && a.Failure == "" && !a.Rejected {
			ops = append(ops, job.CallOp{Action: job.DropCall, Key: p.key(in, p.Spec.Remember)})
		}
	}
	if len(ops) == 0 {
		return nil
	}
	return p.await(ctx, p.Ledger.Apply(ops))
}

// failingMark stands in the ledger for the answer of a record that asked for retries while others
// succeeded. A later run that has only such records left can then tell them from an outage.
var failingMark = []byte("failing")

// reuse takes the answers that the ledger has, and returns the calls that remain to be made.
func (it *Item) reuse(ctx context.Context) ([]*call, error) {
	all := make([]call, len(it.inputs))
	for _, remembered := range []bool{true, false} {
		wanted := remembered && it.pool.Spec.Remember && !it.Anew || !remembered && it.repeat
		if !wanted || it.pool.Ledger == nil || len(it.inputs) == 0 {
			continue
		}
		keys := make([]job.CallKey, len(it.inputs))
		for i, in := range it.inputs {
			keys[i] = it.pool.key(in, remembered)
		}
		found, err := it.pool.Ledger.Find(ctx, keys)
		if err != nil {
			return nil, err
		}
		for i, answer := range found {
			if bytes.Equal(answer, failingMark) {
				all[i].marked, all[i].retry.suspect = true, true
			} else if len(answer) > 0 {
				it.answers[i].JSON = answer
			}
			if len(answer) > 0 && !remembered {
				it.Keys = append(it.Keys, keys[i])
			}
		}
	}
	calls := make([]*call, 0, len(all))
	for i := range all {
		if it.answers[i].JSON == nil {
			all[i].item, all[i].index = it, i
			calls = append(calls, &all[i])
		}
	}
	it.Reused = len(all) - len(calls)
	return calls, nil
}

var placeStart = []byte(`"` + record.FileField + `":`)

// key digests an input with the code's version. A remembered one leaves out the record's place.
func (p *Pool) key(in Input, remembered bool) job.CallKey {
	var room [512]byte
	text := append(room[:0], p.version[:]...)
	for line := range bytes.Lines(in.JSON) {
		if remembered {
			line = line[:bytes.LastIndex(line, placeStart)+1]
		}
		text = append(text, line...)
	}
	sum := sha256.Sum256(text)
	digest := [2]int64{int64(binary.BigEndian.Uint64(sum[:])), int64(binary.BigEndian.Uint64(sum[8:]))}
	return job.CallKey{Digest: digest, Remembered: remembered}
}

// keep returns the op that keeps something for a call. A reject is never remembered.
func (c *call) keep(action job.CallAction, answer []byte) job.CallOp {
	it := c.item
	key := it.pool.key(c.input(), it.pool.Spec.Remember && action == job.KeepCall)
	if !key.Remembered {
		it.Keys = append(it.Keys, key)
	}
	return job.CallOp{Action: action, Key: key, Answer: answer}
}
