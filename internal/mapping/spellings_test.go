package mapping_test

import (
	"slices"
	"testing"

	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/record"
)

func TestSpellings(t *testing.T) {
	for _, c := range []struct {
		lines          []string
		settled, final string
		unsettled      bool
	}{
		{[]string{"12,50", "1,234"}, ",", ",", false},
		{[]string{"1.005", "n/a", "12.5"}, ".", ".", false},
		{[]string{"1", "2026-03-04"}, "", "", false},
		{[]string{"1,234"}, "", "", true},
		{[]string{"1,234|12.50"}, "", "", true},
		{[]string{"1.005", "7"}, "", ".", true},
		{[]string{"1.000", "0"}, "", ".", true},
		{[]string{"1.000", "5"}, "", "", true},
		{[]string{"$ 15.990"}, "", "", true},
		{[]string{"$ 15.990|4.5"}, "", "", true},
		{[]string{"$3.499|$41.25"}, "", ".", true},
		{[]string{"1.005|12,50"}, "", "", true},
		{[]string{"1.005|red", "2.125|blue", "3.125|1,2"}, "", ".", true},
		{[]string{"1.005", "1,005"}, "", "", true},
		{[]string{"1,5", "2,5", "3.5"}, ",", ",", false},
		{[]string{"1,5", "2,5", "3.5", "1,234"}, "", "", true},
		{append(slices.Repeat([]string{"1,5"}, 10), "3.5", "1,234"), ",", ",", false},
		{[]string{"red", "blue", "1,234"}, "", "", false},
		{[]string{"#1.234"}, "", "", false},
		{[]string{"03/04/2026", "31/12/2026"}, "dmy", "dmy", false},
		{[]string{"03/04/2026", "12/31/2026 1:00 PM"}, "mdy", "mdy", false},
		{[]string{"03/04/2026", "31/31/2026"}, "", "", true},
		{[]string{"03.04.2026"}, "", "dmy", true},
		{[]string{"03.04.2026|12.31.2026"}, "", "", true},
	} {
		var s mapping.Spellings
		for _, r := range records("a|b", c.lines...) {
			s.Add(&r)
		}
		text := func(all map[string]record.Spelling) string { return all["a"].Decimal + string(all["a"].Dates) }
		if text(s.Settled()) != c.settled || text(s.Final()) != c.final || s.Unsettled() != c.unsettled {
			t.Errorf("%q: settled %v, final %v, unsettled %v", c.lines, s.Settled(), s.Final(), s.Unsettled())
		}
	}
}

func TestGivenSpellingStands(t *testing.T) {
	var s mapping.Spellings
	for _, r := range records("a", "1,234", "1.5") {
		r.Header.Fields[0].Spelling.Decimal = ","
		s.Add(&r)
	}
	if s.Unsettled() || s.Final()["a"].Decimal != "," {
		t.Error(s.Final())
	}
}

func TestCurrenciesOfTwoFiles(t *testing.T) {
	spelling := func(values ...string) record.Spelling {
		var s mapping.Spellings
		for _, r := range records("a", values...) {
			s.Add(&r)
		}
		return s.Settled()["a"]
	}
	dollars := spelling("€1", "$1", "USD 1")
	for value, contradicts := range map[string]bool{"$2": false, "2 usd": false, "2": false, "2 €": true,
		"CAD 2": true} {
		if got := dollars.Contradicts(spelling(value)); got != contradicts {
			t.Errorf("%q contradicts %+v: %v", value, dollars, got)
		}
	}
	if dollars.Contradicts(record.Spelling{Currency: record.AnyCurrency}) {
		t.Error("any currency contradicts one")
	}
}
