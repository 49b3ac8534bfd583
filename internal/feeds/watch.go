package feeds

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/towline/towline/internal/job"
)

// pingWithin bounds the wait for a database that has gone silent, which gives no error of its own for long.
const pingWithin = 5 * time.Second

// watch is what an instance shows on its page and in its health check.
type watch struct {
	mu      sync.Mutex
	listing []job.Feed
	// ping and look say why the database last took no write, and why due feeds could not be looked for.
	ping, look error
	faults     map[string]error // of the entries whose for_each gives no feeds, by name; and a refused reload
}

func (w *watch) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

// noteFault keeps an entry's fault, which may be nil. It reports whether one has just come or gone.
func (w *watch) noteFault(entry string, fault error) (changed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	changed = (fault == nil) != (w.faults[entry] == nil)
	w.faults[entry] = fault
	return changed
}

// Status returns the feeds as a Watched instance last saw them. It also says why the instance can run none at all,
// if so, and which entries of its file give none. It does not wait for the database.
func (in *Instance) Status() (feeds []job.Feed, outage string, faults []string) {
	w := &in.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := cmp.Or(w.ping, w.look); err != nil { // which makes every for_each fail too
		return w.listing, fmt.Sprintf("no feed can start, since %s cannot be written to: %v", in.DB.Label(), err), nil
	}
	for _, name := range slices.Sorted(maps.Keys(w.faults)) {
		if fault := w.faults[name]; fault != nil {
			faults = append(faults, name+": "+fault.Error())
		}
	}
	return w.listing, "", faults
}

// list reads the file's feeds with their history, if anyone can see them.
func (in *Instance) list(ctx context.Context) error {
	if !in.Watched {
		return nil
	}
	listing, err := in.leases.Feeds(ctx)
	if err == nil {
		listing = slices.DeleteFunc(listing, func(f job.Feed) bool { return in.byName[f.Name] == nil })
		in.watch.update(func() { in.watch.listing = listing })
	}
	return err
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
		in.watch.update(func() { in.watch.ping = err })
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}
