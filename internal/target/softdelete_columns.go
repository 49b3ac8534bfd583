package target

import (
	"bytes"
	"slices"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/function/formula"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
)

// marks checks --on-missing against the table.
func (c tableCheck) marks(key []int) (marks []job.Mark, err error) {
	for _, pair := range c.spec.OnMissing {
		at, err := c.column("--on-missing", pair.Column)
		if err != nil {
			return nil, err
		}
		col := &c.Columns[at]
		value, varies, err := markValue(c.spec, pair, col)
		if err != nil {
			return nil, err
		}
		m, known := job.Mark{Column: at}, !col.Default
		if !varies {
			m.Value = value
		}
		if s := c.Storage[at]; s.FixedDefault {
			m.Default, err = cellOf(col, record.Value{Kind: record.Text, Data: []byte(s.Default)})
			known = err == nil
		} else if col.Nullable {
			m.Default.State = row.Null
		}
		problem := ""
		switch {
		case slices.Contains(key, at):
			problem = "is part of the key, by which a row that returns is found"
		case slices.ContainsFunc(marks, func(other job.Mark) bool { return other.Column == at }):
			problem = "is named twice"
		case !known || c.Storage[at].Stamped:
			problem = "gets its value from the database, so a marked row would look like any other: " +
				"give it a fixed default, or none"
		case varies && m.Default.State == row.Absent:
			problem = "needs a value for rows that are not marked: give it a default, or let it be NULL"
		}
		if problem != "" {
			return nil, job.Usagef("--on-missing: %s.%s %s", c.label, col.Name, problem)
		}
		marks = append(marks, m)
	}
	return marks, nil
}

// markValue returns the cell that a pair of --on-missing gives a column now.
func markValue(spec job.Target, pair job.Pair, c *column.Column) (cell row.Cell, varies bool, err error) {
	value, varies, err := formula.OnMissing(pair, spec)
	if err != nil {
		return cell, false, err
	}
	if c.Type.Kind == column.Date && value.Kind == record.Time && varies { // now() is today
		value.Data, _, _ = bytes.Cut(value.Data, []byte(" "))
	}
	if cell, err = cellOf(c, value); err != nil {
		return cell, false, job.Usagef("--on-missing %s: %v", c.Name, err)
	}
	if cell.State == row.Null && (varies || !c.Nullable) {
		return cell, false, job.Usagef("--on-missing '%s=%s' gives no value to mark a row with", c.Name, pair.Value)
	}
	return cell, varies, nil
}

func cellOf(c *column.Column, v record.Value) (row.Cell, error) {
	data, null, err := c.Type.Cell(nil, v, record.Spelling{Decimal: ".", HasNull: true})
	if null {
		return row.Cell{State: row.Null}, err
	}
	return row.Cell{State: row.Present, Data: data}, err
}

// withMarkColumns adds to a new table's columns those of --on-missing that no field fills.
func withMarkColumns(spec job.Target, columns []column.Column) ([]column.Column, error) {
	types := map[record.Kind]column.Type{
		record.Time: {Kind: column.DateTime, Zoned: true}, record.Number: {Kind: column.Integer, Bits: 64},
		record.Bool: {Kind: column.Integer, Bits: 8},
	}
	for _, pair := range spec.OnMissing {
		value, _, err := formula.OnMissing(pair, spec)
		if err != nil {
			return nil, err
		}
		c := column.Column{Name: pair.Column, Type: types[value.Kind], Nullable: true}
		if _, err := cellOf(&c, value); err != nil || c.Type.Kind == "" {
			c.Type = column.Type{Kind: column.Text}
		}
		if column.Position(columns, c.Name) < 0 {
			columns = append(slices.Clip(columns), c)
		}
	}
	return columns, nil
}
