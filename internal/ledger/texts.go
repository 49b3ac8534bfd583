package ledger

import (
	"context"
	"database/sql"

	"github.com/towline/towline/internal/job"
)

// textsPage is how many rejects get their texts in one transaction.
const textsPage = 2000

// FillTexts gives stored rejects their records' texts, which a planned run no longer has when the
// database refuses a row. names are the run's sources, and filled is the last answer, with the texts. It returns the
// next rejects that lack one: all of one source, by line.
func (l *Ledger) FillTexts(ctx context.Context, run job.Run, names []string, filled []job.Reject) (
	next []job.Reject, err error,
) {
	at, err := l.locate(ctx, run)
	if err != nil {
		return nil, err
	}
	byID := make(map[string]string, len(names))
	for _, name := range names {
		byID[at.sourceID(name)] = name
	}
	err = at.fenced(ctx, func(c conn, _ runRow) error {
		next = nil
		var id string
		var line int64
		if len(filled) > 0 {
			last := filled[len(filled)-1]
			id, line = at.sourceID(last.Source), last.Line
			if err := c.saveTexts(ctx, id, filled); err != nil {
				return err
			}
		}
		sources, err := c.sources(ctx, "holder = ? AND rejected > 0 AND id >= ? ORDER BY id", run.ID, id)
		for i := 0; i < len(sources) && err == nil && next == nil; i++ {
			s := sources[i]
			if s.id != id {
				line = 0
			}
			err = c.each(ctx, func(rows *sql.Rows) error {
				next = append(next, job.Reject{Source: byID[s.id]})
				return rows.Scan(&next[len(next)-1].Line)
			}, "SELECT line FROM towline_rejects WHERE source = ? AND line > ? AND record IS NULL ORDER BY line "+
				"LIMIT ?", s.id, line, textsPage)
		}
		return err
	})
	return next, err
}

func (c conn) saveTexts(ctx context.Context, source string, filled []job.Reject) error {
	texts := make(map[int64][]byte, len(filled))
	for _, r := range filled {
		texts[r.Line] = c.rejectText(r)
	}
	var updated [][]any
	err := c.each(ctx, func(rows *sql.Rows) error {
		var line, number int64
		var run string
		err := rows.Scan(&line, &run, &number)
		updated = append(updated, []any{source, line, run, number, "", "", texts[line]})
		return err
	}, "SELECT line, run, number FROM towline_rejects WHERE source = ? AND line BETWEEN ? AND ? AND record IS NULL",
		source, filled[0].Line, filled[len(filled)-1].Line)
	if err != nil {
		return err
	}
	return c.insert(ctx, insertRejects, updated, c.onDuplicate(rejectKey, "record = new(record)"))
}
