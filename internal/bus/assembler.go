package bus

import (
	"slices"
	"sync"
	"time"
)

const (
	// assemblyBytes bounds a connection's unfinished messages. The largest message fits beside
	// an abandoned copy of itself.
	assemblyBytes int64 = 2 * maxMessage
	// maxAssemblies bounds their number, well above the workers that can send to one writer.
	maxAssemblies = 4096
	// partExpiry is how long an unfinished message is kept after its latest part. Its sender has
	// given up by then.
	partExpiry = 3 * ackWait
	// finishedKept is how many finished messages are remembered, so that a late copy of a part
	// does not start one again.
	finishedKept = 256
)

// assembler joins parts into messages, in whatever order and however often they come. It does
// no I/O. The zero assembler is ready, and safe for concurrent use.
type assembler struct {
	mu       sync.Mutex
	open     map[assemblyKey]*assembly
	bytes    int64
	finished [finishedKept]assemblyKey
	oldest   int // in finished
}

// assemblyKey has the message's shape in it, so parts that disagree about that never meet.
type assemblyKey struct {
	subscriber, message uint64
	total, size         uint32
}

type assembly struct {
	data    []byte
	have    []bool
	missing uint32
	latest  time.Time
}

// add takes a decoded part, and returns the message if that completes it. When there is no room
// it refuses new messages rather than drop begun ones, so that some always finish.
func (a *assembler) add(subscriber uint64, p part, data []byte, now time.Time) (whole []byte, taken bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	key := assemblyKey{subscriber, p.Message, p.Total, p.Size}
	m := a.open[key]
	if m == nil {
		full := len(a.open) >= maxAssemblies || a.bytes+int64(p.Total) > assemblyBytes
		if full || slices.Contains(a.finished[:], key) {
			return nil, false
		}
		if a.open == nil {
			a.open = map[assemblyKey]*assembly{}
		}
		m = &assembly{data: make([]byte, p.Total), have: make([]bool, p.count()), missing: p.count()}
		a.open[key] = m
		a.bytes += int64(p.Total)
	}
	m.latest = now
	if !m.have[p.Index] {
		m.have[p.Index] = true
		m.missing--
		copy(m.data[p.offset():], data)
	}
	if m.missing > 0 {
		return nil, true
	}
	a.drop(key)
	a.finished[a.oldest] = key
	a.oldest = (a.oldest + 1) % finishedKept
	return m.data, true
}

func (a *assembler) expire(now time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for key, m := range a.open {
		if now.Sub(m.latest) >= partExpiry {
			a.drop(key)
		}
	}
}

func (a *assembler) drop(key assemblyKey) {
	delete(a.open, key)
	a.bytes -= int64(key.total)
}
