package mapping

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/phrase"
	"github.com/towline/towline/internal/record"
)

// Explain says what fills each column of the table in rows with this header: a field's name, the
// flag that gives its value, or "" for nothing.
func (m *Mapper) Explain(h *record.Header) ([]string, error) {
	p, err := m.plan(h)
	if err != nil {
		return nil, err
	}
	fills := make([]string, len(m.slots))
	for i, s := range m.slots {
		switch from := p.sources[i]; {
		case s.scoped():
			fills[i] = "--scope"
		case from >= 0 && h.Fields[from].Computed:
			fills[i] = "(computed)"
		case from >= 0:
			fills[i] = h.Fields[from].Name
		}
	}
	return fills, nil
}

// Documents returns the names by which fields fill the table's JSON columns and its child tables.
func Documents(spec job.Target, table job.Table) []string {
	var fields []string
	for at, c := range table.Columns {
		if c.Type.Kind != column.JSON {
			continue
		}
		name := c.Name
		if at >= table.Width() {
			name = spec.Children[at-table.Width()].Field
		}
		for _, pair := range spec.Map {
			if record.Fold(pair.Column) == record.Fold(c.Name) {
				name = pair.Value
			}
		}
		fields = append(fields, name)
	}
	return fields
}

// Matches reports whether any field of a header has a column, or is named by --map.
func (m *Mapper) Matches(h *record.Header) bool {
	p, err := m.match(h)
	return err != nil || slices.ContainsFunc(p.sources, func(field int) bool {
		return field >= 0 && !h.Fields[field].Computed
	})
}

var identifier = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)

// explain puts a field's name before what is wrong with its value, and the way out after it.
func explain(err error, field record.Field, columnName string) error {
	scale, rounds := errors.AsType[*column.ScaleError](err)
	if !rounds {
		return fmt.Errorf("%s %w", field.Name, err)
	}
	operand := field.Name
	switch {
	case identifier.MatchString(operand):
	case field.Computed: // field() does not see an earlier --set
		operand = record.Fold(operand)
	default:
		operand = "field(" + strconv.Quote(operand) + ")"
	}
	return fmt.Errorf("%s %w: to keep it, widen the column; to round it, add --set %s", field.Name, err,
		phrase.ShellWord(fmt.Sprintf("%s=round(%s, %d)", columnName, operand, scale.Scale)))
}
