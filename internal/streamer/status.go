package streamer

import (
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/plan"
)

// Status returns the job's run as it is now.
func (j *Job) Status() job.Status {
	c := j.coord.Load()
	if c == nil {
		return job.Status{
			Job: j.ID, Name: j.spec.Name, Source: j.Label, Path: j.path, Unit: j.unit(),
			State: job.Running, Started: time.Now(), Fraction: -1, Bottleneck: job.Starting,
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	status := c.meter.status
	status.Path = j.path
	if status.State == job.Running {
		status.Counts = status.Counts.Plus(c.beat.Position.Counts)
		status.StoredRejects += status.Counts.Rejected
		status.Bottleneck = commonest(c.meter.readings)
		status.Detail = c.meter.details[status.Bottleneck]
		if c.paused {
			status.Bottleneck, status.Detail = c.pauseState(j.inputs)
		}
		if c.beat.Position.Batch > 0 && c.window.Phase() != job.ReadPhase {
			status.Fraction = c.window.Fraction()
		}
	}
	status.Phase, status.RateLimit = c.phase(), c.window.Rate()
	calls := c.window.Calls()
	if status.Calls = calls.CallCounts; status.State == job.Running {
		status.InFlight = calls.InFlight
	}
	status.Workers, status.Writers = c.window.Members()
	status.Rejects = c.writers.latestRejects()
	return status
}

func (j *Job) unit() string {
	if j.allLines() {
		return "lines"
	}
	return "records"
}

func (c *coordinator) phase() job.Phase {
	phase := c.window.Phase()
	switch {
	case phase == "":
	case c.meter.phase == job.Comparing:
		return job.ComparePhase
	case c.meter.phase == job.Finishing:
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
	r.coord.update(func() { r.coord.meter.status.Plan = found })
}

// showEnd makes the status that of a run which has ended.
func (c *coordinator) showEnd(receipt job.Receipt) {
	c.update(func() {
		status := &c.meter.status
		status.State, status.Counts, status.StoredRejects = receipt.State, receipt.Counts, receipt.Rejects
		status.Receipt, status.Planned, status.Fraction = &receipt, 0, 1
		if receipt.State != job.Done {
			status.Fraction = c.window.Fraction()
		}
	})
}

// progress shows how far planning or comparing has come.
func (c *coordinator) progress(records int64, fraction float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.meter.status.Planned, c.meter.status.Fraction = records, fraction
}
