package streamer

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/plan"
	"github.com/towline/towline/internal/record"
)

const (
	// meterTicks is how many readings the bottleneck is the commonest of.
	meterTicks = 20
	// warnAfter is how long a run waits for members, or for NATS, before the log says so.
	warnAfter = 2 * time.Second
	// giveUpAfter is how long a run waits for a database that its writers cannot reach.
	giveUpAfter = 10 * time.Minute
	// maxNotes bounds what a source with endless new fields can make a run say.
	maxNotes = 40
)

// meter is what the status shows beside the window's own figures.
type meter struct {
	status  job.Status
	phase   job.Bottleneck // set while the run does something other than stream
	surveys int
	attach  string // the command that attaches a worker
	refusal string // why the last member refused the run

	readings []job.Bottleneck
	details  map[job.Bottleneck]string
	lasted   time.Duration // how long the latest reading has held
	stalled  time.Duration // how long the database has failed since the last commit
	batch    int64
}

// Status returns the job's run as it is now.
func (j *Job) Status() job.Status {
	h := j.hub.Load()
	if h == nil {
		return job.Status{
			Job: j.ID, Name: j.spec.Name, Source: j.Label, Unit: j.unit(),
			State: job.Running, Started: time.Now(), Fraction: -1, Bottleneck: job.Starting,
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	status := h.meter.status
	if status.State == job.Running {
		status.Counts = status.Counts.Plus(h.beat.Position.Counts)
		status.StoredRejects += status.Counts.Rejected
		status.Bottleneck = commonest(h.meter.readings)
		status.Detail = h.meter.details[status.Bottleneck]
		if h.paused {
			status.Bottleneck, status.Detail = h.pauseState(j.inputs)
		}
		if h.beat.Position.Batch > 0 && h.window.Phase() != job.ReadPhase {
			status.Fraction = h.window.Fraction()
		}
	}
	status.Phase, status.RateLimit = h.phase(), h.window.Rate()
	calls := h.window.Calls()
	if status.Calls = calls.CallCounts; status.State == job.Running {
		status.InFlight = calls.InFlight
	}
	status.Workers, status.Writers = h.window.Members()
	status.Rejects = h.writers.latestRejects()
	return status
}

func (j *Job) unit() string {
	if j.allLines() {
		return "lines"
	}
	return "records"
}

func (h *hub) phase() job.Phase {
	phase := h.window.Phase()
	switch {
	case phase == "":
	case h.meter.phase == job.Comparing:
		return job.ComparePhase
	case h.meter.phase == job.Finishing:
		return job.FinishPhase
	}
	return phase
}

// showPlan puts what a plan found into the status.
func (r *run) showPlan(p *plan.Plan) {
	c := p.Remaining()
	found := &job.PlanSummary{Unchanged: c.Unchanged, Rejected: c.Rejected}
	found.Write = c.Read - c.Filtered - c.Rejected - c.Unchanged - c.Unmatched
	if r.missing != nil {
		found.Missing = r.missing.Count
	}
	r.hub.update(func() { r.hub.meter.status.Plan = found })
}

// showEnd makes the status that of a run which has ended.
func (h *hub) showEnd(receipt job.Receipt) {
	h.update(func() {
		status := &h.meter.status
		status.State, status.Counts, status.StoredRejects = receipt.State, receipt.Counts, receipt.Rejects
		status.Receipt, status.Planned, status.Fraction = &receipt, 0, 1
		if receipt.State != job.Done {
			status.Fraction = h.window.Fraction()
		}
	})
}

func commonest(readings []job.Bottleneck) job.Bottleneck {
	counts := map[job.Bottleneck]int{}
	best := job.Starting
	for _, reading := range readings {
		if counts[reading]++; counts[reading] >= counts[best] {
			best = reading
		}
	}
	return best
}

func (h *hub) enter(phase job.Bottleneck) {
	h.update(func() {
		h.meter.phase, h.meter.readings = phase, nil
		h.meter.status.Planned, h.meter.status.Fraction = 0, -1
		h.measure(0) // with no reading, the status would say that it is starting
	})
}

// progress shows how far planning or comparing has come.
func (h *hub) progress(records int64, fraction float64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.meter.status.Planned, h.meter.status.Fraction = records, fraction
}

// surveying shows a survey in the status, until the function that it returns is called.
func (h *hub) surveying() (done func()) {
	h.update(func() { h.meter.surveys++ })
	return func() { h.update(func() { h.meter.surveys-- }) }
}

// bottleneck reads what limits the run at this moment.
func (h *hub) bottleneck() (cause job.Bottleneck, detail string) {
	if h.paused {
		return job.Paused, "" // so nothing counts as a stall
	}
	if !h.conn.Connected() {
		return job.OnNATS, ""
	}
	writers := h.writers.present()
	for _, r := range writers {
		if r.Stall == "" {
			continue
		}
		able := slices.ContainsFunc(writers, func(r heardWriter) bool { return r.Stall == "" })
		if !r.Away || !able {
			return r.Stall, r.Detail
		}
	}
	switch {
	case len(writers) == 0:
		cause = job.NoWriter
	case h.meter.surveys > 0:
		cause = job.Surveying
	case h.meter.phase != "":
		cause = h.meter.phase
	default:
		cause, detail = h.callsBottleneck(h.window.Bottleneck())
	}
	if cause == job.NoWorkers || cause == job.NoWriter {
		detail = h.meter.refusal
	}
	return cause, detail
}

// measure takes one reading, and speaks up about a stall that only the user can end.
func (h *hub) measure(elapsed time.Duration) {
	m := &h.meter
	cause, detail := h.bottleneck()
	m.lasted += elapsed
	if n := len(m.readings); n == 0 || m.readings[n-1] != cause {
		m.lasted = 0
	}
	m.readings = append(m.readings[max(len(m.readings)+1-meterTicks, 0):], cause)
	m.details[cause] = detail

	if m.batch != h.beat.Position.Batch {
		m.batch, m.stalled = h.beat.Position.Batch, 0
	}
	if cause == job.OnTarget && detail != "" {
		if m.stalled += elapsed; m.stalled > giveUpAfter {
			h.fail(fmt.Errorf("gave up on the database after %s: %s", giveUpAfter, detail))
		}
	}
	if m.lasted < warnAfter {
		return
	}
	switch {
	case cause == job.Outage && h.once(string(cause)):
		h.log.Warn().Str("detail", detail).Msg("waiting, since every call asks for a retry")
	case cause == job.NoWorkers && h.callers.broken != nil:
		h.fail(h.callers.broken)
	case cause == job.NoWorkers:
		h.warn("no workers serve this job yet; start some with: " + m.attach)
	case cause == job.NoWriter:
		h.warn("no writer serves this job yet; start one with: writer --db URL, and this job's --nats or --join")
	case cause == job.OnTarget && detail != "":
		h.warn("waiting for the database: " + detail)
	}
}

// once reports whether a text is yet to be said.
func (h *hub) once(text string) bool {
	said := h.said[text]
	h.said[text] = true
	return !said
}

func (h *hub) warn(text string) {
	if h.once(text) {
		h.log.Warn().Msg(text)
	}
}

// note keeps a text for the receipt.
func (h *hub) note(texts ...string) {
	h.update(func() {
		for _, text := range texts {
			h.keep(text, false)
		}
	})
}

// caution is a note that is also logged at once, since the user may want to stop the job for it.
func (h *hub) caution(text string) { h.update(func() { h.keep(text, true) }) }

func (h *hub) keep(note string, log bool) {
	if !h.once(note) {
		return
	}
	if log {
		h.log.Warn().Msg(note)
	}
	if h.notes = append(h.notes, note); len(h.notes) > maxNotes {
		h.dropped++
		h.notes = slices.Delete(h.notes, maxNotes/2, maxNotes/2+1) // the last ones tell how the run ended
	}
}

// allNotes returns the notes so far.
func (h *hub) allNotes() (notes []string) {
	h.update(func() {
		if notes = slices.Clone(h.notes); h.dropped > 0 {
			notes = slices.Insert(notes, maxNotes/2, fmt.Sprintf("(%d more notes are left out)", h.dropped))
		}
	})
	return notes
}

// nameUnused names each field with no column once, unless an expression uses it.
func (h *hub) nameUnused(fields []string) {
	var names []string
	for _, field := range fields {
		if name := strconv.Quote(field); !h.read[record.Fold(field)] && h.once(name) {
			names = append(names, name)
		}
	}
	if len(names) > 0 {
		h.keep(fmt.Sprintf("%s has no column for %s; left out (--map COLUMN=FIELD keeps one)",
			cmp.Or(h.meter.status.Target, "the table"), strings.Join(names, ", ")), true)
	}
}
