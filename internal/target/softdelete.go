package target

import (
	"context"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
)

// Soft deletes. Each column of --on-missing stands by itself: after a sync it holds its mark in the rows that the
// source lacks, and in no other unless the source says so.

func (ts *tableSet) markColumns() (columns []int) {
	for _, m := range ts.target.Marks {
		columns = append(columns, m.Column)
	}
	return columns
}

// holds reports whether a stored row has a mark.
func (t *table) holds(m job.Mark, stored []row.Cell) bool {
	if m.Value.State == row.Absent {
		return !t.equal(m.Column, stored[m.Column], m.Default)
	}
	return t.equal(m.Column, stored[m.Column], m.Value)
}

// equal reports whether a stored cell has another's value. SQLite keeps a default as it was spelled.
func (t *table) equal(at int, stored, cell row.Cell) bool {
	if t.Changes(at, stored, cell) && stored.State == row.Present && cell.State == row.Present {
		respelled, err := cellOf(&t.Columns[at], record.Value{Kind: record.Text, Data: stored.Data})
		return err == nil && !t.Changes(at, respelled, cell)
	}
	return !t.Changes(at, stored, cell)
}

// marked reports whether a stored row has every mark, so that it counts as deleted.
func (ts *tableSet) marked(t *table, stored []row.Cell) bool {
	marks := ts.target.Marks
	return len(marks) > 0 && !slices.ContainsFunc(marks, func(m job.Mark) bool { return !t.holds(m, stored) })
}

// unmark gives a row the default of each column that it does not name, and whose stored value is a mark. It says
// why if it cannot.
func (r *review) unmark(t *table, returning *row.Row, stored row.Cells) (reason string) {
	for _, m := range r.target.Marks {
		if stored == nil || returning.Cells.At(m.Column).State != row.Absent {
			continue
		}
		if r.cells = stored.Split(r.cells[:0]); r.cells[m.Column].State == row.Absent || !t.holds(m, r.cells) {
			continue
		}
		if m.Default.State == row.Absent {
			return fmt.Sprintf("its row is marked as missing, and %s has no default to return to: fill it with --set",
				t.Columns[m.Column].Name)
		}
		r.cells = returning.Cells.Split(r.cells[:0])
		r.cells[m.Column], returning.Cells = m.Default, nil
		for _, cell := range r.cells {
			returning.Cells = returning.Cells.Append(cell)
		}
	}
	return ""
}

// mark sets the marks that a slice's stored rows lack. Its rows have only their keys.
func (r *review) mark(ctx context.Context, s slice, d *job.Deletion) error {
	values := make([]row.Cell, len(r.target.Marks))
	for n, m := range r.target.Marks {
		var err error
		if values[n], _, err = markValue(r.spec, r.spec.OnMissing[n], &r.target.Columns[m.Column]); err != nil {
			return err
		}
	}
	var arena row.Arena
	for i := range s.rows {
		cells, stored := s.rows[i].Cells.Split(nil), s.stored[i].Split(nil)
		for n, m := range r.target.Marks {
			if stored != nil && !s.tables[i].holds(m, stored) {
				cells[m.Column] = values[n]
			}
		}
		s.rows[i].Cells = arena.Add(cells)
	}
	written, err := r.write(ctx, s, map[int]string{})
	if err != nil {
		return err
	}
	for i, f := range written.fates {
		switch f {
		case updated:
			d.Deleted++
		case rejected:
			s.tables[i].refuseDelete(d, s.rows[i].Cells.Split(nil), written.reasons[i])
		default:
		}
	}
	return r.logRows(ctx, s, func(i int) changeKind { return map[fate]changeKind{updated: marked}[written.fates[i]] })
}
