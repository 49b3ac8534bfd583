package live

import (
	"fmt"
	"time"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/target"
)

const (
	// maxTables bounds the tables that are in use at once: years of days, but not one for each key.
	maxTables = 1000
	// forgetAfter is how long a table is idle before it no longer counts as in use.
	forgetAfter = 10 * time.Minute
)

// load is an amount of updates.
type load struct{ updates, bytes int64 }

var (
	// batchLimit is where one table's part of a transaction ends, and flushLimit where the
	// transaction does. Larger ones are no faster, and hold their locks for longer.
	batchLimit = load{updates: 5_000, bytes: 2 << 20}
	flushLimit = load{updates: 20_000, bytes: 8 << 20}
)

func (l load) plus(m load) load      { return load{l.updates + m.updates, l.bytes + m.bytes} }
func (l load) minus(m load) load     { return load{l.updates - m.updates, l.bytes - m.bytes} }
func (l load) fills(limit load) bool { return l.updates >= limit.updates || l.bytes >= limit.bytes }

func (c *chunk) load() load { return load{c.count, int64(len(c.lines))} }

// queue stands for one table's updates in the journal.
type queue struct {
	shard string // empty if the target has one table

	// Writer.mu guards these.
	waiting      load
	journalBytes int64   // its share of Writer.journalBytes
	waiters      []*part // whose callers wait for the commit, in order
	used         time.Time
	aside        bool   // it is flushed by itself, since it held up the others
	busy         bool   // that is under way
	lastError    string // why its last flush failed

	// These belong to whoever flushes it.
	definition     db.Definition // its table's, from before the loader was made; zero if unknown
	model          *schema       // what updates were checked against when the loader was made
	schema         *schema       // the part of that which its table has
	loader         *target.Loader
	inDoubtUpTo    int64        // updates up to this one may be committed already
	inDoubtRejects []job.Reject // the rejects among them, where known
	inDoubtStale   []int64      // and the stale ones
}

// reserve makes room for a part, or says why there is none. w.mu is held.
func (w *Writer) reserve(p *part) (refusal string) {
	q, size := w.queues[p.shard], p.load().bytes
	free := w.MaxJournal - w.journalBytes - size
	switch {
	case free < 0:
		return "the journal is full"
	case q == nil && len(w.queues) >= maxTables:
		return fmt.Sprintf("%d tables are in use already", maxTables)
	case q == nil:
		q = &queue{shard: p.shard}
		w.queues[p.shard] = q
	case w.Target.Sharded() && q.journalBytes > free: // a stuck table leaves as much to the others as it takes
		return "the journal is full for " + p.shard
	}
	p.queue, q.used = q, time.Now()
	q.journalBytes, w.journalBytes = q.journalBytes+size, w.journalBytes+size
	return ""
}

// release gives back a table's room. w.mu is held.
func (w *Writer) release(q *queue, bytes int64) {
	q.journalBytes, w.journalBytes = q.journalBytes-bytes, w.journalBytes-bytes
}

// enqueue notes parts that are in the journal, and calls for a flush at a size limit.
func (w *Writer) enqueue(parts []*part) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range parts {
		q := p.queue
		q.waiting, w.shared = q.waiting.plus(p.load()), w.shared.plus(p.load())
		w.counts.Accepted += p.count
		if !q.aside && (q.waiting.fills(batchLimit) || w.shared.fills(flushLimit)) {
			w.requestFlush()
		}
	}
}

// numbered notes which of the parts that have left the inbox have a caller that waits for their commit.
func (w *Writer) numbered(parts []*part) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range parts {
		p.lines = nil
		if p.request != nil && p.request.wait {
			p.queue.waiters = append(p.queue.waiters, p)
		}
	}
}

func (w *Writer) requestFlush() {
	select {
	case w.full <- struct{}{}:
	default:
	}
}
