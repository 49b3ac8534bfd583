package target

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"slices"
	"strconv"
	"sync"

	"github.com/towline/towline/internal/database"
	"github.com/towline/towline/internal/row"
)

const (
	// maxSnapshotRows bounds a snapshot to 32 MB. Rows beyond it are looked up.
	maxSnapshotRows = 2_000_000
	// scanRatio is how many rows a scan may read for each row that the run has compared.
	scanRatio = 64
	// minCompared is where a run starts to be worth a scan.
	minCompared = 2000
	// maxScans bounds the scans of a run. A batch that is written elsewhere voids the last.
	maxScans = 2
)

// refresh decides when a run has proved large and quiet enough for a snapshot.
type refresh struct {
	mu                  sync.Mutex
	compared, unchanged int64 // rows so far
	notBefore           int64 // of compared
	scans               int
	busy                bool
	first               sync.Once
}

func (r *refresh) saw(rows int, out Outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.compared, r.unchanged = r.compared+int64(rows), r.unchanged+out.Unchanged
}

// claim returns how many rows the caller may scan, or 0. Unless it is 0, the caller must call done.
func (r *refresh) claim() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.busy || r.scans == maxScans || r.compared < max(r.notBefore, minCompared) || 2*r.unchanged < r.compared {
		return 0
	}
	r.busy = true
	if r.compared >= maxSnapshotRows {
		return 1 << 62 // a part of any table is worth it
	}
	return min(r.compared*scanRatio, maxSnapshotRows)
}

func (r *refresh) done(scanned bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.busy, r.notBefore = false, r.compared+r.compared/2; scanned {
		r.scans++
	}
}

// expectNew spares a large run into an empty scope the look-ups of its first batches.
func (l *Loader) expectNew(ctx context.Context, t *table, rows int) {
	if rows < minCompared {
		return
	}
	l.refresh.first.Do(func() {
		if scope, err := scopeCells(l.spec, l.target); err == nil {
			estimate, err := l.estimate(ctx, t, scope)
			l.habits.fresh.saw(err == nil && estimate <= 1)
		}
	})
}

// considerSnapshot scans the scope, if that now pays, at the turn of a batch that starts with the
// given row. Without a snapshot rows are looked up, so a failure only costs time.
func (l *Loader) considerSnapshot(ctx context.Context, number int64, t *table, like row.Cells) {
	if l.turns.view().known != nil {
		return
	}
	limit := l.refresh.claim()
	if limit == 0 {
		return
	}
	scanned := false
	defer func() { l.refresh.done(scanned) }()
	scope, err := scopeCells(l.spec, l.target)
	if err != nil {
		return
	}
	estimate, err := l.estimate(ctx, t, scope)
	if err != nil || estimate > limit {
		return
	}
	l.turns.holdBack(number)
	v, err := l.turns.await(ctx, number, false)
	if err != nil || v.committed >= number {
		return
	}
	scanned = true
	known := newSnapshot(int(min(estimate+estimate/8, maxSnapshotRows)))
	if l.scan(ctx, t, scope, like, min(limit, maxSnapshotRows), known) == nil {
		l.turns.learn(v.committed, known)
	}
}

// addScope adds the table and the condition that a row is within the scope.
func (s *statement) addScope(scope row.Cells) {
	x := &s.t.key
	if len(scope) == 0 {
		s.add(s.t.name, " WHERE 1=1")
		return
	}
	s.add(s.t.name, " WHERE ")
	parts := make([]int, len(s.split(scope)))
	for i := range parts {
		parts[i] = i
	}
	s.equal(x, parts, scope)
}

// estimate returns the server's guess of how many rows a scan of the scope would read.
func (l *Loader) estimate(ctx context.Context, t *table, scope row.Cells) (int64, error) {
	s := newStatement(nil)
	defer s.release()
	if s.start(t, "EXPLAIN "); t.server.Flavor == database.MySQL {
		s.add("FORMAT=TRADITIONAL ")
	}
	s.add("SELECT * FROM ")
	s.addScope(scope)
	var rows string // of the plan's first step
	err := database.EachNamed(ctx, l.db, string(s.text), func(names []string, values []sql.NullString) error {
		if at := slices.Index(names, "rows"); at >= 0 {
			rows = cmp.Or(rows, values[at].String)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(rows, 10, 64)
}

// scan hashes the scope's rows as they would be sent by a source that names the columns of like.
func (l *Loader) scan(ctx context.Context, t *table, scope row.Cells, like row.Cells, limit int64, known *snapshot) error {
	tx, err := l.db.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // a failed rollback drops the connection, which ends the transaction too
	s := newStatement(tx)
	defer s.release()
	f := s.finder(t, &t.key, named(like), false)
	s.start(t, "SELECT ")
	f.addSelect()
	s.addScope(scope)
	s.add(" LIMIT ", strconv.FormatInt(limit, 10))
	var key, cells row.Cells
	rows := make([]slot, 0, warmRows)
	defer func() { known.add(rows) }()
	return s.read(ctx, func(values []driver.Value) {
		stored := f.decode(values)
		key, _ = t.key.appendKey(key[:0], stored)
		cells = cells[:0]
		for _, cell := range stored {
			cells = cells.Append(cell)
		}
		if rows = append(rows, slotOf(t.hash(key), t.hash(cells))); len(rows) == warmRows {
			known.add(rows)
			rows = rows[:0]
		}
	})
}
