package streamer

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/phrase"
	"github.com/towline/towline/internal/plan"
	"github.com/towline/towline/internal/row"
)

const (
	// An example shows this many columns beside its key, and this many bytes of each value.
	exampleColumns = 6
	exampleBytes   = 40
)

// describeExample puts a row of a plan into words: its key, then its values or what changes.
func describeExample(table job.Table, e plan.Example) job.PreviewExample {
	described := job.PreviewExample{Fate: e.Fate, Place: fmt.Sprintf("%s:%d", e.Source, e.Line), Text: e.Reason}
	if e.Fate == job.Rejected {
		return described
	}
	cells, stored := e.Cells.Split(nil), e.Stored.Split(nil)
	var values []string
	for at, cell := range cells {
		name := table.Columns[at].Name
		switch {
		case cell.State == row.Absent || slices.Contains(table.Key, at):
		case e.Fate == job.New || e.Fate == job.Changed && stored == nil:
			values = append(values, name+" "+describeCell(table, at, cell))
		case e.Fate == job.Changed && (cell.State != stored[at].State || !bytes.Equal(cell.Data, stored[at].Data)):
			values = append(values, name+" "+describeCell(table, at, stored[at])+" → "+describeCell(table, at, cell))
		}
	}
	if len(values) > exampleColumns {
		values = append(values[:exampleColumns], fmt.Sprintf("and %d more", len(values)-exampleColumns))
	}
	if e.Reason != "" {
		values = append(values, e.Reason)
	}
	key := describeKey(table, table.AppendKey(nil, cells))
	described.Text = strings.Trim(key+": "+strings.Join(values, ", "), ": ")
	return described
}

func describeKey(table job.Table, key row.Cells) string {
	if !key.Holds(len(table.Key)) {
		return ""
	}
	var parts []string
	for i, cell := range key.Split(nil) {
		parts = append(parts, table.Columns[table.Key[i]].Name+" "+describeCell(table, table.Key[i], cell))
	}
	return strings.Join(parts, ", ")
}

func describeCell(table job.Table, at int, cell row.Cell) string {
	switch cell.State {
	case row.Absent:
		return "…"
	case row.Null:
		return "NULL"
	}
	text := phrase.Clip(cellText(table, at, cell), exampleBytes)
	if _, err := strconv.ParseFloat(text, 64); err == nil || at >= table.Width() {
		return text
	}
	return strconv.Quote(text)
}

func cellText(table job.Table, at int, cell row.Cell) []byte {
	if at >= table.Width() && cell.State == row.Present {
		rows, _ := row.List(cell.Data).Elements() // a writer reports a malformed one
		return []byte(english.Plural(len(rows), "row", ""))
	}
	if table.Columns[at].Type.Kind == column.Vector && cell.State == row.Present {
		return column.VectorValue(nil, cell.Data).Data
	}
	return cell.Data
}
