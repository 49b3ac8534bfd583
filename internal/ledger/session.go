package ledger

import (
	"context"
	"errors"
	"sync"

	"github.com/towline/towline/internal/database"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/target"
)

// Session commits one run's batches from one process. It is safe for concurrent use.
type Session struct {
	ledger *Ledger
	run    job.Run
	table  job.Table
	wait   func(error)

	mu        sync.Mutex
	at        *place         // nil until the database has answered once
	loader    *target.Loader // nil with at
	committed job.Position
	// last is the run's row as this session last read or wrote it. It is a guess that saves
	// reading the row at each turn: the compare-and-swap finds out when it is wrong.
	last runRow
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
	err := s.loader.Write(ctx, batch.Number, batch.Rows, f)
	if err != nil && !errors.Is(err, errCommitted) {
		return job.Position{}, err
	}
	// The loader also returns when it hears that the batch was committed elsewhere, and what the
	// fence sealed before that may have been rolled back.
	if known := s.position(); known.Batch >= batch.Number {
		return known, nil
	}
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
		spec := s.run.Target
		if at.mode == job.Replace {
			spec.Table, spec.Like = at.beside(at.staging()).String(), ""
		}
		s.at, s.loader = at, target.NewLoader(at.db, spec, s.table, s.wait)
		s.loader.Advance(s.committed.Batch)
	}
	return nil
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

// errCommitted ends the write of a batch that the ledger already has.
var errCommitted = errors.New("the batch is already committed")

// fence ties one batch's rows to the ledger.
type fence struct {
	session  *Session
	batch    *job.Batch
	position job.Position // what was sealed, or what the ledger had with errCommitted
}

// Check returns nil if the batch is the next that the run may commit.
func (f *fence) Check(ctx context.Context, tx *database.Tx) error {
	_, err := f.lock(ctx, conn{f.session.at.store, tx})
	return err
}

func (f *fence) lock(ctx context.Context, c conn) (runRow, error) {
	r, err := c.lockRun(ctx, f.session.run.ID)
	switch {
	case err != nil:
		return r, err
	case r.position.Batch >= f.batch.Number:
		f.position = r.position
		return r, errCommitted
	case r.state != job.Running:
		return r, r.mayWrite()
	case r.phase != loading || r.position.Batch < f.batch.Number-1:
		return r, ErrBehind
	}
	f.session.remember(r)
	return r, nil
}

// Seal moves the run on by one batch, and stores all that goes with it.
func (f *fence) Seal(ctx context.Context, tx *database.Tx, outcome target.Outcome) error {
	at, batch := f.session.at, f.batch
	c := conn{at.store, tx}
	rejects := append(batch.Rejects[:len(batch.Rejects):len(batch.Rejects)], outcome.Rejects...)
	before, after, err := f.swap(ctx, c, job.Counts{
		Read: batch.Records, Filtered: batch.Filtered, Rejected: int64(len(rejects)),
		Written: outcome.Written, Unchanged: outcome.Unchanged, Unmatched: outcome.Unmatched,
	})
	if err != nil {
		return err
	}
	moved := f.moved(after, outcome, rejects)
	if len(rejects) > 0 || at.run.Target.MaxRejects.Percent {
		ended := len(moved) > 0 && moved[len(moved)-1].id == after.lastSource && moved[len(moved)-1].watermark.Done
		if err := at.checkRejects(after, ended, rejects); err != nil {
			return err
		}
	}
	if err := at.saveWatermarks(ctx, c, moved); err != nil {
		return err
	}
	if err := at.saveRejects(ctx, c, before.Counts.Rejected, rejects); err != nil {
		return err
	}
	if at.mode == job.Sync {
		if err := at.saveSeen(ctx, tx, f.session.table, batch.Number, outcome.Seen, rejects); err != nil {
			return err
		}
	}
	f.position = after.position
	f.session.remember(after)
	return nil
}

// swap adds a batch's counts to the run's row, if the batch is its next and it may write.
func (f *fence) swap(ctx context.Context, c conn, counts job.Counts) (before job.Position, after runRow, err error) {
	try := func(r runRow) (bool, error) {
		before, after = r.position, r
		after.position = job.Position{Batch: f.batch.Number, Counts: before.Counts.Plus(counts)}
		changed, err := c.change(ctx, "UPDATE towline_runs SET batch = ?, counts = ?, updated = "+c.now()+
			" WHERE run = ? AND state = 'running' AND phase = ? AND batch = ? AND counts = ?",
			f.batch.Number, encodeCounts(after.position.Counts), f.session.run.ID, int(loading), f.batch.Number-1, encodeCounts(before.Counts))
		return changed == 1, err
	}
	if guess := f.session.recall(); guess.phase == loading && guess.position.Batch == f.batch.Number-1 {
		if swapped, err := try(guess); swapped || err != nil {
			return before, after, err
		}
	}
	r, err := f.lock(ctx, c)
	if err != nil {
		return before, after, err
	}
	swapped, err := try(r)
	if err == nil && !swapped {
		err = errors.New("the run's row in towline_runs was edited by hand; run the same command again")
	}
	return before, after, err
}

// moved returns what the batch did to each of its sources.
func (f *fence) moved(r runRow, outcome target.Outcome, rejects []job.Reject) []sourceRow {
	at := f.session.at
	where := noRows
	if outcome.Written+outcome.Unchanged > 0 {
		where = inTarget
		if at.mode == job.Replace {
			where = inStaging
		}
	}
	rejected := map[string]int64{}
	for _, reject := range rejects {
		rejected[reject.Source]++
	}
	moved := make([]sourceRow, len(f.batch.Watermarks))
	for i, w := range f.batch.Watermarks {
		moved[i] = sourceRow{
			id: at.sourceID(w.Source), name: w.Source, recipe: r.recipe,
			rowsIn: where, rejected: rejected[w.Source], watermark: w,
		}
	}
	return moved
}
