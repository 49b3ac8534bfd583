package formats_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
	. "github.com/towline/towline/internal/source/sourcetest"
)

func TestLimitsFromBothSides(t *testing.T) {
	numbered := func(form, between string, n int) string {
		parts := make([]string, n)
		for i := range parts {
			parts[i] = fmt.Sprintf(form, i)
		}
		return strings.Join(parts, between)
	}
	for _, limit := range []struct {
		file, says string
		most       int
		content    func(n int) string
	}{
		{"fields.csv", "limit of 4096 fields", source.MaxFields,
			func(n int) string { return numbered("c%d", ",", n) + "\n" + numbered("%d", ",", n) }},
		{"fields.jsonl", "limit of 4096 fields", source.MaxFields,
			func(n int) string { return "{" + numbered(`"c%d":1`, ",", n) + "}" }},
		{"fields.xml", "limit of 4096 fields", source.MaxFields,
			func(n int) string { return "<i>" + numbered("<c%d/>", "", n) + "</i>" }},
		{"depth.xml", "limit of 100", 100, func(n int) string {
			return "<i>" + strings.Repeat("<a>", n-1) + strings.Repeat("</a>", n-1) + "</i>"
		}},
		{"depth.jsonl", "max depth", 10_000,
			func(n int) string { return `{"a":` + strings.Repeat("[", n-1) + strings.Repeat("]", n-1) + "}" }},
		// An empty frame whose header asks for a window of 2^n bytes.
		{"window.zst", "limit of 128 MiB", 27,
			func(n int) string { return "\x28\xb5\x2f\xfd" + string([]byte{0, byte(n-10) << 3, 1, 0, 0}) }},
	} {
		t.Run(limit.file, func(t *testing.T) {
			var reading job.Reading
			if strings.HasSuffix(limit.file, ".xml") {
				reading.Record = "i"
			}
			at, past := ReadStream(t, limit.file, limit.content(limit.most), reading),
				ReadStream(t, limit.file, limit.content(limit.most+1), reading)
			if at.Err != nil || strings.Contains(fmt.Sprint(at.Records), "rejected") {
				t.Errorf("at the limit: %.200q, %v", at.Records, at.Err)
			}
			if !strings.Contains(fmt.Sprint(past.Records, past.Err), limit.says) {
				t.Errorf("past the limit: %.200q, %v", past.Records, past.Err)
			}
		})
	}
}
