package cli

import (
	"strings"
	"testing"
)

func TestATableGivesUpColumnsToFit(t *testing.T) {
	for width, want := range map[int]string{
		0: "A    B  C\none  2  3\n  why\n",
		9: "A    B  C\none  2  3\n  why\n",
		8: "A    C\none  3\n  why\n",
		1: "A\none\n  why\n",
	} {
		var rows table
		rows.add(nil, "A", "B", "C")
		rows.add([]string{"why\nand more"}, "one", "2", "3")
		var got strings.Builder
		if err := rows.print(&got, width, "B", "C"); err != nil || got.String() != want {
			t.Errorf("in %d columns: got %q and %v", width, &got, err)
		}
	}
}
