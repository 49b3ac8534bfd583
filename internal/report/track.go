package report

import (
	"time"

	"github.com/towline/towline/internal/job"
)

// maxPoints bounds a run's history, at about what a chart can show. It is even, so that pairs merge.
const maxPoints = 240

// point is a Unix time, and the records a second in the stretch that ended then.
type point struct {
	At   int64   `json:"at"`
	Rate float32 `json:"rate"`
}

// track is a run's history from its start. Whenever it fills, it halves its resolution.
type track struct {
	pace    pace
	seconds float64 // that the run has taken
	spent   map[job.Bottleneck]float64

	planned bool // the points begin where its plan was made
	points  []point
	stride  int     // samples to a point
	taken   int     // samples toward the next point
	sum     float64 // of their rates
}

func newTrack() *track { return &track{stride: 1, spent: map[job.Bottleneck]float64{}} }

func (t *track) observe(s job.Status, now time.Time) {
	if s.State != job.Running {
		return
	}
	if s.Plan != nil && !t.planned {
		// Reading and comparing are so much faster that they would flatten the chart of writing.
		t.planned, t.points, t.stride, t.taken, t.sum = true, nil, 1, 0, 0
	}
	if !t.pace.at.IsZero() {
		t.spent[s.Bottleneck] += now.Sub(t.pace.at).Seconds()
	}
	if !s.Started.IsZero() {
		t.seconds = now.Sub(s.Started).Seconds()
	}
	t.pace.observe(s, now)
	t.sum += t.pace.rate()
	if t.taken++; t.taken < t.stride {
		return
	}
	t.points = append(t.points, point{At: now.Unix(), Rate: float32(t.sum / float64(t.taken))})
	t.sum, t.taken = 0, 0
	if len(t.points) == maxPoints {
		for i := range maxPoints / 2 {
			first, second := t.points[2*i], t.points[2*i+1]
			t.points[i] = point{At: second.At, Rate: (first.Rate + second.Rate) / 2}
		}
		t.points, t.stride = t.points[:maxPoints/2], 2*t.stride
	}
}
