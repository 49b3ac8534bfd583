package mapping

import (
	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/record"
)

// Filled returns the columns that the fields of a header fill.
func (m *Mapper) Filled(h *record.Header) ([]column.Column, error) {
	p, err := m.match(h)
	if err != nil {
		return nil, err
	}
	var filled []column.Column
	for i, field := range p.sources {
		if field >= 0 {
			filled = append(filled, m.slots[i].Column)
		}
	}
	return filled, nil
}
