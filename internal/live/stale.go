package live

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
	"github.com/towline/towline/internal/target"
)

// compareFor is how long after a stale update the batches that callers wait for are compared row by row.
const compareFor = time.Minute

// errUnlisted starts a flush again: its one statement counted stale updates, and a caller waits to hear whose they are.
var errUnlisted = errors.New("stale updates are being looked for")

// merge writes a batch's rows with one statement, unless it will probably have to say which of them are stale.
func (w *Writer) merge(ctx context.Context, tx *db.Tx, b *batch, rows []row.Row) (target.Outcome, error) {
	awaited, write := w.Target.Version != "" && w.awaited(b), b.queue.loader.Merge
	if awaited && len(rows) > 0 && time.Since(time.Unix(w.staleSeen.Load(), 0)) < compareFor {
		write = b.queue.loader.Apply
	}
	out, err := write(ctx, tx, rows)
	if awaited && out.Unchanged > 0 {
		w.staleSeen.Store(time.Now().Unix())
	}
	return out, err
}

// awaited reports whether a caller waits for the commit of some of a batch's updates.
func (w *Writer) awaited(b *batch) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(b.queue.waiters) > 0 && b.queue.waiters[0].last <= b.last
}

// keepFirstVerdicts spares updates from counting as stale because an earlier try, whose answer was lost, wrote them.
func (b *batch) keepFirstVerdicts() {
	q := b.queue
	b.staleLines = slices.DeleteFunc(b.staleLines, func(line int64) bool {
		_, was := slices.BinarySearch(q.inDoubtStale, line)
		return line <= q.inDoubtUpTo && !was
	})
}

// countStale adds those of a batch's stale updates that are the part's to its request's answer.
func (p *part) countStale(lines []int64) {
	from, _ := slices.BinarySearch(lines, p.first())
	to, _ := slices.BinarySearch(lines, p.last+1)
	p.request.Stale += to - from
}
