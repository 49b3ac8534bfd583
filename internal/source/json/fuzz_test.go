package json_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/towline/towline/internal/job"
	. "github.com/towline/towline/internal/source/sourcetest"
)

func FuzzJSON(f *testing.F) {
	f.Add(`[{"a":"\"\\]\u00e9","b":[1, {"c":null}]},7,{"":-1.0e5,"d":true}]`)
	f.Add(`[{"a":1},{"A":2},{"Ab":3,"aB":4}]`)
	f.Fuzz(func(t *testing.T, content string) {
		got, err := FieldsOf(t, "a.json", content, job.Reading{})
		var elements []json.RawMessage
		if json.Unmarshal([]byte(content), &elements) != nil || elements == nil || !utf8.ValidString(content) {
			return
		}
		if err != nil || len(got) != len(elements) {
			t.Fatalf("got %d of %d records: %v", len(got), len(elements), err)
		}
		for i, element := range elements {
			var want map[string]json.RawMessage
			_ = json.Unmarshal(element, &want) // leaves it nil if this is not an object
			// The library forgives a repeated name and half a surrogate pair.
			strict := len(want) == bytes.Count(element, []byte{':'}) &&
				!bytes.Contains(bytes.ToLower(element), []byte(`\ud`))
			if got[i] == nil && (want == nil || !strict) {
				continue
			}
			if got[i] == nil || want == nil || len(got[i]) != len(want) {
				t.Fatalf("%s gave %q", element, got[i])
			}
			for name, raw := range want {
				var compact bytes.Buffer
				Must(t, json.Compact(&compact, raw))
				text := compact.String()
				if raw[0] == '"' {
					Must(t, json.Unmarshal(raw, &text))
				} else if text == "null" {
					text = ""
				}
				value, exact := got[i][name]
				for other, v := range got[i] { // an earlier record may have spelled the name
					if _, own := want[other]; !exact && !own &&
						strings.ToLower(other) == strings.ToLower(name) { //nolint:staticcheck // as the builder does
						value = v
					}
				}
				WantLines(t, []string{string(value.Data)}, text)
			}
		}
	})
}
