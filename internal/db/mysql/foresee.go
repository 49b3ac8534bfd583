package mysql

import (
	"bytes"
	"context"
	"regexp"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

var checkLine = regexp.MustCompile("(?m)^  (?:CONSTRAINT `[^`]*`|`.*) CHECK (\\(.*\\)),?$")

// Checks reads the table's definition. That has them as SQL which the server reads back, and its catalog does not.
func (*dialect) Checks(ctx context.Context, q db.Querier, t *db.Table) (checks []string, err error) {
	var name, definition string
	err = q.QueryRowContext(ctx, "SHOW CREATE TABLE "+t.Name).Scan(&name, &definition)
	for _, match := range checkLine.FindAllStringSubmatch(definition, -1) {
		checks = append(checks, match[1])
	}
	return checks, err
}

// AddNumbered sends a JSON array with an array of cells for each row.
func (d *dialect) AddNumbered(s *db.Statement, columns []int, rows []row.Cells) {
	document := []byte{'['}
	for _, line := range rows {
		document = append(document, '[')
		cells := s.Head(line, columns)
		for _, at := range columns {
			if cells[at].State == row.Present {
				document, _ = jsontext.AppendQuote(document, cells[at].Data) // it fails only on what is not UTF-8
			} else {
				document = append(document, "null"...)
			}
			document = append(document, ',')
		}
		document = append(document[:len(document)-1], "],"...)
	}
	s.Add("JSON_TABLE(")
	s.Text = appendQuoted(s.Text, append(bytes.TrimSuffix(document, []byte(",")), ']'))
	s.Add(", '$[*]' COLUMNS (towline_place FOR ORDINALITY")
	for i, at := range columns {
		t := s.Table.Columns[at].Type
		if t.Kind == column.JSON {
			t = column.Type{Kind: column.Text}
		}
		if declared, err := db.DeclareType(t); err == nil && !t.Kind.IsBytes() && t.Kind != column.Bit {
			s.Add(", ", s.Table.Quoted[at], " ", declared, d.server.Load().collate(t, false),
				" PATH '$[", strconv.Itoa(i), "]'")
		}
	}
	s.Add(")) n")
}
