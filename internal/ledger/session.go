package ledger

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/phrase"
	"github.com/towline/towline/internal/target"
)

// Session commits one run's batches from one process. It is safe for concurrent use.
type Session struct {
	ledger *Ledger
	run    job.Run
	table  job.Table
	wait   func(error)

	mu        sync.Mutex
	at        *runScope      // nil until the database has answered once
	loader    *target.Loader // nil with at
	committed job.Position
	// last is the run's row as this session last read or wrote it. It is a guess that saves
	// reading the row at each turn: the compare-and-swap finds out when it is wrong.
	last   runRow
	latest []job.Reject
}

// Session returns a session for a run that has begun. wait hears why a write is being retried,
// and nil when that is over.
func (l *Ledger) Session(run job.Run, table job.Table, wait func(error)) *Session {
	return &Session{ledger: l, run: run, table: table, wait: wait}
}

// Write returns once the batch is committed, by anyone. The position may be a later one.
func (s *Session) Write(ctx context.Context, batch job.Batch) (job.Position, error) {
	if known := s.position(); known.Batch >= batch.Number {
		return known, nil
	}
	if err := s.connect(ctx); err != nil {
		return job.Position{}, err
	}
	f := &fence{session: s, batch: &batch}
	if err := f.takeRetried(ctx); err != nil {
		return job.Position{}, err
	}
	if len(batch.Watermarks) > 0 && batch.Watermarks[0].Redone.Tries > 0 {
		s.loader.AwaitLocks()
	}
	if batch.Distinct {
		s.loader.ExpectDistinctKeys()
	}
	err := s.loader.Write(ctx, batch.Number, batch.Rows, f)
	if err != nil && !errors.Is(err, errCommitted) {
		err = s.at.noteEmptied(ctx, s.at.noteExceeded(ctx, f.explain(ctx, err), batch.Watermarks...))
	}
	if err != nil && !errors.Is(err, errCommitted) {
		return job.Position{}, err
	}
	// The loader also returns when it hears that the batch was committed elsewhere, and what the
	// fence sealed before that may have been rolled back.
	if known := s.position(); known.Batch >= batch.Number {
		return known, nil
	}
	s.keepLatest(f.rejects)
	s.Advance(f.position)
	return f.position, nil
}

// Advance tells the session what is known to be committed. It may be stale or repeated.
func (s *Session) Advance(p job.Position) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.Batch <= s.committed.Batch {
		return
	}
	s.committed = p
	if p.Batch >= s.last.position.Batch {
		s.last.position = p
	}
	if s.loader != nil {
		s.loader.Advance(p.Batch)
	}
}

func (s *Session) position() job.Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.committed
}

func (s *Session) connect(ctx context.Context) error {
	s.mu.Lock()
	connected := s.at != nil
	s.mu.Unlock()
	if connected {
		return nil
	}
	at, err := s.ledger.locate(ctx, s.run)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.at == nil {
		s.at, s.loader = at, target.NewLoader(at.db, at.loaded(), s.table, s.wait)
		s.loader.Advance(s.committed.Batch)
	}
	return nil
}

// loaded returns the target that the run's batches are written to.
func (at *runScope) loaded() job.Target {
	spec := at.run.Target
	if at.mode == job.Replace {
		spec.Table, spec.Like = at.table.Beside(at.swapped.Staging()).String(), ""
	}
	return spec
}

func (s *Session) recall() runRow {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last
}

func (s *Session) remember(r runRow) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = r
}

// The status shows this many rejects, with enough of each one's text to recognise it.
const (
	latestRejects = 10
	latestText    = 400
)

// Latest returns the last few rejects that this session committed, to show while the run goes on.
func (s *Session) Latest() []job.Reject {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest
}

func (s *Session) keepLatest(rejects []job.Reject) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range rejects[max(len(rejects)-latestRejects, 0):] {
		r.Text, r.Key = []byte(phrase.Clip(r.Text, latestText)), nil
		s.latest = append(slices.Clip(s.latest[max(len(s.latest)+1-latestRejects, 0):]), r)
	}
}
