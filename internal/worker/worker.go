// Package worker is the role that asks streamers for items, runs the function over their records
// and publishes the rows to writers. It never sees a database.
//
// It may import call, column, function, job, mapping, protocol, record, report, row, secret and transform,
// and never another role.
package worker

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/report"
)

// Pool is a process's workers. They serve every run that the process hears of.
type Pool struct {
	size  int
	codes []job.Code
	slots *slots

	runs, items, records atomic.Int64
}

// NewPool returns size workers, which may run the given code and no other.
func NewPool(size int, codes []job.Code) *Pool {
	return &Pool{size: size, codes: codes, slots: newSlots(size)}
}

// Refuse implements protocol.Role.
func (p *Pool) Refuse(beat protocol.Beat) string {
	_, refusal := p.code(beat.Run, beat.Code)
	return refusal
}

// code returns the pool's own copy of a run's code, or else why it refuses the run.
func (p *Pool) code(run string, spelled job.Code) (code job.Code, refusal string) {
	code, found := protocol.FindCode(run, spelled, p.codes)
	if !found && spelled.Kind == job.Go {
		refusal = fmt.Sprintf("the job runs the Go function %q, and the worker was not built with it", spelled.Text)
	} else if !found {
		refusal = fmt.Sprintf("the job runs %q, and the worker was not started with that %s",
			spelled.Text, spelled.Flag())
	}
	return code, refusal
}

// Serve implements protocol.Role.
func (p *Pool) Serve(ctx context.Context, link *protocol.Link) {
	p.runs.Add(1)
	newMember(p, link).serve(ctx)
}

// Counters reads the pool's counters.
func (p *Pool) Counters() report.WorkerCounters {
	return report.WorkerCounters{
		Runs: p.runs.Load(), Items: p.items.Load(), Records: p.records.Load(),
		Busy: p.slots.busy(), Slots: p.size,
	}
}
