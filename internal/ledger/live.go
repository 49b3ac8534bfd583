package ledger

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// liveTable holds the watermarks of live updates that have no version to make a replay harmless.
const liveTable = `towline_live (
	journal CHAR(16) NOT NULL,
	shard VARCHAR(64) NOT NULL,
	applied BIGINT NOT NULL,
	PRIMARY KEY (journal, shard))`

// Live is what one journal of live updates keeps in the ledger: its rejects, and how far each of
// its tables is committed.
type Live struct {
	store
	journal string // 16 hex digits
	source  string // the id under which its rejects are listed
}

// OpenLive readies the ledger for a journal, whose rejects go by the name of a source.
func (l *Ledger) OpenLive(ctx context.Context, journal, name string) (*Live, error) {
	s, err := l.store(ctx)
	if err != nil {
		return nil, err
	}
	v := &Live{store: s, journal: journal, source: digest("live", name)}
	return v, s.creating(ctx, append([]string{liveTable}, jobTables...), func() error {
		return s.exclusively(ctx, func(c conn) error {
			// Rejects lists the sources that count any. A live one is never settled, so it always does.
			return c.exec(ctx, "INSERT INTO towline_sources (id, name, rejected) SELECT ?, ?, 1 "+
				"FROM (SELECT COUNT(*) FROM towline_live WHERE 1 = 0) AS present WHERE 1 = 1"+
				c.onDuplicate("id", "rejected = 1"), v.source, []byte(name))
		})
	})
}

// Applied returns the number of a table's last committed update, or 0. It first waits for any
// transaction that may yet commit a later one.
func (v *Live) Applied(ctx context.Context, tx *db.Tx, shard string) (number int64, err error) {
	err = conn{v.store, tx}.row(ctx, "SELECT applied FROM towline_live WHERE journal = ? AND shard = ?"+v.db.ForUpdate,
		v.journal, shard).Scan(&number)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return number, err
}

// Seal stores tables' watermarks, and rejects whose Line is their update's number. Storing a
// reject twice keeps one. With nothing to store it runs no statement.
func (v *Live) Seal(ctx context.Context, tx *db.Tx, applied map[string]int64, rejects []job.Reject) error {
	c := conn{v.store, tx}
	var rows [][]any
	for _, r := range rejects {
		rows = append(rows, []any{v.source, r.Line, v.journal, 0, liveJob(time.Now()), Clip(r.Reason), v.rejectText(r)})
	}
	err := c.insert(ctx, insertRejects, rows, c.onDuplicate(rejectKey, "number = 0"))
	if err != nil {
		return err
	}
	rows = nil
	for _, shard := range slices.Sorted(maps.Keys(applied)) {
		rows = append(rows, []any{v.journal, shard, applied[shard]})
	}
	return c.insert(ctx, "INSERT INTO towline_live (journal, shard, applied)", rows,
		c.onDuplicate("journal, shard", "applied = new(applied)"))
}

// liveJob stands in for the job of live rejects, which have none. It dates them, and sorts by date.
func liveJob(at time.Time) string { return "live:" + at.UTC().Format(time.DateOnly) }

// maxExpiredRejects bounds the rejects that one transaction removes.
const maxExpiredRejects = 1000

// Expire removes the source's rejects that are older than a job's are kept, whichever journal had them.
func (v *Live) Expire(ctx context.Context) error {
	const old = " FROM towline_rejects WHERE source = ? AND job < ? AND line >= ?"
	before := liveJob(time.Now().Add(-keepJobs))
	for from := int64(0); ; {
		var last sql.NullInt64
		err := v.reader().row(ctx, "SELECT MAX(line) FROM (SELECT line"+old+" ORDER BY line LIMIT ?) AS page", v.source,
			before, from, maxExpiredRejects).Scan(&last)
		if err != nil || !last.Valid {
			return err
		}
		err = v.transact(ctx, func(c conn) error {
			return c.exec(ctx, "DELETE"+old+" AND line <= ?", v.source, before, from, last.Int64)
		})
		if err != nil {
			return err
		}
		from = last.Int64 + 1
	}
}
