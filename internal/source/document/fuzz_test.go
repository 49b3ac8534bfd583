package document_test

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	. "github.com/towline/towline/internal/source/sourcetest"
)

// FuzzPath checks that a path finds its value in JSON and XML, however it is written, and that any
// other path is harmless.
func FuzzPath(f *testing.F) {
	f.Add("offers", "price", uint8(1), "$.offers[9]/..0")
	f.Fuzz(func(t *testing.T, outer, inner string, choice uint8, other string) {
		if outer == "" || inner == "" ||
			strings.ContainsFunc(outer+inner, func(r rune) bool { return !unicode.IsLetter(r) }) ||
			strings.EqualFold(outer, "record") {
			return
		}
		at := int(choice & 1)
		path := fmt.Sprintf([]string{"%s.%d.%s", "%s[%d].%s", "%s/%d/%s", "$.%s[%d].%s"}[choice>>1&3], outer, at, inner)
		object, err := json.Marshal(map[string][]map[string]string{outer: {{inner: "0"}, {inner: "1"}}})
		Must(t, err)
		element := fmt.Sprintf("<record><%[1]s><%[2]s>0</%[2]s></%[1]s><%[1]s><%[2]s>1</%[2]s></%[1]s></record>", outer,
			inner)
		if xml.Unmarshal([]byte(element), new(struct{})) != nil {
			return
		}
		for name, content := range map[string]string{"a.jsonl": string(object), "a.xml": element} {
			reading := job.Reading{Paths: []string{other, path}}
			if name == "a.xml" {
				reading.Record = "record"
			}
			got, err := FieldsOf(t, name, content, reading)
			Must(t, err)
			var value record.Value
			for field, v := range got[0] {
				if strings.EqualFold(field, path) {
					value = v
				}
			}
			WantLines(t, []string{string(value.Data)}, strconv.Itoa(at))
		}
	})
}
