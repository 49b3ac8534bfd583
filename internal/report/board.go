package report

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/secret"
)

const (
	sampleEvery = time.Second
	// keepAliveEvery is well under the minute after which proxies drop a silent reply.
	keepAliveEvery = 15 * time.Second
)

// Board is what a streamer is doing. Its maker must not change it afterwards.
type Board struct {
	Jobs  []job.Status
	Feeds []job.Feed
	// Service says that the streamer goes on after its jobs have ended.
	Service bool
	// Outage says why a service can start no job at all. It fails the health check.
	Outage string
	// Faults lists what else is wrong with a service, outside any run.
	Faults []string
}

//go:embed page
var page embed.FS

func pageHandler() http.Handler {
	files, _ := fs.Sub(page, "page") // fails only for a malformed name
	return http.FileServerFS(files)
}

// watcher samples the board. Pages and scrapes read the latest sample, so however many are open,
// the jobs are asked no more often.
type watcher struct {
	tracks map[string]*track // by run
	latest atomic.Pointer[view]
	ended  chan struct{} // closed after the last sample
}

// run samples until ctx ends, and then once more.
func (w *watcher) run(ctx context.Context, board func() Board) {
	defer close(w.ended)
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	for ended := false; !ended; {
		select {
		case <-ctx.Done():
			ended = true
		case <-ticker.C:
		}
		w.sample(board(), time.Now())
	}
}

func (w *watcher) sample(b Board, now time.Time) {
	v := &view{Now: now, Service: b.Service, Outage: secret.Mask(b.Outage), Faults: secret.MaskAll(b.Faults)}
	v.encoded = sync.OnceValues(func() ([]byte, error) { return json.Marshal(v) })
	tracks := make(map[string]*track, len(b.Jobs))
	for _, s := range secret.MaskAll(b.Jobs) {
		t := w.tracks[s.Run]
		if t == nil {
			t = newTrack()
		}
		tracks[s.Run] = t
		t.observe(s, now)
		v.Jobs = append(v.Jobs, newJobView(s, t))
	}
	for _, f := range b.Feeds {
		v.Feeds = append(v.Feeds, newFeedView(f))
	}
	w.tracks = tracks
	w.latest.Store(v)
}

// outage returns the latest sample's, if it has one.
func (w *watcher) outage() error {
	if v := w.latest.Load(); v != nil && v.Outage != "" {
		return errors.New(v.Outage)
	}
	return nil
}

func (w *watcher) serveLatest(reply http.ResponseWriter, _ *http.Request) {
	body, err := w.latest.Load().encoded()
	if err != nil {
		http.Error(reply, err.Error(), http.StatusInternalServerError)
		return
	}
	reply.Header().Set("Content-Type", "application/json")
	_, _ = reply.Write(body)
}

// serveLast answers with the last sample, when the program ends. A page asks ahead, since the program
// does not wait for its next poll, and a browser stops the timers of a tab in the background.
func (w *watcher) serveLast(reply http.ResponseWriter, r *http.Request) {
	reply.Header().Set("Content-Type", "application/json")
	control := http.NewResponseController(reply)
	if errors.Join(control.SetReadDeadline(time.Time{}), control.SetWriteDeadline(time.Time{})) != nil {
		return // the connection is gone
	}
	ticker := time.NewTicker(keepAliveEvery)
	defer ticker.Stop()
	for control.Flush() == nil {
		select {
		case <-w.ended:
			w.serveLatest(reply, r)
			return
		case <-r.Context().Done():
			return
		case <-ticker.C:
			_, _ = io.WriteString(reply, "\n") // JSON may start with blank lines
		}
	}
}
