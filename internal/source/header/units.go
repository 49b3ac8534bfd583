package header

import (
	"regexp"
	"strings"
)

// isRule reports whether a row holds nothing but dashes, as SQL tools draw below a header, and as a
// row of units has for columns with none.
func isRule(row Row) bool {
	return len(row.Cells) > 1 && row.Filled > 0 && strings.Trim(strings.Join(row.Cells, ""), "-") == ""
}

// unitPattern matches what stands below a header to say what its numbers measure.
var unitPattern = regexp.MustCompile(`^(?i)(\[.*\]|\(\D*\)|(in )?(\p{Sc}|%|eur|usd|gbp|chf|[mck]?[mgl][23²³]?|t|` +
	`lbs?|oz|in|ft|m?s|min|h|days|°[cf]|k?wh?|v|pcs|pc|ea|units?|stk|stück)\.?(/\pL+)?)$`)

// isUnits reports whether the first row holds nothing but the units of the numbers below it.
func isUnits(rows []Row) bool {
	measures := false
	for i, cell := range rows[0].Cells {
		switch {
		case cell == "" || cell == "-":
		case !unitPattern.MatchString(cell):
			return false
		case holdsValues(rows[1:], i):
			measures = true
		case cell[0] != '[' && cell[0] != '(':
			return false
		}
	}
	return measures
}
