package report

import (
	"math"
	"time"

	"github.com/towline/towline/internal/job"
)

const (
	// smoothing is how long a change of speed takes to show by two thirds. It spans several
	// batches, which commit in steps.
	smoothing = 5 * time.Second
	// stallAfter is how long nothing may commit before the time left is no longer guessed.
	stallAfter = 3 * smoothing
	// farOff is the longest time left that is worth stating.
	farOff = 100 * 24 * time.Hour
)

// pace follows a run's speed. The zero pace is ready.
type pace struct {
	at, moved time.Time // of the latest look, and the latest that found progress
	records   int64
	resumed   int64
	fraction  float64
	// Sums over the looks so far, each fading with age.
	seconds, recordsGained, fractionGained float64
}

func (p *pace) observe(s job.Status, now time.Time) {
	records := s.Counts.Read - s.Counts.Resumed + s.Planned
	// Time spent starting or paused, and ground that earlier runs covered, say nothing about speed.
	idle := s.Bottleneck == job.Starting || s.Bottleneck == job.Surveying || isPaused(s)
	if p.at.IsZero() || idle || s.Counts.Resumed != p.resumed || records < p.records {
		*p = pace{at: now, moved: now, records: records, resumed: s.Counts.Resumed, fraction: s.Fraction}
		return
	}
	elapsed := now.Sub(p.at).Seconds()
	fade := math.Exp(-elapsed / smoothing.Seconds())
	p.seconds = p.seconds*fade + elapsed
	p.recordsGained = p.recordsGained*fade + float64(records-p.records)
	p.fractionGained *= fade
	// A resumed run's first commit may move the fraction past all that was resumed.
	if p.fraction >= 0 && s.Fraction > p.fraction && (p.records > 0 || p.resumed == 0) {
		p.fractionGained += s.Fraction - p.fraction
	}
	if records > p.records {
		p.moved = now
	}
	p.at, p.records, p.fraction = now, records, s.Fraction
}

func (p *pace) stalled() bool { return p.at.Sub(p.moved) >= stallAfter }

// rate returns records a second.
func (p *pace) rate() float64 {
	if p.seconds <= 0 || p.stalled() {
		return 0
	}
	return p.recordsGained / p.seconds
}

// left returns the time left, or 0 if there is no telling.
func (p *pace) left() time.Duration {
	if p.fraction < 0 || p.fraction >= 1 || p.fractionGained <= 0 || p.stalled() {
		return 0
	}
	seconds := (1 - p.fraction) * p.seconds / p.fractionGained
	if seconds > farOff.Seconds() {
		return 0
	}
	return max(time.Second, time.Duration(seconds*float64(time.Second)))
}
