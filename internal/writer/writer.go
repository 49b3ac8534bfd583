// Package writer is the role that asks streamers for batches, collects their results from the workers
// and writes them through the ledger. It is the only role that holds a target's password.
//
// It may import db, job, ledger, protocol, report, row and target, and never another role.
package writer

import (
	"context"
	"sync/atomic"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/ledger"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/report"
)

// Pace holds a batch back while writing it would do harm. It tells stall why, and returns early
// only when ctx ends.
type Pace func(ctx context.Context, stall func(reason string)) error

// Pool is a process's writers. Each run gets all of them: a batch waits for its turn, so slots
// shared among runs could wait for each other in a circle.
type Pool struct {
	size   int
	db     *db.DB
	ledger *ledger.Ledger
	pace   Pace

	near atomic.Bool // the database has answered within farFrom

	runs, batches, rows, busy atomic.Int64
}

// NewPool returns size writers for one database. pace may be nil.
func NewPool(size int, database *db.DB, pace Pace) *Pool {
	return &Pool{size: size, db: database, ledger: ledger.New(database), pace: pace}
}

// Database returns the one that the pool writes to.
func (p *Pool) Database() *db.DB { return p.db }

// Refuse implements protocol.Role. Whether a run is for this database shows only once it is open.
func (*Pool) Refuse(protocol.Beat) string { return "" }

// Serve implements protocol.Role.
func (p *Pool) Serve(ctx context.Context, link *protocol.Link) {
	p.runs.Add(1)
	newMember(p, link).serve(ctx)
}

// Counters reads the pool's counters.
func (p *Pool) Counters() report.WriterCounters {
	return report.WriterCounters{
		Runs: p.runs.Load(), Batches: p.batches.Load(), Rows: p.rows.Load(),
		Busy: int(p.busy.Load()), Slots: p.size,
	}
}
