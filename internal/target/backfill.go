package target

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
)

// Stale is a backfill's record that was not written, with the reject that it is if it gets no more tries.
type Stale struct {
	job.Stale
	Reject job.Reject
}

// AwaitLocks makes a backfill wait for rows that others have locked. Until then it passes them by as
// stale, so that it neither waits with its own locks nor makes the application a deadlock's victim.
func (l *Loader) AwaitLocks() { l.awaitsLocks.Store(true) }

// checksReads reports whether the job is a backfill.
func (l *Loader) checksReads() bool { return l.target.Backfill != nil && l.target.Backfill.Checked }

// checkedRows is the rows of a batch that may be written, and what became of the others.
type checkedRows struct {
	input
	locked map[string]row.Cells // the stored rows, by key
	stale  []Stale
	gone   int64
}

// looseBytes is how much longer a stored value may be than a whole row that equals it, as JSON can.
const looseBytes = 1 << 10

// verdict is what a row's lock showed.
type verdict struct {
	found   bool
	changed string // a column that is not as it was read
}

// checkReads locks the stored rows of a backfill's batch, and leaves out the records whose rows are
// not as they were read. Any other batch passes whole.
func (b *batch) checkReads(ctx context.Context, tx *db.Tx, in input) (checkedRows, error) {
	if !b.checksReads() || len(b.rows) == 0 {
		return checkedRows{input: in}, nil
	}
	t, waits := b.tables[0], b.awaitsLocks.Load()
	c := checkedRows{locked: make(map[string]row.Cells, len(b.rows))}
	c.rows = make([]row.Row, 0, len(b.rows))
	verdicts, err := b.lockAndCompare(ctx, tx, waits, c.locked)
	if err != nil {
		return checkedRows{}, err
	}
	for i, r := range b.rows {
		switch v := verdicts[i]; {
		case v.found && v.changed == "":
			c.rows = append(c.rows, r)
		case !v.found && waits:
			c.gone++
		case !r.More:
			c.stale = append(c.stale, t.stale(r, v.changed))
		}
	}
	c.tables = b.tables[:len(c.rows)]
	return c, nil
}

// lockAndCompare returns a verdict for each row, and adds the stored rows to locked.
func (b *batch) lockAndCompare(
	ctx context.Context, tx *db.Tx, waits bool, locked map[string]row.Cells,
) ([]verdict, error) {
	t, s := b.tables[0], tx.Statement()
	defer s.Release()
	var arena row.Arena
	of := b.byKey(s, t.Key.Columns)[t] // a join can give several records of one key
	keys, rowsOf := of.keys, of.rowsOf
	columns := named(b.rows[0].Read) // and those that are written
	for i, r := range b.rows {
		if r.Read == nil {
			return nil, fmt.Errorf("%s:%d came without what was read of it; this is a fault in Towline",
				r.Source, r.Line)
		}
		if i == 0 || !r.Cells.SameShape(b.rows[i-1].Cells) {
			columns = distinct(append(columns, named(r.Cells)...))
		}
	}

	columns = slices.DeleteFunc(columns, func(at int) bool { return at >= len(t.Columns) }) // those of child tables
	verdicts := make([]verdict, len(b.rows))
	f := newFinder(s, t, &t.Key, columns)
	f.lock = b.db.SkipLocked
	if waits {
		f.lock = b.db.ForUpdate
	}
	err := f.find(ctx, keys, true, func(key int, stored []row.Cell) {
		for _, i := range rowsOf[key] {
			verdicts[i] = verdict{found: true, changed: t.changedColumn(b.rows[i].Read, stored)}
		}
		for at, cell := range stored {
			if len(cell.Data) > len(b.rows[rowsOf[key][0]].Cells)+looseBytes { // it differs, and need not be kept
				stored[at] = row.Cell{}
			}
		}
		locked[string(keys[key])] = arena.Add(stored)
	})
	return verdicts, err
}

// changedColumn names the first column that is not as it was read.
func (t *table) changedColumn(read row.Cells, stored []row.Cell) string {
	for at := range t.Columns {
		var cell row.Cell
		cell, read = read.Next()
		switch {
		case cell.State == row.Absent:
		case cell.State != stored[at].State:
			return t.Columns[at].Name
		case len(cell.Data) > 0 && !sameValue(&t.Columns[at].Type, cell.Data, stored[at].Data):
			return t.Columns[at].Name
		}
	}
	return ""
}

// sameValue reports whether a value as a query gave it is that of a stored cell. The two spell a few
// kinds differently.
func sameValue(t *column.Type, kindAndData, stored []byte) bool {
	kind, read := record.Kind(kindAndData[0]), kindAndData[1:]
	if bytes.Equal(read, stored) {
		return true
	}
	switch t.Kind {
	case column.Float, column.Year:
		a, b := parseFloat(read), parseFloat(stored)
		return a == b || t.Bits == 32 && float32(a) == float32(b)
	case column.Decimal:
		return bytes.Equal(withoutZeros(read), withoutZeros(stored))
	case column.Vector, column.Boolean, column.DateTime, column.Timestamp, column.Time:
		cell, _, err := t.Cell(nil, record.Value{Kind: kind, Data: read}, record.Spelling{})
		return err == nil && bytes.Equal(cell, stored)
	default:
		return false
	}
}

// parseFloat gives NaN, which equals nothing, for what is no number.
func parseFloat(text []byte) float64 {
	f, err := strconv.ParseFloat(string(text), 64)
	if errors.Is(err, strconv.ErrSyntax) {
		return math.NaN()
	}
	return f
}

// withoutZeros drops the zeros that end a fraction.
func withoutZeros(number []byte) []byte {
	if !bytes.ContainsRune(number, '.') || bytes.ContainsRune(number, 'e') {
		return number
	}
	return bytes.TrimSuffix(bytes.TrimRight(number, "0"), []byte("."))
}

func (t *table) stale(r row.Row, changed string) Stale {
	cells := r.Cells.Split(nil)
	s := Stale{Stale: job.Stale{Line: r.Line}, Reject: job.Reject{Source: r.Source, Line: r.Line}}
	s.Key, _ = t.Key.Append(nil, r.Read.Split(nil))
	s.Reject.Key, _ = t.Key.Append(nil, cells)
	s.Reject.Reason = fmt.Sprintf("the row with %s had changed again each of the %d times that it was read, "+
		"last in %s; if the function does not need that column, leave it out of the query",
		t.showKey(&t.Key, cells), job.MaxTries, changed)
	return s
}
