package cli

import (
	"context"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/engine"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/options"
	"github.com/towline/towline/internal/secret"
)

// endedShown is how many ended runs stay on the page. The feeds' history has the rest.
const endedShown = 5

// feedRunner runs feeds as streamer run would, on one connection.
type feedRunner struct {
	options options.Serve
	network *engine.Network
	log     zerolog.Logger
	preview func(job.Preview)

	mu      sync.Mutex
	running []*func() job.Status
	ended   []job.Status // the latest first
}

// withDatabase gives a feed that names no database that of the instance.
func (r *feedRunner) withDatabase(o options.Job) options.Job {
	if o.DB == "" {
		o.DB, o.DBPasswordFile = r.options.DB, r.options.DBPasswordFile
	}
	return o
}

// Check implements feeds.Runner.
func (r *feedRunner) Check(o options.Job) error { return engine.Check(r.withDatabase(o)) }

// Run implements feeds.Runner.
func (r *feedRunner) Run(ctx context.Context, o options.Job) (job.Receipt, error) {
	log := r.log.With().Str("feed", o.Name).Logger()
	return engine.Engine{Log: log, Network: r.network, Watch: r.show, Show: r.preview}.Run(ctx, r.withDatabase(o))
}

// show puts a job on the page, and returns what to call when it has ended.
func (r *feedRunner) show(status func() job.Status) (ended func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running = append(r.running, &status)
	return func() {
		last := secret.MaskAll(status()) // while the feed's secrets are held
		r.mu.Lock()
		defer r.mu.Unlock()
		r.running = slices.DeleteFunc(r.running, func(other *func() job.Status) bool { return other == &status })
		r.ended = append([]job.Status{last}, r.ended[:min(len(r.ended), endedShown-1)]...)
	}
}

func (r *feedRunner) statuses() (statuses []job.Status) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, status := range r.running {
		statuses = append(statuses, secret.MaskAll((*status)())) // the feed may end before the page is made
	}
	return append(statuses, r.ended...)
}
