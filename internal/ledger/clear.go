package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// maxClearLines bounds the lines whose rows one transaction deletes, so that it holds its locks
// about as long as a batch does.
const maxClearLines = 20_000

// clearsRows reports whether starting a source again removes its rows. The keyed modes need
// them: to update, or to count against --max-delete.
func (at *runScope) clearsRows() bool { return at.run.Target.ByLine && at.mode == job.Append }

// clear removes what earlier runs left of the sources that start again, and readies a replace's staging table.
// realNames is job.Begin.Sources.
func (at *runScope) clear(ctx context.Context, realNames []string) error {
	var sources []claim
	var rejecting []string
	err := at.reader().eachSource(ctx, func(s sourceRow) {
		sources = append(sources, claim{id: s.id, name: s.name})
		if s.rejected > 0 {
			rejecting = append(rejecting, s.id)
		}
	}, heldGone, at.run.ID)
	if err == nil && at.clearsRows() {
		err = at.unmask(sources, realNames)
	}
	if err != nil {
		return err
	}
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
	if err := storedRejects.clear(ctx, at.store, rejecting, transact); err != nil {
		return err
	}
	if at.mode == job.Replace {
		return at.stage(ctx)
	}
	if !at.clearsRows() {
		return nil
	}
	rows, err := at.rowsByLine(ctx)
	if err != nil {
		return err
	}
	names := make([]string, len(sources))
	for i, s := range sources {
		names[i] = s.name
	}
	if err := rows.clear(ctx, at.store, names, transact); !db.IsMissingTable(err) {
		return err
	}
	return nil
}

// rowsByLine returns the target, within the job's scope.
func (at *runScope) rowsByLine(ctx context.Context) (lineTable, error) {
	rows := lineTable{name: at.db.SQL(at.table), source: "file"}
	if len(at.run.Target.Scope) == 0 {
		return rows, nil
	}
	described, err := at.db.Describe(ctx, at.table)
	for _, pair := range at.run.Target.Scope {
		if i := column.Position(described.Columns, pair.Column); i >= 0 && err == nil {
			value := scopeValue{Column: described.Columns[i]}
			value.cell, err = pair.ScopeCell(&value.Column)
			rows.scope = append(rows.scope, value)
		}
	}
	return rows, err
}

type scopeValue struct {
	column.Column
	cell []byte
}

// lineTable is a table whose rows are keyed by a source and a column named line.
type lineTable struct {
	name, source string
	scope        []scopeValue
}

// within returns the end of a statement about the rows of some sources, and its arguments.
func (t lineTable) within(c conn, sources []any) (text string, args []any, err error) {
	text = " FROM " + t.name + " WHERE "
	for _, value := range t.scope {
		arg, err := c.db.Argument(c.q, value.Type, value.cell)
		if err != nil {
			return "", nil, err
		}
		text, args = text+c.db.Quote(value.Name)+" = ? AND ", append(args, arg)
	}
	return text + t.source + " IN " + marks(len(sources)), append(args, sources...), nil
}

var storedRejects = lineTable{name: "towline_rejects", source: "source"}

// clear deletes the sources' rows in short transactions.
func (t lineTable) clear(
	ctx context.Context, s store, sources []string, transact func(context.Context, func(conn) error) error,
) error {
	return s.inLists(sources, func(_ string, names []any) error {
		spans, err := t.spans(ctx, s, names)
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
	from, args, err := t.within(c, sources)
	if err != nil {
		return err
	}
	exactly := fmt.Sprintf(c.db.Bytewise, t.source) + " IN " + marks(len(names))
	return c.exec(ctx, "DELETE"+from+" AND line BETWEEN ? AND ? AND "+exactly,
		slices.Concat(args, []any{first, last}, names)...)
}

// span is the lines that a source has in a lineTable.
type span struct {
	source      string
	first, last int64
}

func (t lineTable) spans(ctx context.Context, s store, names []any) ([]span, error) {
	from, args, err := t.within(s.reader(), names)
	if err != nil {
		return nil, err
	}
	var spans []span
	err = s.reader().each(ctx, func(rows *sql.Rows) error {
		var found span
		err := rows.Scan(&found.source, &found.first, &found.last)
		spans = append(spans, found)
		return err
	}, "SELECT "+t.source+", MIN(line), MAX(line)"+from+" GROUP BY "+t.source, args...)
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
		short, lines = append(short, span.source), lines+span.last-span.first+1
		if lines >= maxClearLines || i == len(spans)-1 {
			if err := remove(short, math.MinInt64, math.MaxInt64); err != nil {
				return err
			}
			short, lines = nil, 0
		}
	}
	return nil
}
