package mysql

import (
	"context"
	"database/sql/driver"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

// A table's definition gives its checks as SQL that the server reads back, which its catalog does not.
var (
	checkLine = regexp.MustCompile("(?m)^  (?:CONSTRAINT `[^`]*`|`.*) CHECK (\\(.*\\)),?$")
	typeLine  = regexp.MustCompile("(?m)^  (`[^`]*`) (\\w+(?:\\([\\d,]+\\))?(?: unsigned)?)" +
		`((?: CHARACTER SET \w+)?(?: COLLATE \w+)?)`)
)

// Foresee applies a table's checks to a JSON document of the columns that they name.
func (d *dialect) Foresee(ctx context.Context, s *db.Statement, w db.Write) (suspects []int, err error) {
	var definition string
	err = s.Tx.Read(ctx, "SHOW CREATE TABLE "+w.Table.Name, nil, func(v []driver.Value) {
		definition = fmt.Sprintf("%s", v[1])
	})
	var checks []string
	for _, match := range checkLine.FindAllStringSubmatch(definition, -1) {
		checks = append(checks, match[1])
	}
	passes := strings.Join(checks, " AND ")
	columns, fields := checkedColumns(w, definition, passes)
	for first, n := 0, 0; err == nil && columns != nil && first < len(w.Rows); first += n {
		rows := w.Rows[first:]
		n = s.Fitting(len(rows), func(i int) int { return 2 * (len(rows[i]) + 3*len(columns)) })
		s.Start(w.Table, "SELECT towline_place FROM JSON_TABLE(CONVERT(x'")
		s.Text = fmt.Appendf(s.Text, "%x", document(s, columns, rows[:n]))
		s.Add("' USING utf8mb4), '$[*]' COLUMNS (towline_place FOR ORDINALITY", fields, ")) n WHERE NOT (", passes, ")")
		if len(s.Text) > d.server.Load().MaxStatement-packetSlack {
			continue
		}
		err = s.Read(ctx, func(v []driver.Value) {
			if place, _ := strconv.Atoi(fmt.Sprint(v[0])); place > 0 {
				suspects = append(suspects, first+place-1)
			}
		})
	}
	if number(err) != 0 && db.Classify(err) != db.Redo { // an old server, or a check on a column that is not sent
		return nil, nil
	}
	return suspects, err
}

// checkedColumns returns those of a write's columns that a condition names, and their fields in JSON_TABLE.
func checkedColumns(w db.Write, definition, condition string) (columns []int, fields string) {
	types := map[string]string{}
	for _, match := range typeLine.FindAllStringSubmatch(definition, -1) {
		types[match[1]] = strings.NewReplacer("enum", "text", "set", "text").Replace(match[2]) + match[3]
	}
	for _, at := range w.Columns {
		if name := w.Table.Quoted[at]; strings.Contains(condition, name) {
			fields += fmt.Sprintf(", %s %s PATH '$[%d]'", name, types[name], len(columns))
			columns = append(columns, at)
		}
	}
	return columns, fields
}

// document returns a JSON array with an array of some cells for each row.
func document(s *db.Statement, columns []int, rows []row.Cells) []byte {
	text := []byte{'['}
	for _, line := range rows {
		cells := s.Split(line)
		text = append(text, '[')
		for _, at := range columns {
			if cells[at].State != row.Present {
				text = append(text, "null,"...)
				continue
			}
			text = append(text, '"')
			for _, b := range cells[at].Data {
				if b < ' ' || b == '"' || b == '\\' {
					text = fmt.Appendf(text, `\u%04x`, b)
				} else {
					text = append(text, b)
				}
			}
			text = append(text, `",`...)
		}
		text = append(text[:len(text)-1], "],"...)
	}
	return append(text[:len(text)-1], ']')
}
