package writer

import (
	"context"
	"fmt"
	"time"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/protocol"
)

const (
	// doubtAfter is how long work may go without a commit before the member checks that its
	// database is still there. A link that has gone silent gives no error of its own for long.
	doubtAfter = 2 * time.Second
	// handBackAfter is how long a member keeps its batches while it cannot reach its database.
	// Another writer may have a route to it.
	handBackAfter = 5 * time.Second
	// pingWithin bounds the wait for a database that has answered before.
	pingWithin = 5 * time.Second
	// farFrom is the round trip from which a database counts as far. A batch takes six round trips, and those then
	// last as long as its rows do.
	farFrom = 10 * time.Millisecond
)

// health is what a member knows of its database.
type health struct {
	database  string // its identity, once it was reached
	serving   bool   // it holds the run
	elsewhere bool   // it does not

	probing     bool
	unreachable error
	since       time.Time // when it became so

	batch int64         // the last committed one at the last heartbeat,
	idle  time.Duration // and how long there has been work without another
}

// watch runs at each heartbeat.
func (m *member) watch(ctx context.Context) {
	m.idle += protocol.Heartbeat
	if m.batch != m.queue.position.Batch || len(m.queue.writing) == 0 && m.calls.running == 0 {
		m.batch, m.idle = m.queue.position.Batch, 0
	}
	if m.serving && m.unreachable != nil && time.Since(m.since) > handBackAfter {
		m.serving = false
		m.returns++
		m.queue.abandon()
	}
	// Until the setup, the streamer may be comparing writers' identities, which a restart or a failover changes.
	if m.unreachable != nil || m.idle >= doubtAfter || m.setup == nil && !m.link.Own {
		m.probe(ctx)
	}
}

// findRun finds out whether the run is in the member's database, if that is still open.
func (m *member) findRun(ctx context.Context) {
	if m.setup != nil && !m.serving && m.unreachable == nil {
		m.probe(ctx)
	}
}

func (m *member) probe(ctx context.Context) {
	if m.probing || m.elsewhere {
		return
	}
	m.probing = true
	setup := m.setup
	if m.serving {
		setup = nil
	}
	m.background(ctx, func() func() {
		identity, holds, err := m.pool.probe(ctx, setup)
		return func() {
			if err != nil && m.unreachable == nil {
				m.since = time.Now()
			}
			m.probing, m.database, m.unreachable = false, identity, err
			if err == nil && setup != nil {
				m.serving, m.elsewhere = holds, !holds
			}
			if m.elsewhere {
				m.link.Log.Info().Msg("this job is in another database, and is left to its writers")
			}
			m.findRun(ctx) // the setup may have come since
			m.ask(true)
		}
	})
}

// probe reaches the database and, given a setup, asks whether it holds that run.
func (p *Pool) probe(ctx context.Context, setup *protocol.Setup) (identity string, holds bool, err error) {
	server, err := p.db.Server(ctx)
	if err != nil {
		return "", false, err
	}
	ctx, cancel := context.WithTimeout(ctx, pingWithin)
	defer cancel()
	now, err := p.ask(ctx)
	if err != nil {
		return server.Identity, false, err
	}
	if setup == nil || now.Identity == setup.Database {
		return now.Identity, setup != nil, nil
	}
	// The identity changes in a failover, which the run outlives.
	holds, err = p.ledger.Holds(ctx, setup.Run)
	return now.Identity, holds, err
}

// Ping reports whether the database can be reached.
func (p *Pool) Ping(ctx context.Context) error {
	_, err := p.ask(ctx)
	return err
}

func (p *Pool) ask(ctx context.Context) (db.Server, error) {
	began := time.Now()
	server, err := p.db.Ask(ctx)
	if err != nil {
		err = fmt.Errorf("cannot reach %s: %w", p.db.Label(), err)
	} else if time.Since(began) < farFrom {
		p.near.Store(true)
	}
	return server, err
}
