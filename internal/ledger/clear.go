package ledger

import (
	"context"
	"database/sql"
	"math"
	"slices"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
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
		if err := at.pace(ctx); err != nil {
			return err
		}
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
	weights, err := at.weightsTable(ctx)
	if err != nil {
		return err
	}
	names := make([]string, len(sources))
	for i, s := range sources {
		names[i] = s.name
	}
	if err := weights.clear(ctx, at.store, names, transact); !db.IsMissingTable(err) {
		return err
	}
	return nil
}

// weightsTable returns the target, within the job's scope.
func (at *place) weightsTable(ctx context.Context) (lineTable, error) {
	weights := lineTable{name: at.quote(at.table.Table), source: "file"}
	if len(at.run.Target.Scope) == 0 {
		return weights, nil
	}
	described, err := at.db.Describe(ctx, at.table)
	for _, pair := range at.run.Target.Scope {
		i, value := column.Position(described.Columns, pair.Column), "?"
		if i >= 0 && described.Columns[i].Type.Kind == column.Timestamp && !at.sqlite {
			value, weights.instants = "CONVERT_TZ(?, '+00:00', @@time_zone)", true
		}
		weights.scope += db.Quote(pair.Column) + " = " + value + " AND "
		weights.scopeArgs = append(weights.scopeArgs, pair.Value)
	}
	return weights, err
}

// lineTable is a table whose rows are keyed by a source and a column named line.
type lineTable struct {
	name, source string
	scope        string // conditions, each followed by AND
	scopeArgs    []any
	instants     bool // the scope has a TIMESTAMP
}

var storedRejects = lineTable{name: "towline_rejects", source: "source"}

// clear deletes the sources' rows in short transactions.
func (t lineTable) clear(ctx context.Context, s store, sources []string, transact func(context.Context, func(conn) error) error) error {
	return s.inLists(sources, func(list string, names []any) error {
		spans, err := t.spans(ctx, s, list, names)
		if err != nil {
			return err
		}
		return inRanges(spans, func(sources []any, first, last int64) error {
			return transact(ctx, func(c conn) error { return t.remove(ctx, c, sources, names, first, last) })
		})
	})
}

// remove deletes some lines of those sources that are spelled exactly as one of names is. The
// column may ignore case, and the rows of a.log are not those of A.log.
func (t lineTable) remove(ctx context.Context, c conn, sources, names []any, first, last int64) error {
	exact := "CAST(CONVERT(" + t.source + " USING utf8mb4) AS BINARY)"
	if c.sqlite {
		exact = t.source + " COLLATE BINARY"
	}
	if tx, ok := c.q.(*db.Tx); ok && t.instants {
		tx.Offset()
	}
	return c.exec(ctx, "DELETE FROM "+t.name+" WHERE "+t.scope+t.source+" IN "+marks(len(sources))+
		" AND line BETWEEN ? AND ? AND "+exact+" IN "+marks(len(names)),
		slices.Concat(t.scopeArgs, sources, []any{first, last}, names)...)
}

// span is the lines that a source has in a lineTable.
type span struct {
	source      string
	first, last int64
}

func (t lineTable) spans(ctx context.Context, s store, list string, names []any) ([]span, error) {
	var spans []span
	err := s.reader().each(ctx, func(rows *sql.Rows) error {
		var found span
		err := rows.Scan(&found.source, &found.first, &found.last)
		spans = append(spans, found)
		return err
	}, "SELECT "+t.source+", MIN(line), MAX(line) FROM "+t.name+" WHERE "+t.scope+t.source+" IN "+list+" GROUP BY "+t.source,
		slices.Concat(t.scopeArgs, names)...)
	return spans, err
}

// inRanges cuts long spans and joins short ones. Repeating a DELETE with a LIMIT instead would walk
// over the rows deleted before.
func inRanges(spans []span, remove func(sources []any, first, last int64) error) error {
	var short []any
	var lines int64
	for i, span := range spans {
		for ; span.last-span.first >= maxClearLines; span.first += maxClearLines {
			if err := remove([]any{span.source}, span.first, span.first+maxClearLines-1); err != nil {
				return err
			}
		}
		if short, lines = append(short, span.source), lines+span.last-span.first+1; lines >= maxClearLines || i == len(spans)-1 {
			if err := remove(short, math.MinInt64, math.MaxInt64); err != nil {
				return err
			}
			short, lines = nil, 0
		}
	}
	return nil
}
