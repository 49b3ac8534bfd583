package cli

import (
	"os"
	"strings"
	"testing"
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
		if status, said := streamerSays(args); status != exitUsage || !strings.Contains(said, want) {
			t.Errorf("%s: status %d and %q, want %q", args, status, said, want)
		}
	}
}

func TestMistakesInAFeedAreExplained(t *testing.T) {
	t.Chdir(t.TempDir())
	for setting, want := range map[string]string{
		"tabel: x":         `f:5: a feed has no option "tabel"; did you mean table?`,
		"restart: true":    `f:5: a feed has no option "restart"; `,
		"nats: nats://a":   `f:5: a feed has no option "nats"; `,
		"discard: yes":     "f:5: discard takes true or false",
		"table: [a, b]":    "f:5: table takes one value",
		"db: mysql://shop": "is not of the form",
	} {
		text := "feeds:\n  a:\n    schedule: '@daily'\n    source: a.csv\n    " + setting
		if err := os.WriteFile("f", []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		name, _, _ := strings.Cut(setting, ":")
		status, said := streamerSays("serve f --once --join-file join")
		if status != exitUsage || !strings.Contains(said, want) || strings.Contains(said, "mean "+name+"?") {
			t.Errorf("%s: status %d and %q, want %q", setting, status, said, want)
		}
	}
}

func streamerSays(args string) (status int, said string) {
	var stderr strings.Builder
	root := Streamer()
	root.SetErr(&stderr)
	status = Main(root, strings.Fields(args))
	return status, stderr.String()
}
