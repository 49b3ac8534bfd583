package source

import (
	"slices"
	"strconv"
	"strings"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
)

// columns is --columns.
type columns struct {
	names []string
	picks []int // each name's position in a row, from 0
	width int   // how many fields a row has; 0 if the flag names only some
}

func parseColumns(flag string) (columns, error) {
	var c columns
	if flag == "" {
		return c, nil
	}
	parts := strings.Split(flag, ",")
	numbered := strings.Contains(flag, "=")
	if !numbered {
		c.width = len(parts)
	}
	seen := map[string]bool{}
	for i, part := range parts {
		name, number, _ := strings.Cut(part, "=")
		name = strings.TrimSpace(name)
		if numbered {
			position, err := strconv.Atoi(strings.TrimSpace(number))
			if err != nil || position < 1 || name == "" {
				return c, job.Usagef("--columns: %q is not NAME=POSITION; "+
					"write sku=1,price=7 (positions start at 1), or sku,name,price", part)
			}
			i = position - 1
		}
		if name == "" {
			continue
		}
		if seen[record.Fold(name)] {
			return c, job.Usagef("--columns names %q twice", name)
		}
		seen[record.Fold(name)] = true
		c.names, c.picks = append(c.names, name), append(c.picks, i)
	}
	if len(c.names) == 0 {
		return c, job.Usagef("--columns names no field")
	}
	return c, nil
}

// namedTable applies --columns. Unless the first row is stated to be a header, only one that has those
// very names is: any other, however much it looks like one, may be a record.
func namedTable(rows []headRow, named columns, stated bool) table {
	t := table{fields: named.names, summary: "no header"}
	if len(named.names) != named.width {
		t.picks = named.picks
	} else {
		t.cells = named.names
	}
	if len(rows) == 0 {
		return t
	}
	at := slices.IndexFunc(rows, named.heads)
	switch first, _ := findHeader(rows); {
	case stated:
		t.setHeader(rows, 0)
	case at >= 0 && named.areTitles(rows, at, first):
		t.setHeader(rows, at)
		t.guessTitles(rows)
	case at >= 0 && len(named.names) > 1: // a second file's, joined to the first
		t.cells = rows[at].cells
	case standsOut(rows[first:]):
		t.hintf("line %d looks like a header, and is read as a record; if it is one, add --header-line %[1]d",
			rows[first].line)
	}
	return t
}

// areTitles reports whether the rows above the one at at, which has the names, are no records.
// Found is where the header would be without --columns.
func (c columns) areTitles(rows []headRow, at, found int) bool {
	lone, plain := len(c.names) == 1, standsOut(rows[at:])
	if at > 0 && lone && !plain { // one word below others may be just a value
		return false
	}
	return !slices.ContainsFunc(rows[:at], func(r headRow) bool {
		switch {
		case r.filled < rows[at].filled:
			return false
		case lone:
			return true
		case !slices.ContainsFunc(r.cells, isValue): // right above a header, it may name groups of columns
			return at > 1 && !plain
		}
		// A few labels with their values may stand apart from the table, unless they start as its records do.
		return !plain || found != at || at >= maxPreamble || shapeOf(r.cell(0)) == shapeOf(rows[at+1].cell(0))
	})
}

// heads reports whether a row has most of the names, each in its place.
func (c columns) heads(row headRow) bool {
	same := 0
	for i, name := range c.names {
		if cell := row.cell(c.picks[i]); len(cell) < 2*len(name)+8 && record.Fold(cell) == record.Fold(name) {
			same++
		}
	}
	return 2*same > len(c.names)
}
