package db

import (
	"regexp"
	"strconv"
	"strings"
)

// literalForm matches a number, a truth, bits or text, with any brackets and casts that a catalog puts around it.
var literalForm = regexp.MustCompile(
	`(?is)^\(*(?:([-+]?[\d.]+(?:e[-+]?\d+)?)|(true|false)|b'([01]+)'|'((?:[^']|'')*)')\)*(?:::[\w ."(,)[\]]+)*$`)

// Literal returns the text of a value that a catalog spells as SQL, with a truth as 1 or 0. It reports false for
// any other expression.
func Literal(sql string) (text string, ok bool) {
	parts := literalForm.FindStringSubmatch(sql)
	switch {
	case parts == nil:
		return "", false
	case strings.EqualFold(parts[2], "true"):
		return "1", true
	case parts[2] != "":
		return "0", true
	case parts[3] != "":
		n, err := strconv.ParseUint(parts[3], 2, 64)
		return strconv.FormatUint(n, 10), err == nil
	}
	return parts[1] + strings.ReplaceAll(parts[4], "''", "'"), true
}
