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

	entries  []entry         // one for each input
	calls    []*call         // for the inputs that the ledger had no answer to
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

// entry is all that an item holds of an input whose answer is reused. Thousands may wait for one call.
type entry struct {
	line   int64
	digest [2]int64 // of the key that its answer is kept under
	answer []byte   // nil if it is not reused
}

// NewItem announces an item whose Run will follow. repeat says that some of its calls may have been
// made before, by this run or a stopped one.
func (p *Pool) NewItem(repeat bool) *Item {
	p.update(func() { p.preparing++ })
	return &Item{pool: p, repeat: repeat, done: make(chan struct{})}
}

// Run gets an answer for each input, none of which is a retry. Those that are worth it are in the
// ledger when it returns.
func (it *Item) Run(ctx context.Context, inputs []Input) error {
	p := it.pool
	err := it.reuse(ctx, inputs)
	if err != nil {
		return err
	}
	p.update(func() { p.submit(it, it.calls) })

	start := time.Now()
	if err = p.await(ctx, it.done); err == nil && it.kept != nil {
		err = p.await(ctx, it.kept)
	}
	it.Waited = time.Since(start)
	if err == nil && it.halted {
		err = ErrHalted
	}
	return err
}

// AppendAnswers appends the answer of each input. It follows a Run that succeeded.
func (it *Item) AppendAnswers(answers []Answer) []Answer {
	first := len(answers)
	for _, e := range it.entries {
		answers = append(answers, Answer{JSON: e.answer})
	}
	for _, c := range it.calls {
		answers[first+c.index] = c.answer
	}
	return answers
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
	for _, e := range it.entries {
		if rejected[e.line] && e.answer != nil {
			key := job.CallKey{Digest: e.digest, Remembered: p.Spec.Remember}
			ops = append(ops, job.CallOp{Action: job.DropCall, Key: key})
		}
	}
	for _, c := range it.calls {
		if rejected[c.input.Line] && c.answer.Failure == "" && !c.answer.Rejected {
			ops = append(ops, job.CallOp{Action: job.DropCall, Key: p.key(c.input, p.Spec.Remember)})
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

// reuse takes the answers that the ledger has, and lists the calls that remain to be made.
func (it *Item) reuse(ctx context.Context, inputs []Input) error {
	it.entries = make([]entry, len(inputs))
	failing := map[int]bool{}
	for _, remembered := range []bool{true, false} {
		wanted := remembered && it.pool.Spec.Remember && !it.Anew || !remembered && it.repeat
		if !wanted || it.pool.Ledger == nil || len(inputs) == 0 {
			continue
		}
		keys := make([]job.CallKey, len(inputs))
		for i, in := range inputs {
			keys[i] = it.pool.key(in, remembered)
		}
		found, err := it.pool.Ledger.Find(ctx, keys)
		if err != nil {
			return err
		}
		for i, answer := range found {
			switch {
			case len(answer) == 0:
				continue
			case bytes.Equal(answer, failingMark):
				failing[i] = true
			case remembered == it.pool.Spec.Remember:
				it.entries[i] = entry{inputs[i].Line, keys[i].Digest, answer}
			default:
				it.entries[i] = entry{inputs[i].Line, it.pool.key(inputs[i], true).Digest, answer}
			}
			if !remembered {
				it.Keys = append(it.Keys, keys[i])
			}
		}
	}
	it.listCalls(inputs, failing)
	return nil
}

func (it *Item) listCalls(inputs []Input, failing map[int]bool) {
	for _, e := range it.entries {
		if e.answer != nil {
			it.Reused++
		}
	}
	calls := make([]call, len(inputs)-it.Reused)
	it.calls = make([]*call, 0, len(calls))
	for i, in := range inputs {
		if it.entries[i].answer != nil {
			continue
		}
		if it.Reused > 0 {
			in.JSON = bytes.Clone(in.JSON) // or it would hold on to the others' buffer
		}
		c := &calls[len(it.calls)]
		*c = call{item: it, index: i, input: in, marked: failing[i], retry: retryState{suspect: failing[i]}}
		it.calls = append(it.calls, c)
	}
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
	key := it.pool.key(c.input, it.pool.Spec.Remember && action == job.KeepCall)
	if !key.Remembered {
		it.Keys = append(it.Keys, key)
	}
	return job.CallOp{Action: action, Key: key, Answer: answer}
}
