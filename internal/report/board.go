package report

import (
	"context"
	"embed"
	"encoding/json"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/secret"
)

const sampleEvery = time.Second

// Board is what a streamer is doing. Its maker must not change it afterwards.
type Board struct {
	Jobs  []job.Status
	Feeds []job.Feed
}

//go:embed page
var page embed.FS

func pageHandler() http.Handler {
	files, _ := fs.Sub(page, "page") // fails only for a malformed name
	return http.FileServerFS(files)
}

// view is a Board as the page and metrics see it. It never changes once made.
type view struct {
	Now   time.Time  `json:"now"`
	Jobs  []jobView  `json:"jobs"`
	Feeds []job.Feed `json:"feeds"`

	encoded func() ([]byte, error)
}

type jobView struct {
	job.Status
	Rejects []rejectView `json:"rejects"` // in place of the Status's, whose text would be base64
	Limit   limit        `json:"limit"`
	Seconds float64      `json:"seconds"`
	Rate    float64      `json:"rate"`
	Left    float64      `json:"left"` // seconds; 0 if there is no telling
	History []point      `json:"history"`
	// Spent is the seconds that each bottleneck has held the run for.
	Spent map[job.Bottleneck]float64 `json:"spent"`
}

type rejectView struct {
	Source string `json:"source"`
	Line   int64  `json:"line"`
	Reason string `json:"reason"`
	Text   string `json:"text"`
}

// watcher samples the board. Pages and scrapes read the latest sample, so however many are open,
// the jobs are asked no more often.
type watcher struct {
	tracks map[string]*track // by run
	latest atomic.Pointer[view]
}

func (w *watcher) run(ctx context.Context, board func() Board) {
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	for {
		w.sample(board(), time.Now())
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (w *watcher) sample(b Board, now time.Time) {
	v := &view{Now: now, Feeds: b.Feeds}
	v.encoded = sync.OnceValues(func() ([]byte, error) { return json.Marshal(v) })
	tracks := make(map[string]*track, len(b.Jobs))
	for _, s := range secret.MaskAll(b.Jobs) {
		t := w.tracks[s.Run]
		if t == nil {
			t = newTrack()
		}
		tracks[s.Run] = t
		t.observe(s, now)
		j := jobView{Status: s, Seconds: t.seconds, History: slices.Clone(t.points), Spent: maps.Clone(t.spent)}
		if s.State == job.Running {
			j.Limit, j.Rate = limits[s.Bottleneck], t.pace.rate()
			if !j.Limit.Stall {
				j.Left = t.pace.left().Seconds()
			}
		}
		for _, r := range s.Rejects {
			j.Rejects = append(j.Rejects, rejectView{Source: r.Source, Line: r.Line, Reason: r.Reason, Text: string(r.Text)})
		}
		v.Jobs = append(v.Jobs, j)
	}
	w.tracks = tracks
	w.latest.Store(v)
}

func (w *watcher) ServeHTTP(reply http.ResponseWriter, _ *http.Request) {
	v := w.latest.Load()
	if v == nil {
		http.Error(reply, "starting", http.StatusServiceUnavailable)
		return
	}
	body, err := v.encoded()
	if err != nil {
		http.Error(reply, err.Error(), http.StatusInternalServerError)
		return
	}
	reply.Header().Set("Content-Type", "application/json")
	_, _ = reply.Write(body)
}
