// Package window is the streamer's state between cutting an item and seeing it committed: who
// has what, what is overdue, and which items make the next batch.
//
// It does no I/O and reads no clock. Events go in through its methods, and the messages that
// they cause come out of Outbox. It may import job, protocol and source.
package window

import (
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/source"
)

const (
	// itemWeight is what an item costs beyond its bytes, so that tiny items fill the window too.
	itemWeight = 512
	// batchAge is how long finished items wait for others to fill a batch. It is about the work
	// that a killed run loses.
	batchAge = time.Second
	// resendAfter is how long a message may be under way before it counts as lost. It doubles with
	// each try, up to maxResendAfter, so that a large one on a slow link gets through.
	resendAfter    = time.Second
	maxResendAfter = 16 * time.Second
	// A lease is how long a member may be silent before what it has goes to others. It is short
	// where doing an item twice costs little, and long where the function has effects.
	pureLease   = 1500 * time.Millisecond
	effectLease = 10 * time.Second
	writerLease = 4 * time.Second
)

// Config sets a window's bounds.
type Config struct {
	Bytes int64 // of items and their results
	BatchSizes
	Pure            bool    // an item may be run twice to beat a straggler
	InFlight, Batch int     // see job.Function
	Rate            float64 // records a second; 0 is unlimited
}

// Source is what the items of one source share.
type Source struct {
	Name    string
	Layout  *source.Layout // replaced, never changed, when more of it is settled
	Columns string         // see job.Watermark
	Table   string         // likewise
}

// Outgoing is a message for one member.
type Outgoing struct {
	Member  string
	Message protocol.Message
}

// Window holds the items that are cut and not yet committed.
type Window struct {
	config Config
	now    time.Duration
	outbox []Outgoing
	far    bool // the writer that was heard last is far from the database

	items     []*item // consecutive, from committed+1
	committed int64   // the last committed item
	bytes     int64
	waiting   []*item // items that no worker has, in order
	overdue   []*item // items that may be run a second time
	parked    []*item // items that wait for their source's spellings
	closed    bool    // no more items will come
	paused    bool    // no more batches are made for now
	halted    bool    // no more items will be handed out
	repeats   bool    // a stopped run may have made calls for any item
	sizer     sizer
	allowance float64 // records that the rate permits; negative after a large item

	ready    ready    // finished items that follow the last batch
	batches  []*batch // consecutive, from position.Batch+1
	position job.Position
	fraction float64
	epoch    int64

	gathering bool  // results come to the streamer
	planned   int64 // the records of the plan that is being applied
	distinct  bool  // see job.Batch

	noTable     bool
	rowsBatched bool // an item that is in a batch was done again, and gave rows

	workers, writers roster
}

// New returns an empty window.
func New(config Config) *Window {
	return &Window{config: config, sizer: newSizer(config)}
}

// Outbox returns the messages caused since the last call.
func (w *Window) Outbox() []Outgoing {
	out := w.outbox
	w.outbox = nil
	return out
}

func (w *Window) tell(m *member, message protocol.Message) {
	w.outbox = append(w.outbox, Outgoing{Member: m.id, Message: message})
}

// HasTable says whether there is a table. Without one, no batch is made of items that have rows.
func (w *Window) HasTable(has bool) {
	w.noTable = !has
	w.advance()
}

// Wants returns the size of the next cut, if one is wanted now. It reads only just ahead of the
// workers, and not at all while finished items wait for the writers.
func (w *Window) Wants() (source.Limit, bool) {
	if w.closed || w.full() || w.backedUp() || len(w.waiting) > w.workers.tickets() {
		return source.Limit{}, false
	}
	return w.sizer.limit(w.rate(), w.workers.mostSlots()), true
}

// rate is the limit on handing out items. A pure function's plan is gathered at full speed, and
// applied at the rate.
func (w *Window) rate() float64 {
	if w.gathering && w.config.Pure {
		return 0
	}
	return w.config.Rate
}

func (w *Window) full() bool { return w.bytes >= w.config.Bytes }

// backedUp reports whether a whole batch is ready.
func (w *Window) backedUp() bool { return w.fills(w.ready.rows, w.ready.bytes) }

// Add takes the next cut. fraction is how much of the job is done once it is committed.
func (w *Window) Add(from *Source, cut source.Cut, fraction float64) {
	if w.closed {
		return
	}
	it := &item{number: w.committed + int64(len(w.items)) + 1, source: from, cut: cut, fraction: fraction}
	w.items = append(w.items, it)
	w.bytes += it.weight()
	if cut.Records > 0 {
		w.waiting = append(w.waiting, it)
	} else {
		it.finished = true // it only carries a watermark
	}
	w.advance()
}

// Close says that no more items will come.
func (w *Window) Close() {
	w.closed = true
	w.advance()
}

// Halt hands out nothing more, and lets what workers have begun be committed.
func (w *Window) Halt() {
	w.closed, w.halted = true, true
	w.advance()
}

// Drained reports whether the window is closed and has committed all that it will.
func (w *Window) Drained() bool {
	if w.halted {
		return len(w.batches) == 0 && w.ready.items == 0 && !w.mayGrowReady() && (w.config.Pure || w.idle())
	}
	return w.closed && len(w.items) == 0
}

// Tick moves the window's clock on.
func (w *Window) Tick(elapsed time.Duration) {
	w.now += elapsed
	// What a quiet tick leaves unused is not saved up, or a stall would end in a burst.
	earned := w.config.Rate * elapsed.Seconds()
	w.allowance = min(w.allowance+earned, earned)

	workerLease := effectLease
	if w.config.Pure {
		workerLease = pureLease
	}
	for _, m := range w.workers.silent(w.now - workerLease) {
		w.dropWorker(m)
	}
	for _, m := range w.writers.silent(w.now - writerLease) {
		w.dropWriter(m)
	}
	for _, m := range w.workers.members {
		m.lag = max(m.lag-elapsed, 0)
	}
	w.findOverdue()
	w.advance()
}

// advance does all that the state now allows.
func (w *Window) advance() {
	w.handOutItems()
	w.growReady()
	if w.gathering {
		w.fetchResults()
	} else {
		w.handOutBatches()
	}
}

// Progress is what every member must hear.
func (w *Window) Progress() (position job.Position, committed, epoch int64) {
	return w.position, w.committed, w.epoch
}

func (w *Window) item(number int64) *item {
	if i := number - w.committed - 1; i >= 0 && i < int64(len(w.items)) {
		return w.items[i]
	}
	return nil
}

// backoff spaces out the repeats of one message.
type backoff struct {
	sent time.Duration
	wait time.Duration
}

func newBackoff(now time.Duration) backoff { return backoff{sent: now, wait: resendAfter} }

// due reports whether to send the message again now.
func (r *backoff) due(now time.Duration) bool {
	if now-r.sent < r.wait {
		return false
	}
	r.sent, r.wait = now, min(2*r.wait, maxResendAfter)
	return true
}
