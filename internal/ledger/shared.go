package ledger

import (
	"context"
	"strings"
	"time"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// The feeds keep their leases in tables of the ledger, under its format and its lock. This is what they need of it.

// Creating upgrades an older ledger and calls f, which must read the first of some tables. Each is given as for
// db.Schema's DesignOwn. If any is missing, it creates them and calls f again.
func (l *Ledger) Creating(ctx context.Context, tables []string, f func() error) error {
	s, err := l.store(ctx)
	if err != nil {
		return err
	}
	return s.creating(ctx, tables, func() error {
		if err := s.reader().checkFormat(ctx, false); err != nil {
			return err
		}
		if s.db.SearchesPath { // f could find the tables of another schema
			if err := s.reader().exec(ctx, "SELECT 1 FROM "+strings.Fields(tables[0])[0]+" LIMIT 0"); err != nil {
				return err
			}
		}
		return f()
	})
}

// Exists reports whether the database has a ledger. It refuses one of a later release.
func (l *Ledger) Exists(ctx context.Context) (bool, error) {
	_, exists, err := l.existing(ctx)
	return exists, err
}

// Exclusively runs f in a transaction during which no other such transaction runs, and no run opens, begins or stops.
func (l *Ledger) Exclusively(ctx context.Context, f func(db.Querier) error) error {
	s, err := l.store(ctx)
	if err != nil {
		return err
	}
	return s.exclusively(ctx, func(c conn) error { return f(c.q) })
}

// Upsert writes rows after the head of an INSERT. In the assignments for a row whose key is there, new(x) is the
// inserted value of x, and its stored value needs the table's name in front.
func (l *Ledger) Upsert(ctx context.Context, q db.Querier, head string, rows [][]any, key, assignments string) error {
	s, err := l.store(ctx)
	if err != nil {
		return err
	}
	return conn{s, q}.insert(ctx, head, rows, s.onDuplicate(key, assignments))
}

// Completed returns the counts of a job of some name that started at or after a time and finished, or nil.
func (l *Ledger) Completed(ctx context.Context, q db.Querier, name string, since time.Time) (*job.Counts, error) {
	var ids []string
	err := q.Try(ctx, func() (err error) {
		const query = "SELECT run FROM towline_runs WHERE name = ? AND started >= ? AND state = 'done'"
		ids, err = db.Texts(ctx, q, query, name, since.UnixMilli())
		return err
	})
	if absent(err) || err == nil && len(ids) == 0 {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	r, err := conn{store{db: l.db}, q}.run(ctx, ids[0])
	counts := r.counts()
	counts.Rejected = r.rejects() // as a feed's history has it
	return &counts, err
}
