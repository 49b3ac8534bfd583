package streamer

import (
	"fmt"
	"slices"
	"time"

	"github.com/towline/towline/internal/job"
)

const (
	// meterTicks is how many readings the bottleneck is the commonest of.
	meterTicks = 20
	// warnAfter is how long a run waits for members, or for NATS, before the log says so.
	warnAfter = 2 * time.Second
	// giveUpAfter is how long a run waits for a database that its writers cannot reach.
	giveUpAfter = 10 * time.Minute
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

func (c *coordinator) enter(phase job.Bottleneck) {
	c.update(func() {
		c.meter.phase, c.meter.readings = phase, nil
		c.meter.status.Planned, c.meter.status.Fraction = 0, -1
		c.measure(0) // with no reading, the status would say that it is starting
	})
}

// surveying shows a survey in the status, until the function that it returns is called.
func (c *coordinator) surveying() (done func()) {
	c.update(func() { c.meter.surveys++ })
	return func() { c.update(func() { c.meter.surveys-- }) }
}

// bottleneck reads what limits the run at this moment.
func (c *coordinator) bottleneck() (cause job.Bottleneck, detail string) {
	if c.paused {
		return job.Paused, "" // so nothing counts as a stall
	}
	if !c.conn.Connected() {
		return job.OnNATS, ""
	}
	writers := c.writers.present()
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
	case c.meter.surveys > 0:
		cause = job.Surveying
	case c.meter.phase != "":
		cause = c.meter.phase
	default:
		cause, detail = c.callsBottleneck(c.window.Bottleneck())
	}
	if cause == job.NoWorkers || cause == job.NoWriter {
		detail = c.meter.refusal
	}
	return cause, detail
}

// measure takes one reading, and speaks up about a stall that only the user can end.
func (c *coordinator) measure(elapsed time.Duration) {
	m := &c.meter
	cause, detail := c.bottleneck()
	m.lasted += elapsed
	if n := len(m.readings); n == 0 || m.readings[n-1] != cause {
		m.lasted = 0
	}
	m.readings = append(m.readings[max(len(m.readings)+1-meterTicks, 0):], cause)
	m.details[cause] = detail

	if m.batch != c.beat.Position.Batch {
		m.batch, m.stalled = c.beat.Position.Batch, 0
	}
	if cause == job.OnTarget && detail != "" {
		if m.stalled += elapsed; m.stalled > giveUpAfter {
			c.fail(fmt.Errorf("gave up on the database after %s: %s", giveUpAfter, detail))
		}
	}
	if m.lasted < warnAfter {
		return
	}
	switch {
	case cause == job.Outage && c.notes.once(string(cause)):
		c.notes.log.Warn().Str("detail", detail).Msg("waiting, since every call asks for a retry")
	case cause == job.NoWorkers && c.callers.broken != nil:
		c.fail(c.callers.broken)
	case cause == job.NoWorkers:
		c.notes.warn("no workers serve this job yet; start some with: " + m.attach)
	case cause == job.NoWriter:
		c.notes.warn("no writer serves this job yet; start one with: writer --db URL, and this job's --nats or --join")
	case cause == job.OnTarget && detail != "":
		c.notes.warn("waiting for the database: " + detail)
	}
}

// callsBottleneck tells what the function's calls add to the window's reading.
func (c *coordinator) callsBottleneck(cause job.Bottleneck, detail string) (job.Bottleneck, string) {
	switch calls := c.window.Calls(); {
	case calls.Outage:
		return job.Outage, calls.Retry
	case calls.Retry != "":
		return job.OnRetries, calls.Retry
	case cause == job.OnWorkers:
		return cause, calls.Advice
	}
	return cause, detail
}
