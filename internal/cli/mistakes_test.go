package cli

import (
	"strings"
	"testing"

	"github.com/towline/towline/internal/feeds"
)

func TestMistakesOnTheCommandLineAreExplained(t *testing.T) {
	for args, want := range map[string]string{
		"run a --tabel x":      "there is no flag --tabel; did you mean --table?",
		"run a -table x":       "there is no flag -table; did you mean --table?",
		"run a --max_delete=5": "there is no flag --max_delete; did you mean --max-delete?",
		"run a --frobnicate":   "there is no flag --frobnicate\n",
		"run a --mode upsrt":   "--mode takes one of append upsert",
		"run a --timeout 10":   "--timeout takes a time with its unit",
		"run a --workers many": "--workers takes a whole number",
		"run a --workers 4097": "--workers must be from 0 to 4096",
		"serve":                "name one feeds file",
	} {
		var said strings.Builder
		root := Streamer()
		root.SetErr(&said)
		if status := Main(root, strings.Fields(args)); status != exitUsage || !strings.Contains(said.String(), want) {
			t.Errorf("%s: status %d and %q, want %q", args, status, &said, want)
		}
	}
}

func TestMistakesInAFeedAreExplained(t *testing.T) {
	for setting, want := range map[string]string{
		"tabel x":         `a feed has no option "tabel"; did you mean table?`,
		"restart true":    `a feed has no option "restart"; `,
		"discard yes":     "discard takes true or false",
		"db mysql://shop": "is not of the form",
	} {
		name, value, _ := strings.Cut(setting, " ")
		err := new(feedRunner).Check([]string{"a.csv"}, []feeds.Option{{Name: name, Values: []string{value}}})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "mean "+name+"?") {
			t.Errorf("%s: got %v, want %q", setting, err, want)
		}
	}
}
