package mapping

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/phrase"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
)

// asRead returns the Read of a backfill's row, which holds until the next call.
func (m *Mapper) asRead(from *record.Record) row.Cells {
	if !m.table.Backfill.Checked {
		return nil
	}
	m.read = m.read[:0]
	for _, field := range m.table.Backfill.Fields {
		var cell row.Cell
		switch {
		case field < 0:
		case from.Values[field].Kind == record.Null:
			cell.State = row.Null
		default:
			m.value = append(append(m.value[:0], byte(from.Values[field].Kind)), from.Values[field].Data...)
			cell = row.Cell{State: row.Present, Data: m.value}
		}
		m.read = m.read.Append(cell)
	}
	return m.read
}

// checkBackfill stops a job whose row, in m.cells, its own query could read again, or whose only
// result has no column.
func (m *Mapper) checkBackfill(p *plan) error {
	for _, i := range m.table.Backfill.Fixed {
		if m.alters(i) {
			return fmt.Errorf("the function changed %s to %.80q, so the query, which reads the same table, could read "+
				"that row again; leave it as it is, or write to another table", m.slots[i].Name, m.cells.At(i).Data)
		}
	}
	m.keepStamps()
	if m.useful {
		return nil
	}
	m.useful = true
	for i := range m.slots {
		if m.alters(i) {
			return nil
		}
	}
	return m.checkUseful(p, slices.DeleteFunc(slices.Clone(p.unused), func(name string) bool {
		return slices.ContainsFunc(m.from.Header.Fields, func(f record.Field) bool { return f.Name == name })
	}), m.from.Header)
}

// keepStamps has the row in m.cells name the Stamps that it lacks, so that the database leaves them alone.
func (m *Mapper) keepStamps() {
	for _, i := range m.table.Backfill.Stamps {
		cells := m.cells.Split(nil)
		if cells[i].State != row.Absent {
			continue
		}
		read := m.from.Values[m.table.Backfill.Fields[i]] // a server's time is spelled as its cell is
		cells[i] = row.Cell{State: row.Present, Data: read.Data}
		if read.Kind == record.Null {
			cells[i].State = row.Null
		}
		m.cells = nil
		for _, cell := range cells {
			m.cells = m.cells.Append(cell)
		}
	}
}

// alters reports whether the row in m.cells gives a column another value than its record was read with.
func (m *Mapper) alters(i int) bool {
	cell, field := m.cells.At(i), m.table.Backfill.Fields[i]
	switch {
	case cell.State == row.Absent, m.slots[i].scoped():
		return false
	case field < 0:
		return true
	}
	read := m.from.Values[field]
	if read.Kind == record.Null || cell.State == row.Null {
		return read.Kind != record.Null || cell.State != row.Null
	}
	if bytes.Equal(cell.Data, read.Data) {
		return false
	}
	data, _, err := column.AppendCell(nil, &m.slots[i].Type, read, &m.from.Header.Fields[field].Spelling)
	return err != nil || !bytes.Equal(cell.Data, data)
}

// checkUseful refuses a backfill that has new fields with no column, and none with one. read is the
// header of its records, or of rows that start with their fields.
func (m *Mapper) checkUseful(p *plan, homeless []string, read *record.Header) error {
	b := m.table.Backfill
	if b == nil || !b.Checked || m.spec.Mode == job.Sync || len(homeless) == 0 {
		return nil
	}
	for i, field := range p.sources {
		if field < 0 {
			continue
		}
		if f := p.header.Fields[field]; f.Computed || b.Fields[i] < 0 || f.Name != read.Fields[b.Fields[i]].Name {
			return nil
		}
	}
	return job.Usagef("%s has no column for %s, so the job would only write back what it read: add the column "+
		"with ALTER TABLE, name one with --map %s, or leave the field out",
		m.table.Label, strconv.Quote(homeless[0]), phrase.ShellWord("COLUMN="+homeless[0]))
}
