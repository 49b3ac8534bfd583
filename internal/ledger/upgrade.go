package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"
	"slices"

	"github.com/towline/towline/internal/secret"
)

// upgradePage is how many rows an upgrade reads at once, and changes in one transaction.
const upgradePage = 500

// upgrade takes a ledger of format 1, which may hold secrets, to format 2. It only updates rows, and any
// step may be repeated, killed or taken by two processes at once.
//
// The sources' names change last, in one transaction with the format. Until then they are what their rejects'
// secrets are known by, and a release that knows only format 1 would take a masked name for another source.
func (s store) upgrade(ctx context.Context) error {
	stored, err := s.reader().storedFormat(ctx, false)
	if absent(err) || err == nil && stored >= format {
		return nil
	}
	if err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{s.maskRejects, s.maskRuns, s.maskFeedRuns, s.maskNames} {
		if err := step(ctx); err != nil && !absent(err) {
			return fmt.Errorf("upgrading the ledger in %s to format %d: %w", s.db.Label(), format, err)
		}
	}
	return nil
}

// update is a statement that masks a row. It names the row's old text, and so undoes nobody's change.
type update struct {
	query string
	args  []any
}

func (s store) apply(ctx context.Context, updates []update) error {
	if len(updates) == 0 {
		return nil
	}
	return s.transact(ctx, func(c conn) error { return c.apply(ctx, updates) })
}

func (c conn) apply(ctx context.Context, updates []update) error {
	for _, u := range updates {
		if err := c.exec(ctx, u.query, u.args...); err != nil {
			return err
		}
	}
	return nil
}

// maskPages applies what mask makes of each row of a query. The query starts after a key, which mask moves on.
func (s store) maskPages(
	ctx context.Context, query string, after func() []any, mask func(*sql.Rows) ([]update, error),
) error {
	for {
		var updates []update
		read := 0
		err := s.reader().each(ctx, func(rows *sql.Rows) error {
			more, err := mask(rows)
			updates = append(updates, more...)
			read++
			return err
		}, query+" LIMIT ?", append(after(), upgradePage)...)
		if err == nil {
			err = s.apply(ctx, updates)
		}
		if err != nil || read < upgradePage {
			return err
		}
	}
}

// MaskStored masks a remark or a label, which may be from before the upgrade.
func MaskStored(text, label string) string {
	return slices.Concat(secretsOf(label), secret.InStored(text)).Mask(text)
}

func (s store) maskRuns(ctx context.Context) error {
	var run string
	return s.maskPages(ctx, `SELECT run, name, source_label, target_label, remark FROM towline_runs
		WHERE run > ? ORDER BY run`,
		func() []any { return []any{run} },
		func(rows *sql.Rows) ([]update, error) {
			var old Job
			err := rows.Scan(&run, &old.Name, &old.Source, &old.Target, &old.Error)
			j := old.masked()
			if reflect.DeepEqual(j, old) {
				return nil, err
			}
			return []update{
				{"UPDATE towline_runs SET remark = ? WHERE run = ? AND remark = ?", []any{j.Error, run, old.Error}},
				{"UPDATE towline_runs SET name = ?, source_label = ?, target_label = ? WHERE run = ?",
					[]any{j.Name, j.Source, j.Target, run}},
			}, err
		})
}

func (s store) maskFeedRuns(ctx context.Context) error {
	var feed string
	var number int64
	return s.maskPages(ctx, `SELECT feed, number, remark FROM towline_feed_runs
		WHERE feed >= ? AND (feed > ? OR number > ?) AND remark <> '' ORDER BY feed, number`,
		func() []any { return []any{feed, feed, number} },
		func(rows *sql.Rows) ([]update, error) {
			var old string
			err := rows.Scan(&feed, &number, &old)
			remark := MaskStored(old, "")
			if remark == old {
				return nil, err
			}
			const query = "UPDATE towline_feed_runs SET remark = ? WHERE feed = ? AND number = ? AND remark = ?"
			return []update{{query, []any{remark, feed, number, old}}}, err
		})
}

func (s store) maskRejects(ctx context.Context) error {
	sources, err := s.reader().sources(ctx, "rejected > 0")
	for i := 0; i < len(sources) && err == nil; i++ {
		err = s.maskRejectsOf(ctx, sources[i])
	}
	return err
}

func (s store) maskRejectsOf(ctx context.Context, source sourceRow) error {
	secrets := secretsOf(source.name)
	line, run, number := int64(-1), "", int64(0)
	return s.maskPages(ctx, selectRejects,
		func() []any { return []any{source.id, line, line, run, run, number} },
		func(rows *sql.Rows) ([]update, error) {
			var oldReason string
			var oldRecord []byte
			err := rows.Scan(&line, &run, &number, &oldReason, &oldRecord)
			reason, record := secrets.Mask(oldReason), secrets.MaskRecord(string(oldRecord))
			if reason == oldReason && record == string(oldRecord) {
				return nil, err
			}
			const query = `UPDATE towline_rejects SET reason = ?, record = ?
				WHERE source = ? AND line = ? AND run = ? AND number = ? AND reason = ?`
			return []update{{query, []any{reason, []byte(record), source.id, line, run, number, oldReason}}}, err
		})
}

func (s store) maskNames(ctx context.Context) error {
	return s.exclusively(ctx, func(c conn) error {
		var updates []update
		mask := func(id, name, _ string) {
			if masked := storedName(id, name); masked != name {
				const query = "UPDATE towline_sources SET name = ? WHERE id = ?"
				updates = append(updates, update{query, []any{[]byte(masked), id}})
			}
		}
		err := c.q.Try(ctx, func() error { return c.eachName(ctx, mask) })
		if err != nil && !absent(err) { // a ledger of feeds that never ran has no sources
			return err
		}
		return c.apply(ctx, append(updates, update{"UPDATE towline_ledger SET format = ? WHERE id = 1", []any{format}}))
	})
}
