// Package worker is the role that asks streamers for items, runs the function over their records
// and publishes the rows to writers. It never sees a database.
//
// It may import column, function, job, mapping, protocol, record, report, row, secret, source and formats,
// and never another role.
package worker

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/report"
)

// Pool is a process's workers. They serve every run that the process hears of.
type Pool struct {
	size     int
	commands []string
	slots    *slots

	runs, items, records atomic.Int64
}

// NewPool returns size workers, which may run the given commands and no others.
func NewPool(size int, commands []string) *Pool {
	return &Pool{size: size, commands: commands, slots: newSlots(size)}
}

// Refuse implements protocol.Role.
func (p *Pool) Refuse(beat protocol.Beat) string {
	_, refusal := p.command(beat.Run, beat.Exec)
	return refusal
}

// command returns the pool's own copy of a run's command, or else why it refuses the run.
func (p *Pool) command(run, spelled string) (command, refusal string) {
	command, found := protocol.FindCommand(run, spelled, p.commands)
	if !found {
		refusal = fmt.Sprintf("the job runs %q, and the worker was not started with that --exec", spelled)
	}
	return command, refusal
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
