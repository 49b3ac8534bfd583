package files_test

import (
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	. "github.com/towline/towline/internal/source/sourcetest"
)

func TestKnownFormatsAreNotReadAsLines(t *testing.T) {
	zeros := strings.Repeat("\x00", 257)
	for content, what := range map[string]string{
		"\x03\x7e\x01\x1f" + zeros: "dBase", "\xd0\xcf\x11\xe0" + zeros: ".xls", Zipped(t, "a", "b"): "zip",
		"%PDF-1.7\n":        "PDF",
		zeros + "ustar\x00": "tar", "SQLite format 3\x00": "SQLite", "BZh91AY&SY": "bzip2", "PAR1\x15\x04": "Parquet",
		Gzipped(t, "\x89PNG\r\n"): "image", "\ufeff<?xml version='1.0'?>\n<yml_catalog/>": "--format xml",
	} {
		for _, reading := range []job.Reading{{}, {Fields: true}} {
			WantError(t, Load(t, "a.yml", content, reading).Err, "a.yml", what, "--format")
		}
		if got := Load(t, "a.yml", content, job.Reading{Format: "lines"}); got.Err != nil || len(got.Records) == 0 {
			t.Errorf("as lines, %s gave %q, %v", what, got.Records, got.Err)
		}
	}
	for _, content := range []string{"0\t\t\t" + strings.Repeat("x", 40), "PAR1 is a gene", "BZh", "\xff\x00\x01"} {
		Must(t, Load(t, "a.log", content, job.Reading{}).Err)
	}
}
