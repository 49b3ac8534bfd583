//go:build unix

package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

const tableHead = "| Row | Towline | Against | Runs | Result | Target | Verdict |\n|---|---|---|---|---|---|---|"

// A row of the table is one figure worked out from its sides.
type row struct {
	name   string
	sides  []*side // Towline's first
	value  func() float64
	format string // of the value, with its unit
	target target
}

// A target bounds a row's value. The zero value leaves it free.
type target struct{ least, most float64 }

func atMost(limit float64) target  { return target{most: limit} }
func atLeast(limit float64) target { return target{least: limit} }

// peerGoal is how much faster than a peer Towline aims to be.
var peerGoal = atLeast(2)

// ratio is a row for one of ours' figures as a multiple of other's.
func ratio(name string, ours, other *side, f figure, format string, goal target) row {
	return row{name, []*side{ours, other}, func() float64 { return ours.median(f) / other.median(f) }, format, goal}
}

// timeRatio is a row for ours' time as a multiple of other's.
func timeRatio(name string, ours, other *side, goal target) row {
	return ratio(name, ours, other, seconds, "%.2f× the time", goal)
}

// speedRatio is a row for ours' speed as a multiple of other's.
func speedRatio(name string, ours, other *side, goal target) row {
	return row{name, []*side{ours, other},
		func() float64 { return other.median(seconds) / ours.median(seconds) }, "%.2f× as fast", goal}
}

// memoryRatio is a row for the memory of a job that is ten times as large as another.
func memoryRatio(name string, tenfold, other *side) row {
	return ratio(name, tenfold, other, megabytes, "%.2f× the memory", atMost(1.2))
}

// absolute is a row for one of ours' figures.
func absolute(name string, ours *side, f figure, format string, goal target) row {
	return row{name, []*side{ours}, func() float64 { return ours.median(f) }, format, goal}
}

func (r row) long() bool {
	return slices.ContainsFunc(r.sides, func(s *side) bool { return s.long })
}

func (r row) failed() bool {
	return slices.ContainsFunc(r.sides, func(s *side) bool { return s.err != nil })
}

func (r row) missing() string {
	for _, s := range r.sides {
		if need := s.missing(); need != "" {
			return filepath.Base(need)
		}
	}
	return ""
}

// listing is the row's line in --list.
func (r row) listing() string {
	length := ""
	if r.long() {
		length = "long"
	}
	var names []string
	for _, s := range r.sides {
		names = append(names, s.name)
	}
	return fmt.Sprintf("%-26s %-4s  %s", r.name, length, strings.Join(names, " | "))
}

// line is the row's line in the table. judge says whether targets apply.
func (r row) line(judge bool) string {
	var others []string
	runs := len(r.sides[0].samples)
	for _, s := range r.sides[1:] {
		others = append(others, s.summary())
		runs = min(runs, len(s.samples))
	}
	var goal, result, verdict string
	switch {
	case r.target.most > 0:
		goal = fmt.Sprintf("at most %g", r.target.most)
	case r.target.least > 0:
		goal = fmt.Sprintf("at least %g", r.target.least)
	}
	switch {
	case r.missing() != "":
		verdict = "not run: no " + r.missing()
	case r.failed():
		verdict = "**failed**"
	default:
		value := r.value()
		result = fmt.Sprintf(r.format, value)
		if judge && goal != "" {
			verdict = r.target.verdict(value)
		}
	}
	cells := []string{r.name, r.sides[0].summary(), strings.Join(others, "; "), fmt.Sprint(runs), result, goal, verdict}
	return "| " + strings.Join(cells, " | ") + " |"
}

func (t target) verdict(value float64) string {
	if value >= t.least && (t.most == 0 || value <= t.most) {
		return "met"
	}
	return "**missed**"
}

func (s *side) summary() string {
	if len(s.samples) == 0 {
		return s.name
	}
	text := fmt.Sprintf("%s: %.2f s", s.name, s.median(seconds))
	if peak := s.median(megabytes); peak > 0 {
		text += fmt.Sprintf(", %.0f MB", peak)
	}
	return text
}
