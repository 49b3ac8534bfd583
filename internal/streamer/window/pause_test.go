package window

import (
	"fmt"
	"testing"
	"time"
)

func TestAPauseEndsEveryBatchAndLosesNothingInAnyWeather(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			config := small
			config.Pure = seed%2 == 0
			s := newSimulation(t, seed, config, weather{
				drop: float64(seed%3) / 12, double: 0.1, delay: time.Duration(seed%5) * 40 * time.Millisecond,
				die: float64(seed%4) / 2000,
			})
			s.records, s.cost = 8000, 2*time.Millisecond
			for i := range 4 {
				s.join(i%2 == 1, 2)
			}
			s.runUntil(2*time.Second + time.Duration(seed)*37*time.Millisecond)
			s.window.Pause(true)
			made := s.window.position.Batch + int64(len(s.window.batches))
			s.runUntil(3 * time.Minute)
			if s.window.Writing() || s.window.position.Batch != made || s.window.Drained() {
				t.Fatalf("%d batches were made before the pause; %d are committed, and %d under way",
					made, s.window.position.Batch, len(s.window.batches))
			}
			s.window.Pause(false)
			s.run()
			s.checkTable(s.records)
		})
	}
}

func TestAPausedWindowSavesUpNoResultsOfAPlan(t *testing.T) {
	w := New(small)
	w.Apply(100, false)
	if w.Pause(true); w.WantsResult() {
		t.Error("it takes results in a pause, which would land at once after it, whatever the rate")
	}
	if w.Pause(false); !w.WantsResult() {
		t.Error("it takes none after the pause")
	}
}
