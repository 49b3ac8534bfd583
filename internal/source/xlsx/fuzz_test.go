package xlsx_test

import (
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	. "github.com/towline/towline/internal/source/sourcetest"
)

// FuzzSheet checks that cells read the same as Excel writes them and token by token, which a
// namespace prefix on every tag brings about.
func FuzzSheet(f *testing.F) {
	f.Add(`<c r="A2" s="1"><v>46022.5</v></c>`)
	f.Add(`<c r="A2" t="s"><v>2</v></c><c r="B2" t="b"><f>x</f><v>1</v></c><c s="4"/>`)
	f.Add(`<c t="inlineStr"><is><t>a_x0041_ &amp; b</t></is></c><c t="inlineStr"><is><t>plain</t></is></c>`)
	f.Fuzz(func(t *testing.T, cells string) {
		if strings.ContainsAny(cells, ":!") {
			return
		}
		prefixed := strings.NewReplacer("<c ", "<x:c ", "<v>", "<x:v>", "<is>", "<x:is>").Replace(cells)
		reading := job.Reading{Columns: "a=1,b=2"}
		usual, other := ReadStream(t, "a.xlsx", Handmade(t, "", cells), reading),
			ReadStream(t, "a.xlsx", Handmade(t, "", prefixed), reading)
		if other.Err == nil {
			Must(t, usual.Err)
			WantLines(t, usual.Records, other.Records...)
		}
	})
}
