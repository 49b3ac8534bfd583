package program

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

// The program here flushes each answer but cannot be watched, and its records take any time.
func TestSlowProgramIsRestartedRarely(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		slowest := rapid.Int64Range(1, 600).Draw(t, "slowest seconds")
		times := rapid.SliceOfN(rapid.Int64Range(1, slowest*1000), 300, 300).Draw(t, "milliseconds")
		h, now, restarts := habits{patience: firstPatience}, time.Unix(0, 0), 0
		for _, milliseconds := range times {
			took := time.Duration(milliseconds) * time.Millisecond
			manner := h.next(now)
			now = now.Add(took)
			switch {
			case manner == byClosing:
			case took > h.patience:
				restarts++
				h.nudged(now, false, h.patience, took-h.patience)
			default:
				h.streamed()
			}
		}
		if restarts > 12 || h.proven && h.manner == byClosing {
			t.Fatalf("%d restarts, ending with %+v", restarts, h)
		}
	})
}

func TestGuessThatAProgramReadsAllIsTriedAgain(t *testing.T) {
	for _, starved := range []bool{false, true} {
		h, now := habits{patience: firstPatience}, time.Unix(0, 0)
		for _, want := range []manner{overTerminal, byClosing} {
			if h.nudged(now, starved, h.patience, time.Millisecond); h.next(now) != want {
				t.Fatalf("manner %d, want %d", h.manner, want)
			}
		}
		if again := h.next(now.Add(time.Hour)) != byClosing; again == starved {
			t.Errorf("seen starving: %t, tried again: %t", starved, again)
		}
	}
}
