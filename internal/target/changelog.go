package target

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// changeKind is what happened to a row. Users' queries name these.
type changeKind string

const (
	added    changeKind = "insert"
	changed  changeKind = "update"
	removed  changeKind = "delete"
	marked   changeKind = "mark"
	relisted changeKind = "children" // its rows in one child table have changed
)

// changeLog writes one transaction's entries to the table of --changes. A nil one writes nothing.
type changeLog struct {
	*logTable
	tx      *db.Tx
	keyed   []int // the target's key
	author  job.ChangeLog
	now     string
	pending []row.Cells
	size    int
}

func (ts *tableSet) openLog(ctx context.Context, tx *db.Tx) (*changeLog, error) {
	t, err := ts.logTable(ctx, tx)
	if err != nil {
		return nil, err
	}
	var now int64
	err = tx.QueryRowContext(ctx, "SELECT "+ts.db.Now).Scan(&now)
	return &changeLog{
		logTable: t, tx: tx, keyed: ts.target.Key, author: ts.spec.Changes,
		now: time.UnixMilli(now).UTC().Format(time.DateTime),
	}, err
}

// loggedColumns returns the columns that an entry holds.
func loggedColumns(target job.Table) (columns []int) {
	for at, c := range target.Columns {
		if !c.Generated {
			columns = append(columns, at)
		}
	}
	return columns
}

// logWritten logs the rows that a pass has written.
func (r *review) logWritten(ctx context.Context, s slice, fates []fate) error {
	kinds := [rejected + 1]changeKind{inserted: added, updated: changed}
	return r.logRows(ctx, s, func(i int) changeKind { return kinds[fates[i]] })
}

// logRows logs those rows of a slice that have a kind. It reads them again, so that an entry has what the table
// does, with its defaults and the work of its triggers.
func (r *review) logRows(ctx context.Context, s slice, kindOf func(i int) changeKind) error {
	if r.log == nil {
		return nil
	}
	var places []int
	for i := range s.rows {
		if kindOf(i) != "" {
			places = append(places, i)
		}
	}
	alone := func(int) bool { return false }
	return r.eachSlice(ctx, s.input, places, alone, func(after slice) error {
		for n, i := range after.places {
			kind, old, fresh := kindOf(i), s.stored[i], after.stored[n]
			switch {
			case kind == removed && fresh != nil: // the database has kept it
				continue
			case kind != removed && fresh == nil: // a trigger has given it another key
				fresh = s.rows[i].Cells
			}
			if err := r.log.add(ctx, s.tables[i], kind, old, fresh); err != nil {
				return err
			}
		}
		return nil
	})
}

// add logs one change. One of the two rows may be nil.
func (l *changeLog) add(ctx context.Context, t *table, kind changeKind, old, fresh row.Cells) error {
	stored := fresh
	if stored == nil {
		stored = old
	}
	return l.addEntry(ctx, stored, t.ownName, kind, t.asJSON(old), t.asJSON(fresh))
}

// addEntry logs a change in a table under the key of a stored row of the target.
func (l *changeLog) addEntry(
	ctx context.Context, stored row.Cells, table string, kind changeKind, old, fresh row.Cell,
) error {
	cells := make([]row.Cell, len(l.Columns))
	for n, at := range l.keyed {
		cells[l.key[n]] = stored.At(at)
	}
	text := func(s string) row.Cell { return row.Cell{State: row.Present, Data: []byte(s)} }
	for n, cell := range [...]row.Cell{
		text(l.now), text(l.author.Job), text(l.author.Run), text(table), text(string(kind)), old, fresh,
	} {
		cells[l.own[n]] = cell
	}
	var entry row.Cells
	for _, cell := range cells {
		entry = entry.Append(cell)
	}
	l.pending, l.size = append(l.pending, entry), l.size+len(entry)
	if l.size < maxSliceBytes/4 {
		return nil
	}
	return l.flush(ctx)
}

// asJSON returns a row as an object. Each value is text, which every database keeps exactly.
func (t *table) asJSON(cells row.Cells) row.Cell {
	if cells == nil {
		return row.Cell{State: row.Null}
	}
	data := []byte{'{'}
	for at, cell := range cells.Split(nil) {
		if cell.State == row.Absent || t.Columns[at].Generated {
			continue
		}
		if len(data) > 1 {
			data = append(data, ',')
		}
		data, _ = jsontext.AppendQuote(data, t.Columns[at].Name) // it fails only on what is not UTF-8
		data = append(data, ':')
		switch kind := t.Columns[at].Type.Kind; {
		case cell.State == row.Null:
			data = append(data, "null"...)
		case kind == column.Vector:
			data, _ = jsontext.AppendQuote(data, column.VectorValue(nil, cell.Data).Data)
		case kind.IsBytes() || !utf8.Valid(cell.Data):
			data = append(hex.AppendEncode(append(data, '"'), cell.Data), '"')
		default:
			data, _ = jsontext.AppendQuote(data, cell.Data)
		}
	}
	return row.Cell{State: row.Present, Data: append(data, '}')}
}

// flush inserts the pending entries. One that the database refuses stops the job, since no change may go unlogged.
func (l *changeLog) flush(ctx context.Context) error {
	if l == nil || len(l.pending) == 0 {
		return nil
	}
	s := l.tx.Statement()
	defer s.Release()
	w := db.Write{Table: &l.Table, Columns: named(l.pending[0]), Rows: l.pending}
	l.pending, l.size = nil, 0
	_, err := l.tx.DB().Insert(ctx, s, w)
	if db.IsReject(err) {
		err = errors.New(db.Message(err) + "; alter that table so that it takes the entry, and run the job again")
	}
	if err != nil {
		return fmt.Errorf("log the changes in %s: %w", l.author.Table, err)
	}
	return nil
}
