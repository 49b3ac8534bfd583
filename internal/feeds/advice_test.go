package feeds

import (
	"strings"
	"testing"
)

func TestAnErrorsFlagsAreGivenAsKeys(t *testing.T) {
	const lead = "\nFor the feed at feeds.yaml:7, a flag is a key: "
	const once = "\nFor one run only: streamer feed run 'a b' "
	f := feed{name: "a b", path: "feeds.yaml", line: 7}
	for message, want := range map[string]string{
		"more than --max-delete 10%; give --max-delete 351": "`max-delete: 351`" + once + "--max-delete 351",
		"give --accept-changes":                             "`accept-changes: true`" + once + "--accept-changes",
		"name it with --sheet":                              "`sheet: VALUE`",
		`--exec "score --verbose" does not start`:           "",
		"run it with --restart":                             "",
	} {
		added, kept := strings.CutPrefix(f.withKeys(message), message)
		if !kept || strings.TrimPrefix(added, lead) != want {
			t.Errorf("%s: added %q, want %q", message, added, want)
		}
	}
}
