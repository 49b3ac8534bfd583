package report

import (
	"maps"
	"slices"
	"time"

	"github.com/towline/towline/internal/job"
)

// view is a Board as the page and metrics see it. It never changes once made. The page lays it
// out, and leaves the wording and the judging to this package, so that it agrees with the terminal.
type view struct {
	Now     time.Time  `json:"now"`
	Service bool       `json:"service"`
	Outage  string     `json:"outage"`
	Faults  []string   `json:"faults"`
	Jobs    []jobView  `json:"jobs"`
	Feeds   []feedView `json:"feeds"`

	encoded func() ([]byte, error)
}

// tone says how much attention something needs. It is a class of the page's style sheet.
type tone string

const (
	good tone = "good"
	busy tone = "busy"
	warn tone = "warn"
	bad  tone = "bad"
)

// verdict is how a run stands, in a few words.
type verdict struct {
	Text string `json:"text"`
	Tone tone   `json:"tone"`
}

// verdictOf calls a run good only if it has left the table as its source is.
func verdictOf(state job.State, counts job.Counts, rejects int64) verdict {
	text := Outcome(state, counts)
	switch {
	case state == job.Running:
		return verdict{text, busy}
	case state == job.Failed:
		return verdict{text, bad}
	case state != job.Done || counts.SkippedDeletes > 0:
		return verdict{text, warn}
	case rejects > 0:
		return verdict{text + ", " + plural(rejects, "reject"), warn}
	}
	return verdict{text, good}
}

type jobView struct {
	job.Status
	Verdict verdict  `json:"verdict"`
	Figures figures  `json:"figures"`
	Steps   []step   `json:"steps"`
	Rejects []Reject `json:"rejects"` // in place of the Status's, whose text would be base64
	Limit   limit    `json:"limit"`
	Seconds float64  `json:"seconds"`
	Rate    float64  `json:"rate"`
	Left    float64  `json:"left"` // seconds; 0 if there is no telling
	History []point  `json:"history"`
	// Spent is the seconds that each bottleneck has held the run for.
	Spent map[job.Bottleneck]float64 `json:"spent"`
}

// Reject is a reject as JSON shows it to people, with its record as text.
type Reject struct {
	Source string `json:"source"`
	Line   int64  `json:"line"`
	Reason string `json:"reason"`
	Text   string `json:"text"`
}

// ShowReject returns a reject for JSON.
func ShowReject(r job.Reject) Reject { return Reject{r.Source, r.Line, r.Reason, string(r.Text)} }

func newJobView(s job.Status, t *track) jobView {
	j := jobView{
		Status: s, Verdict: verdictOf(s.State, s.Counts, s.StoredRejects),
		Figures: slices.Concat(recordFigures(s.Counts), changeFigures(s.Counts), callFigures(s.Calls, s.InFlight)),
		Seconds: t.seconds, History: slices.Clone(t.points), Spent: maps.Clone(t.spent),
	}
	for _, r := range s.Rejects {
		j.Rejects = append(j.Rejects, ShowReject(r))
	}
	if s.Receipt != nil {
		j.Seconds, j.Steps = s.Receipt.Seconds, nextSteps(*s.Receipt, s.Commands)
		if s.Receipt.TakenOver {
			j.Verdict = verdict{ending(*s.Receipt), warn}
		}
		if s.Receipt.DryRun {
			j.Verdict.Text = ending(*s.Receipt)
			j.Figures.foresee()
		}
		return j
	}
	j.Limit, j.Rate, j.Steps = limitOf(s), t.pace.rate(), runningSteps(s)
	switch {
	case isPaused(s):
		j.Verdict = verdict{j.Limit.Cause, warn}
	case j.Limit.Stall:
		j.Verdict = verdict{j.Limit.Cause, bad}
	default:
		j.Left = t.pace.left().Seconds()
		return j
	}
	// While the whole run stands still, every item is late and no worker is to blame.
	j.Workers = slices.Clone(s.Workers)
	for i := range j.Workers {
		j.Workers[i].Straggler = false
	}
	return j
}

type feedView struct {
	job.Feed
	History []runView `json:"history"` // in place of the Feed's
}

type runView struct {
	job.FeedRun
	Verdict verdict `json:"verdict"`
	Figures figures `json:"figures"`
}

func newFeedView(f job.Feed) feedView {
	v := feedView{Feed: f, History: make([]runView, len(f.History))}
	for i, r := range f.History {
		v.History[i] = runView{FeedRun: r, Verdict: verdictOf(r.State, r.Counts, r.Counts.Rejected)}
		v.History[i].Figures = slices.Concat(recordFigures(r.Counts), changeFigures(r.Counts))
	}
	return v
}
