package function

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/record"
)

// ownPoint reports whether a number in doubt, such as "12.500", is as the program spelled it, and
// so has a decimal point. It is not if the program may have taken it from the record, or the
// source has decimal commas.
func ownPoint(doubt *column.UnsettledError, from *record.Record) bool {
	if doubt.Open != column.OpenDecimal || strings.Contains(doubt.Value, ",") {
		return false
	}
	text := []byte(strings.Trim(doubt.Value, `" -`))
	for i, field := range from.Header.Fields {
		v, mark := from.Value(i), field.Spelling.Decimal
		if mark == "," || mark == "" && v.Kind != record.Number && bytes.Contains(v.Data, text) {
			return false
		}
	}
	return true
}

// ownPoints reports whether that holds for each number in doubt of an answer.
func ownPoints(rows []record.Record, from *record.Record) bool {
	for _, row := range rows {
		for i, v := range row.Values {
			if v.Kind != record.Text {
				continue
			}
			_, err := column.Number(nil, v, row.Header.Fields[i].Spelling)
			if doubt, ok := errors.AsType[*column.UnsettledError](err); ok && !ownPoint(doubt, from) {
				return false
			}
		}
	}
	return true
}

// pointHeaders caches a header of answers with its copy, in which a point is always the decimal mark.
type pointHeaders struct{ of, copy *record.Header }

// settle gives the copy to one answer's rows.
func (p *pointHeaders) settle(rows []record.Record) {
	for i := range rows {
		if h := rows[i].Header; h != p.of || len(h.Fields) != len(p.copy.Fields) {
			p.of, p.copy = h, &record.Header{Fields: slices.Clone(h.Fields)}
			for j := range p.copy.Fields {
				if s := &p.copy.Fields[j].Spelling; s.Decimal == "" {
					s.Decimal = column.PointOnly
				}
			}
		}
		rows[i].Header = p.copy
	}
}
