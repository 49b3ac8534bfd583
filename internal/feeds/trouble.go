package feeds

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// pingWithin bounds the wait for a database that has gone silent, which gives no error of its own for long.
const pingWithin = 5 * time.Second

// trouble is what keeps an instance from running feeds, for its page and its health check.
type trouble struct {
	mu         sync.Mutex
	ping, look error
	entries    map[string]error // whose for_each gives no feeds, by name; and a refused reload
}

func (t *trouble) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
}

// noteFault keeps an entry's fault, or forgets it if that is nil. It reports whether one has just come or gone.
func (t *trouble) noteFault(entry string, fault error) (changed bool) {
	t.update(func() {
		changed = (fault == nil) != (t.entries[entry] == nil)
		t.entries[entry] = fault
		if fault == nil {
			delete(t.entries, entry)
		}
	})
	return changed
}

// Trouble says why the instance can run no feed at all, if so, and which entries of its file give none.
func (in *Instance) Trouble() (outage string, faults []string) {
	t := &in.trouble
	t.update(func() {
		if err := cmp.Or(t.ping, t.look); err != nil {
			outage = fmt.Sprintf("no feed can start, since %s cannot be written to: %v", in.DB.Label(), err)
			return // which makes every for_each fail too
		}
		for _, name := range slices.Sorted(maps.Keys(t.entries)) {
			faults = append(faults, name+": "+t.entries[name].Error())
		}
	})
	return outage, faults
}

// watchDatabase asks the database whether it takes writes, until ctx ends. Looking for due feeds may
// only read, or may hang.
func (in *Instance) watchDatabase(ctx context.Context) {
	ticker := time.NewTicker(in.tick)
	defer ticker.Stop()
	for {
		limited, cancel := context.WithTimeout(ctx, pingWithin)
		err := in.leases.CheckWritable(limited)
		if err != nil && limited.Err() != nil {
			err = fmt.Errorf("it gave no answer in %s", pingWithin)
		}
		cancel()
		if ctx.Err() != nil {
			return
		}
		in.trouble.update(func() { in.trouble.ping = err })
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}
