package header

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
)

// Columns is --columns.
type Columns struct {
	Names []string
	picks []int // each name's position in a row, from 0
	Width int   // how many fields a row has; 0 if the flag names only some
}

// ParseColumns reads "sku,name,price" or "sku=1,price=7".
func ParseColumns(flag string) (Columns, error) {
	var c Columns
	if flag == "" {
		return c, nil
	}
	parts := strings.Split(flag, ",")
	numbered := strings.Contains(flag, "=")
	if !numbered {
		c.Width = len(parts)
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
		c.Names, c.picks = append(c.Names, name), append(c.picks, i)
	}
	if len(c.Names) == 0 {
		return c, job.Usagef("--columns names no field")
	}
	return c, nil
}

// namedTable applies --columns. Unless the first row is stated to be a header, only one that has those
// very names is: any other, however much it looks like one, may be a record.
func namedTable(rows []Row, named Columns, stated bool) Table {
	t := Table{Fields: named.Names, Named: named, summary: "no header"}
	if len(named.Names) != named.Width {
		t.Picks = named.picks
	} else {
		t.Cells = named.Names
	}
	if len(rows) == 0 {
		return t
	}
	at := slices.IndexFunc(rows, named.heads)
	switch first, _ := firstBelowTitles(rows); {
	case stated:
		t.setHeader(rows, 0)
	case at >= 0 && named.areTitles(rows, at, first):
		t.setHeader(rows, at)
		t.guessTitles(rows)
	case at >= 0 && len(named.Names) > 1: // a second file's, joined to the first
		t.Cells = rows[at].Cells
	case IsPlainHeader(rows[first:]):
		t.hintf("line %d looks like a header, and is read as a record; if it is one, add --header-line %[1]d",
			rows[first].Line)
	}
	if t.Picks != nil {
		t.positions = t.describePositions(rows)
	}
	return t
}

// describePositions returns the header's names for the picked fields or, with no header, the width of the rows.
func (t *Table) describePositions(rows []Row) string {
	if t.Skipped == 0 {
		widest := slices.MaxFunc(rows, func(a, b Row) int { return len(a.Cells) - len(b.Cells) })
		return fmt.Sprintf("rows of %d fields", len(widest.Cells))
	}
	var names []string
	for _, at := range t.Picks {
		names = append(names, strconv.Quote(strings.ToLower(rows[t.HeaderAt].cell(at))))
	}
	return strings.Join(names, ", ")
}

// areTitles reports whether the rows above the one at at, which has the names, are no records.
// Found is where the header would be without --columns.
func (c Columns) areTitles(rows []Row, at, found int) bool {
	lone, plain := len(c.Names) == 1, IsPlainHeader(rows[at:])
	if at > 0 && lone && !plain { // one word below others may be just a value
		return false
	}
	return !slices.ContainsFunc(rows[:at], func(r Row) bool {
		switch {
		case r.Filled < rows[at].Filled:
			return false
		case lone:
			return true
		case !slices.ContainsFunc(r.Cells, isValue): // right above a header, it may name groups of columns
			return at > 1 && !plain
		}
		// A few labels with their values may stand apart from the table, unless they start as its records do.
		return !plain || found != at || at >= maxPreamble || shapeOf(r.cell(0)) == shapeOf(rows[at+1].cell(0))
	})
}

// heads reports whether a row has most of the names, each in its place.
func (c Columns) heads(row Row) bool {
	same := 0
	for i, name := range c.Names {
		if cell := row.cell(c.picks[i]); len(cell) < 2*len(name)+8 && record.Fold(cell) == record.Fold(name) {
			same++
		}
	}
	return 2*same > len(c.Names)
}
