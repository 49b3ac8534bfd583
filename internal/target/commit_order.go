package target

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// maxLead is how far past the last commit a batch may load early. Each one holds locks.
	maxLead = 8
	// minHold is how long an early batch waits with its locks while no other commits. It may hold
	// a key that an earlier one needs, and the database cannot see that deadlock.
	minHold = 300 * time.Millisecond
	// maxUpdateHold is how long in all it waits with locks on stored rows, which others may want.
	maxUpdateHold = 500 * time.Millisecond
	// maxEarlyLoad is how long it may go on taking locks before its turn. An earlier batch in another
	// process has no other way to make it let go.
	maxEarlyLoad = 3 * time.Second
	// announceWait is how long a batch waits to hear of earlier ones, which may be written elsewhere.
	announceWait = 20 * time.Millisecond
	// After a conflict, this many batches go one at a time. The number grows while conflicts recur.
	minStretch = 2
	maxStretch = 256
)

// turns orders a run's batches within one process.
type turns struct {
	mu        sync.Mutex
	committed int64
	moved     chan struct{} // closed when committed changes, or a batch announces its keys
	yield     chan struct{} // closed when early batches must free their locks
	// updates holds the keys that each recent batch changed. One that was written elsewhere has none.
	updates  map[int64]map[uint64]struct{}
	keys     map[int64]hashSet // of the batches that are not committed
	serialTo int64             // no batch up to this one loads early
	stretch  int64
}

func newTurns() *turns {
	return &turns{
		moved: make(chan struct{}), yield: make(chan struct{}), stretch: minStretch,
		updates: map[int64]map[uint64]struct{}{}, keys: map[int64]hashSet{},
	}
}

// view is the turns at one moment.
type view struct {
	committed, serialTo int64
	moved, yield        <-chan struct{}
}

func (t *turns) view() view {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.now()
}

func (t *turns) now() view {
	return view{committed: t.committed, serialTo: t.serialTo, moved: t.moved, yield: t.yield}
}

// await returns once it is a batch's turn or past it, or, if early is set, once it may load early.
func (t *turns) await(ctx context.Context, number int64, early bool) (view, error) {
	for {
		v := t.view()
		if v.committed >= number-1 || early && v.committed >= v.serialTo && number-v.committed <= maxLead {
			return v, nil
		}
		select {
		case <-v.moved:
		case <-ctx.Done():
			return v, ctx.Err()
		}
	}
}

func (t *turns) announce(number int64, keys hashSet) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.keys[number] = keys
	close(t.moved)
	t.moved = make(chan struct{})
}

// earlier returns the keys of the uncommitted batches before number, as far as they are known.
func (t *turns) earlier(number int64) (v view, sets []hashSet) {
	for timeout := time.After(announceWait); ; {
		t.mu.Lock()
		v, sets = t.now(), sets[:0]
		for before := v.committed + 1; before < number; before++ {
			if keys := t.keys[before]; keys != nil {
				sets = append(sets, keys)
			}
		}
		t.mu.Unlock()
		if int64(len(sets)) >= number-1-v.committed {
			return v, sets
		}
		select {
		case <-v.moved:
		case <-timeout:
			return v, sets
		}
	}
}

// bound returns a context for loading a batch, which ends if that takes long and its turn has not come.
func (t *turns) bound(ctx context.Context, number int64) (loading context.Context, loaded func()) {
	loading, cancel := context.WithCancel(ctx)
	overrun := time.AfterFunc(maxEarlyLoad, func() {
		if t.view().committed < number-1 {
			cancel()
		}
	})
	return loading, func() {
		overrun.Stop()
		cancel()
	}
}

// hold is await for a batch that loaded early, in the given time. It reports false if the batch
// must free its locks instead.
func (t *turns) hold(ctx context.Context, number int64, began view, took time.Duration, updated bool) bool {
	var tooLong <-chan time.Time
	if updated {
		tooLong = time.After(maxUpdateHold)
	}
	for v := t.view(); v.committed < number-1; v = t.view() {
		select {
		case <-v.moved:
			continue
		case <-began.yield:
		case <-time.After(max(minHold, took)):
		case <-tooLong:
		case <-ctx.Done():
		}
		return false
	}
	return true
}

// makeWay asks early batches to free their locks.
func (t *turns) makeWay() {
	t.mu.Lock()
	defer t.mu.Unlock()
	close(t.yield)
	t.yield = make(chan struct{})
}

// loadedEarly notes whether loading a batch early paid.
func (t *turns) loadedEarly(number int64, paid bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if paid {
		t.stretch = max(t.stretch-t.stretch/4-1, minStretch)
	} else if number > t.serialTo {
		t.serialTo, t.stretch = number+t.stretch, min(4*t.stretch, maxStretch)
	}
}

// advance notes that every batch up to number is committed. Own is its footprint if this process
// wrote it.
func (t *turns) advance(number int64, own *footprint) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if number <= t.committed {
		return
	}
	if own != nil && own.untraced {
		own = nil
	}
	if own != nil {
		keys := make(map[uint64]struct{}, len(own.updated))
		for _, hash := range own.updated {
			keys[hash] = struct{}{}
		}
		t.updates[number] = keys
	}
	maps.DeleteFunc(t.updates, func(old int64, _ map[uint64]struct{}) bool { return old <= number-maxLead })
	maps.DeleteFunc(t.keys, func(old int64, _ hashSet) bool { return old <= number })
	t.committed = number
	close(t.moved)
	t.moved = make(chan struct{})
}

// undisturbed reports whether the batches between since and number left alone every stored row
// that a footprint relied on.
func (t *turns) undisturbed(since, number int64, f *footprint) bool {
	if len(f.relied) == 0 && !f.contested {
		return true
	}
	for between := since + 1; between < number; between++ {
		t.mu.Lock()
		keys, own := t.updates[between]
		t.mu.Unlock()
		changed := func(hash uint64) bool { _, ok := keys[hash]; return ok }
		if !own || len(keys) > 0 && (f.contested || slices.ContainsFunc(f.relied, changed)) {
			return false
		}
	}
	return true
}
