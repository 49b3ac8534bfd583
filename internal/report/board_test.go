package report

import (
	"math"
	"testing"
	"time"
)

func TestHistoryCoversAWholeRunInBoundedMemory(t *testing.T) {
	t.Parallel()
	var w watcher
	began := time.Now()
	const length = 3 * time.Hour
	for age := time.Duration(0); age <= length; age += sampleEvery {
		b := Board{}
		b.Jobs = append(b.Jobs, steady(age))
		w.sample(b, began.Add(age))
	}
	points := w.latest.Load().Jobs[0].History
	first, last := points[0], points[len(points)-1]
	if len(points) > maxPoints || len(points) < maxPoints/2 || float64(last.At-first.At) < 0.98*length.Seconds() ||
		math.Abs(float64(last.Rate)-320e3) > 1 {
		t.Errorf("%d points, from %+v to %+v", len(points), first, last)
	}
	if w.sample(Board{}, began.Add(length)); len(w.tracks) != 0 {
		t.Error("a run that left the board is still tracked")
	}
}

// BenchmarkSample is what a second costs a streamer whose page is open.
func BenchmarkSample(b *testing.B) {
	var w watcher
	board, now := exampleBoard(), time.Now()
	for b.Loop() {
		now = now.Add(sampleEvery)
		w.sample(board, now)
		if _, err := w.latest.Load().encoded(); err != nil {
			b.Fatal(err)
		}
	}
}
