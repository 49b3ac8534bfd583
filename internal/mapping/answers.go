package mapping

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/phrase"
	"github.com/towline/towline/internal/record"
)

// Strict is for a table that was made from a program's first answers. Where a later answer shows
// that guess to be wrong, the record is not to blame, so Append returns an error and no reject.
// Call it before any other method.
func (m *Mapper) Strict() { m.strict = true }

var errOutgrown = errors.New("was made from the first answers")

// newField returns an error if a row has a value that no column takes.
func (m *Mapper) newField(p *plan, r *record.Record) error {
	for i, v := range r.Values {
		name := r.Header.Fields[i].Name
		if v.Kind != record.Absent && v.Kind != record.Null && slices.Contains(p.unused, name) {
			return fmt.Errorf("the field %q is new, and %s %w, which lacked it: "+
				"add a column for it, as with %s, and run again",
				name, m.table.Label, errOutgrown, m.alter("ADD COLUMN %s %s", columnName(name), "TEXT"))
		}
	}
	return nil
}

// echoed returns the spelling of text that reads two ways, if a program has passed it on from the
// record under another name: the one that all the record's fields with that text have.
func (m *Mapper) echoed(cause error, r *record.Record, field int) (s record.Spelling, found bool) {
	if !isUnsettled(cause) || m.from == nil || r.Header.Fields[field].Computed {
		return s, false
	}
	for i, v := range m.from.Values {
		if v.Kind != record.Text || !bytes.Equal(v.Data, r.Values[field].Data) {
			continue
		}
		own := m.from.Header.Fields[i].Spelling
		if found && own != s {
			return s, false
		}
		s, found = own, true
	}
	return s, found
}

// outgrown explains a number that a column of integers does not hold.
func (m *Mapper) outgrown(s *slot, cause error) error {
	wider := "DECIMAL(65,0)"
	if _, fraction := errors.AsType[*column.ScaleError](cause); fraction {
		wider = "DOUBLE PRECISION"
	}
	return fmt.Errorf("%s %w, and %s %w: widen its column, as with %s, and run again",
		s.Name, cause, m.table.Label, errOutgrown, m.alter(m.table.Alter.Retype, s.Name, wider))
}

// alter returns an ALTER TABLE whose clause is a format for a column and a type.
func (m *Mapper) alter(clause, name, declared string) string {
	quote := m.table.Alter.Quote
	name = quote + strings.ReplaceAll(name, quote, quote+quote) + quote
	return "ALTER TABLE " + m.table.Alter.Table + " " + fmt.Sprintf(clause, name, declared)
}

// CheckWeight reports whether the table can take the rows of a program that answers bare numbers.
func (m *Mapper) CheckWeight(h *record.Header) error {
	p, err := m.match(h)
	if err == nil && slices.Contains(p.unused, "weight") {
		return job.Usagef("the program answered a bare number, and %s has no column weight: "+
			"name its column with --map COLUMN=weight, or answer an object; the columns are %s",
			m.table.Label, phrase.List(m.names.all))
	}
	return err
}

// AllComputed reports whether Towline made all the fields, as it does for a program's bare numbers.
func (s *Survey) AllComputed() bool {
	return !slices.ContainsFunc(s.Fields, func(p *profile) bool { return !p.Computed })
}

// Named returns a column without a type for each field.
func (s *Survey) Named() (columns []column.Column) {
	for _, p := range s.Fields {
		columns = append(columns, column.Column{Name: p.Name})
	}
	return columns
}
