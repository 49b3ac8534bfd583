package csv

import "testing"

// A last field of "x," is closed only if the line before it ends outside of quotes, and nextRow has
// to read the whole row to tell.
func TestShortcutToARowsEndIsNeverWrong(t *testing.T) {
	d := newDialect(",", detail{})
	var try func(line string)
	try = func(line string) {
		if d.endsOutside([]byte(line)) && d.nextRow([]byte(line+`,"x,"`)).unclosed {
			t.Fatalf("%s ends inside quotes", line)
		}
		for _, c := range `a," ` {
			if len(line) < 8 {
				try(line + string(c))
			}
		}
	}
	try("")
}
