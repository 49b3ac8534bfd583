package formats_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
	. "github.com/towline/towline/internal/source/sourcetest"
)

// FuzzAnyFile checks that nothing panics or hangs, and that cuts hold the records they count.
func FuzzAnyFile(f *testing.F) {
	names := []string{"a.txt", "a.csv", "a.jsonl", "a.json", "a.xml"}
	for i, name := range names {
		f.Add(uint8(i), ThreeRecords[name])
	}
	f.Add(uint8(25), "a,b,c\nx\\,,\"y\\\"\",1\nz,\\\n,2\nA,B,C\nSUM,,3\nv,w,4\nTotal,,9\nno tax\n")
	f.Add(uint8(len(names)),
		`<c r="B2" s="1"><v>1.5</v></c><c t="s"><v>2</v></c><c t="inlineStr"><is><t>_x0041_</t></is></c>`)
	readings := []job.Reading{
		{}, {Columns: "a,b"}, {Columns: "a=2", Delimiter: "||"}, {Paths: []string{"a.0", "b"}},
		{Escape: "backslash"}, {Quote: "none", HeaderLine: 2}, {Escape: "backslash", Delimiter: "||"},
	}
	f.Fuzz(func(t *testing.T, choice uint8, content string) {
		formats := append(slices.Clip(names), "a.xlsx")
		name, reading := formats[int(choice)%len(formats)], readings[int(choice)/len(formats)%len(readings)]
		if name == "a.xlsx" {
			content = Handmade(t, "", content)
		}
		whole := Read(t, StreamOf(t, name, strings.NewReader(content), reading), job.Watermark{}, WholeCuts)
		single := Read(t, StreamOf(t, name, strings.NewReader(content), reading), job.Watermark{},
			source.Limit{Records: 1})
		if whole.Err == nil {
			Must(t, single.Err)
			WantLines(t, single.Records, whole.Records...)
		}
	})
}
