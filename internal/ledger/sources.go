package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"

	"github.com/towline/towline/internal/job"
)

// rowsIn says where the rows below a source's watermark are. SQL text relies on the numbers.
type rowsIn int

const (
	noRows    rowsIn = 0
	inTarget  rowsIn = 1
	inStaging rowsIn = 2
	gone      rowsIn = 3 // lost, or being removed: the watermark no longer counts
)

// sourceFlags is the column kept. A batch only ever adds to it.
type sourceFlags int

const (
	hasKept     sourceFlags = 1 // towline_blobs has its Watermark.Kept
	wasRekeyed  sourceFlags = 2 // a program gave one of its records another key than the record's own
	wasFiltered sourceFlags = 4 // one of its records gave no row
)

// sourceRow is a row of towline_sources.
type sourceRow struct {
	id, name  string
	path      string // a pathID
	holder    string // the last run that opened it
	pass      string
	recipe    string
	finished  bool // a run finished since the watermark last moved
	rowsIn    rowsIn
	flags     sourceFlags
	rejected  int64
	watermark *job.Watermark // nil until a batch has given it one
	exceeded  string         // the limits on which its last run failed, if it did
}

// mark returns the watermark, or that of the source's start.
func (s sourceRow) mark() job.Watermark { return *cmp.Or(s.watermark, &job.Watermark{}) }

const selectSources = "SELECT id, name, path, holder, pass, recipe, finished, rows_in, kept, rejected, " +
	"watermark, exceeded FROM towline_sources WHERE "

func (c conn) sources(ctx context.Context, where string, args ...any) ([]sourceRow, error) {
	var found []sourceRow
	err := c.eachSource(ctx, func(s sourceRow) { found = append(found, s) }, where, args...)
	return found, err
}

func (c conn) eachSource(ctx context.Context, f func(sourceRow), where string, args ...any) error {
	return c.each(ctx, func(rows *sql.Rows) error {
		var s sourceRow
		var name, watermark []byte
		err := rows.Scan(&s.id, &name, &s.path, &s.holder, &s.pass, &s.recipe, &s.finished, &s.rowsIn, &s.flags,
			&s.rejected, &watermark, &s.exceeded)
		s.name = string(name)
		if err == nil && len(watermark) > 0 {
			err = json.Unmarshal(watermark, &s.watermark)
		}
		f(s)
		return err
	}, selectSources+where, args...)
}
