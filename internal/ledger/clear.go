package ledger

import (
	"context"
	"database/sql"

	"github.com/towline/towline/internal/database"
	"github.com/towline/towline/internal/job"
)

// maxClearLines bounds the lines whose rows one transaction deletes, so that it holds its locks
// about as long as a batch does.
const maxClearLines = 20_000

// clearsWeights reports whether starting a source again removes its rows. The keyed modes need
// them: to update, or to count against --max-delete.
func (at *place) clearsWeights() bool { return at.run.Target.Weights && at.mode == job.Append }

// clear removes what earlier runs left of the sources, and readies a replace's staging table.
func (at *place) clear(ctx context.Context, sources []sourceRow) error {
	transact := func(ctx context.Context, f func(conn) error) error {
		return at.fenced(ctx, func(c conn, r runRow) error {
			if err := r.mayBegin(); err != nil {
				return err
			}
			return f(c)
		})
	}
	rejecting := sourceIDs(filter(sources, func(s sourceRow) bool { return s.rejected > 0 }))
	if err := storedRejects.clear(ctx, at.store, rejecting, transact); err != nil {
		return err
	}
	if at.mode == job.Replace {
		return at.stage(ctx)
	}
	if !at.clearsWeights() {
		return nil
	}
	weights := lineTable{name: at.quote(at.table.Table), source: "file"}
	for _, pair := range at.run.Target.Scope {
		weights.scope += at.db.Quote(pair.Column) + " = ? AND "
		weights.scopeArgs = append(weights.scopeArgs, pair.Value)
	}
	names := make([]string, len(sources))
	for i, s := range sources {
		names[i] = s.name
	}
	if err := weights.clear(ctx, at.store, names, transact); !database.IsMissingTable(err) {
		return err
	}
	return nil
}

// lineTable is a table whose rows are keyed by a source and a column named line.
type lineTable struct {
	name, source string
	scope        string // conditions, each followed by AND
	scopeArgs    []any
}

var storedRejects = lineTable{name: "towline_rejects", source: "source"}

// clear deletes the sources' rows in short transactions. It goes by ranges of lines, because
// repeating a DELETE with a LIMIT would walk over the rows deleted before.
func (t lineTable) clear(ctx context.Context, s store, sources []string, transact func(context.Context, func(conn) error) error) error {
	var short []string // sources to delete together
	var shortLines int64
	remove := func(where string, args ...any) error {
		return transact(ctx, func(c conn) error {
			return c.exec(ctx, "DELETE FROM "+t.name+" WHERE "+t.scope+t.source+where, t.args(args)...)
		})
	}
	flush := func() error {
		defer func() { short, shortLines = nil, 0 }()
		return s.inLists(short, func(list string, args []any) error { return remove(" IN "+list, args...) })
	}
	spans, err := t.spans(ctx, s, sources)
	if err != nil {
		return err
	}
	for _, span := range spans {
		for ; span.last-span.first >= maxClearLines; span.first += maxClearLines {
			if err := remove(" = ? AND line BETWEEN ? AND ?", span.source, span.first, span.first+maxClearLines-1); err != nil {
				return err
			}
		}
		short, shortLines = append(short, span.source), shortLines+span.last-span.first+1
		if shortLines >= maxClearLines {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return flush()
}

// span is the lines that a source has in a lineTable.
type span struct {
	source      string
	first, last int64
}

func (t lineTable) spans(ctx context.Context, s store, sources []string) ([]span, error) {
	var spans []span
	err := s.inLists(sources, func(list string, args []any) error {
		return s.reader().each(ctx, func(rows *sql.Rows) error {
			var found span
			err := rows.Scan(&found.source, &found.first, &found.last)
			spans = append(spans, found)
			return err
		}, "SELECT "+t.source+", MIN(line), MAX(line) FROM "+t.name+" WHERE "+t.scope+t.source+" IN "+list+" GROUP BY "+t.source,
			t.args(args)...)
	})
	return spans, err
}

func (t lineTable) args(more []any) []any { return append(append([]any{}, t.scopeArgs...), more...) }
