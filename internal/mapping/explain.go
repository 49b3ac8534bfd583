package mapping

import (
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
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
		case s.scope.State == row.Present:
			fills[i] = "--scope"
		case from >= 0 && h.Fields[from].Computed:
			fills[i] = "(computed)"
		case from >= 0:
			fills[i] = h.Fields[from].Name
		}
	}
	return fills, nil
}
