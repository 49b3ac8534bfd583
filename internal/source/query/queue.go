package query

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"

	"github.com/towline/towline/internal/spool"
)

const (
	// chunkBytes is how much moves from a fetcher to the reader, or to disk, at a time.
	chunkBytes = 64 << 10
	// aheadBytes is how much may be unread before only the part being read is fetched.
	aheadBytes = 8 << 20
	// memoryBytes is how much of what is unread stays in memory. A running statement is never
	// made to wait, since the server would cut it off, so the rest goes to disk.
	memoryBytes = 12 << 20
	// aheadParts bounds the groups that are fetched and unread, however small they are.
	aheadParts = 1024
)

var errFull = fmt.Errorf("the rows that wait for workers need more than %d GiB of temporary disk; "+
	"to read them in pages, name a unique key with --by, "+
	"and write to a table that the query does not read", spool.Max>>30)

// queue holds the rows between fetchers and the reader, part by part.
type queue struct {
	mu       sync.Mutex
	changed  chan struct{} // closed at the next change; nil while nobody waits
	parts    []*part       // the first is being read
	complete bool          // no more parts will come
	closed   bool
	unread   int // bytes in chunks
	inMemory int // of those
}

// part is the rows of one group, or of a query without groups.
type part struct {
	group []byte // its row in the list
	args  []driver.Value
	from  partProgress
	late  []key // if set, it is only the rows with these keys, which lie behind the watermark

	// The queue's lock guards the rest.
	chunks []chunk
	tail   []byte // rows that do not yet fill a chunk
	unread int
	disk   *spool.Spool
	paged  bool // its rows may not be read until they are released
	ready  int  // the chunks that are
	until  key
	whole  uint64
	ended  bool
	err    error
}

// chunk is whole rows: in data or, if that is nil, in the part's spool.
type chunk struct {
	data   []byte
	offset int64
	size   int
}

// piece is some rows of a part.
type piece struct {
	data  []byte
	group []byte
	until key
	whole uint64
	last  bool // the part ends with them
	late  bool
}

// update changes the queue and wakes those who wait.
func (q *queue) update(f func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	f()
	q.wake()
}

func (q *queue) wake() {
	if q.changed != nil {
		close(q.changed)
		q.changed = nil
	}
}

// watch returns a channel that is closed at the next change. The caller holds the lock.
func (q *queue) watch() <-chan struct{} {
	if q.changed == nil {
		q.changed = make(chan struct{})
	}
	return q.changed
}

// await returns once ready, which runs under the lock, is true.
func (q *queue) await(ctx context.Context, ready func() bool) error {
	for ctx.Err() == nil {
		q.mu.Lock()
		if ready() {
			q.mu.Unlock()
			return nil
		}
		changed := q.watch()
		q.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// admit adds a part once there is room for it.
func (q *queue) admit(ctx context.Context, p *part) error {
	return q.await(ctx, func() bool {
		room := q.unread < aheadBytes && len(q.parts) < aheadParts
		if room {
			q.parts = append(q.parts, p)
		}
		return room
	})
}

// awaitDemand returns once a part's next page is wanted.
func (q *queue) awaitDemand(ctx context.Context, p *part) error {
	return q.await(ctx, func() bool {
		return q.closed || p.unread < pageBytes && (q.unread < aheadBytes || q.parts[0] == p)
	})
}

// add appends a row to a part. It never waits for the reader.
func (q *queue) add(p *part, row []byte) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return context.Canceled
	}
	if len(p.tail) > 0 && len(p.tail)+len(row) > chunkBytes {
		if err := q.seal(p); err != nil {
			return err
		}
		p.tail = make([]byte, 0, max(chunkBytes, len(row)))
		q.wake()
	}
	p.tail = append(p.tail, row...)
	return nil
}

// seal makes a chunk of a part's tail.
func (q *queue) seal(p *part) error {
	c := chunk{data: p.tail, size: len(p.tail)}
	if q.inMemory < memoryBytes {
		q.inMemory += c.size
	} else {
		if p.disk == nil {
			p.disk = new(spool.Spool)
		}
		c.data, c.offset = nil, p.disk.Size()
		if _, err := p.disk.Write(p.tail); errors.Is(err, spool.ErrFull) || int64(q.unread) > spool.Max {
			return errFull
		} else if err != nil {
			return err
		}
	}
	p.chunks, p.tail = append(p.chunks, c), nil
	p.unread += c.size
	q.unread += c.size
	return nil
}

// release lets a page be read. Until the server has ended it with no warning, a row may be cut
// short, and a job that had committed it would resume past it.
func (q *queue) release(p *part, until key, whole uint64) (err error) {
	q.update(func() {
		if len(p.tail) > 0 && !q.closed {
			err = q.seal(p)
		}
		p.ready, p.until, p.whole = len(p.chunks), until, whole
	})
	return err
}

// dropUnreleased drops the rows that are not released.
func (q *queue) dropUnreleased(p *part) {
	q.update(func() {
		for _, c := range p.chunks[p.ready:] {
			p.unread, q.unread, q.inMemory = p.unread-c.size, q.unread-c.size, q.inMemory-len(c.data)
		}
		p.chunks, p.tail = p.chunks[:p.ready], nil
	})
}

// end marks a part as fetched, or as failed after the rows that it has.
func (q *queue) end(p *part, err error) {
	q.update(func() {
		if err == nil && len(p.tail) > 0 && !q.closed {
			err = q.seal(p)
		}
		p.ended, p.err = true, err
	})
}

// take returns the next piece or, if there is none, a channel that tells when to ask again. That
// is nil at the end. Rows that fill no chunk wake nobody, and are taken only if partial is set.
func (q *queue) take(partial bool) (next *piece, changed <-chan struct{}, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.parts) == 0 {
		if q.complete {
			return nil, nil, nil
		}
		return nil, q.watch(), nil
	}
	p := q.parts[0]
	next = &piece{group: p.group, until: p.until, whole: p.whole, late: p.late != nil}
	switch {
	case p.ready > 0, !p.paged && len(p.chunks) > 0:
		p.ready = max(p.ready-1, 0)
		if next.data, err = q.shift(p); err != nil {
			return nil, nil, err
		}
	case !p.paged && len(p.tail) > 0 && (partial || p.ended):
		next.data, p.tail = p.tail, nil
	case p.err != nil:
		return nil, nil, p.err
	case !p.ended:
		return nil, q.watch(), nil
	}
	if next.last = p.ended && p.err == nil && len(p.chunks) == 0; next.last {
		q.parts[0], q.parts, err = nil, q.parts[1:], p.freeDisk()
	}
	q.wake()
	return next, nil, err
}

// shift removes a part's first chunk.
func (q *queue) shift(p *part) ([]byte, error) {
	c := p.chunks[0]
	if c.data == nil {
		c.data = make([]byte, c.size)
		if _, err := p.disk.ReadAt(c.data, c.offset); err != nil {
			return nil, err
		}
		if c.offset+int64(c.size) == p.disk.Size() {
			if err := p.freeDisk(); err != nil {
				return nil, err
			}
		}
	} else {
		q.inMemory -= c.size
	}
	p.chunks[0], p.chunks = chunk{}, p.chunks[1:]
	p.unread -= c.size
	q.unread -= c.size
	return c.data, nil
}

func (p *part) freeDisk() error {
	disk := p.disk
	if p.disk = nil; disk == nil {
		return nil
	}
	return disk.Close()
}

func (q *queue) close() (err error) {
	q.update(func() {
		for _, p := range q.parts {
			err = errors.Join(err, p.freeDisk())
		}
		q.parts, q.closed = nil, true
	})
	return err
}

// reading returns the group of the part that is being read.
func (q *queue) reading() []byte {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.parts[0].group
}
