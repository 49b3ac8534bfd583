// Package sourcetest reads sources for the tests of the formats, and makes sample files. Only tests import it.
package sourcetest

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/files"
	"github.com/towline/towline/internal/source/formats"
)

var WholeCuts = source.Limit{Records: 1 << 20, Bytes: 1 << 20}

func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func WantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func WantLines(t testing.TB, got []string, want ...string) {
	t.Helper()
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		t.Fatalf("got\n%.2000s\nwant\n%.2000s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func Save(t testing.TB, path, content string) string {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(path), 0o750))
	Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func Gzipped(t testing.TB, content string) string {
	t.Helper()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(content))
	Must(t, err)
	Must(t, w.Close())
	return packed.String()
}

func Find(t testing.TB, reading job.Reading, names ...string) []source.Source {
	t.Helper()
	reading.Sources = names
	found, err := files.Find(t.Context(), reading)
	Must(t, err)
	t.Cleanup(func() {
		for _, src := range found {
			Must(t, src.Close())
		}
	})
	return found
}

func SourceOf(t testing.TB, name, content string, reading job.Reading) source.Source {
	t.Helper()
	return Find(t, reading, Save(t, filepath.Join(t.TempDir(), name), content))[0]
}

// Show writes a record as `line: name=value ...`, with the kind of each value that is not text.
func Show(r *record.Record) string {
	if r.Reject != "" {
		return fmt.Sprintf("%d: rejected: %s", r.Line, r.Reject)
	}
	kinds := map[record.Kind]string{record.Null: "null", record.Number: "#", record.Bool: "?", record.Time: "@",
		record.JSON: "json:"}
	text := fmt.Sprintf("%d:", r.Line)
	for i, field := range r.Header.Fields {
		if v := r.Value(i); v.Kind != record.Absent {
			text += " " + field.Name + "=" + kinds[v.Kind] + string(v.Data)
		}
	}
	return text
}

// Result is what came of reading a source to its end or its first error.
type Result struct {
	Layout  source.Layout
	Records []string
	Marks   []job.Watermark // after each cut
	Notes   []string
	LeftOut []string
	Err     error
}

func (r Result) Last() job.Watermark { return r.Marks[len(r.Marks)-1] }

func Read(t testing.TB, src source.Source, from job.Watermark, limit source.Limit) (out Result) {
	t.Helper()
	r, err := src.Open(t.Context(), from)
	if err != nil {
		return Result{Err: err}
	}
	defer func() { Must(t, r.Close()) }()
	out.Layout = r.Layout()
	parser, err := formats.NewParser(out.Layout)
	Must(t, err)
	_, _ = r.Sample(t.Context()) // it uses up nothing, and Cut meets its error again
	for {
		cut, err := r.Cut(t.Context(), limit)
		if err != nil {
			out.Err = err
			return out
		}
		records, err := parser.Parse(cut.Data, cut.Line)
		Must(t, err)
		if len(records) != cut.Records || cut.Records > limit.Records || cut.Records == 0 && !cut.Watermark.Done {
			t.Fatalf("a cut of %d records holds %d, under %+v: %q", cut.Records, len(records), limit, cut.Data)
		}
		for i := range records {
			out.Records = append(out.Records, Show(&records[i]))
		}
		out.Marks, out.Notes = append(out.Marks, cut.Watermark), cut.Notes
		for i := range cut.LeftOut {
			out.LeftOut = append(out.LeftOut, Show(&cut.LeftOut[i]))
		}
		if cut.Watermark.Done {
			return out
		}
	}
}

// Load reads a file in whole cuts and one record at a time, which must come to the same.
func Load(t testing.TB, name, content string, reading job.Reading, evidence ...string) Result {
	t.Helper()
	src := SourceOf(t, name, content, reading)
	files.Expect(src, &source.Evidence{Names: evidence})
	whole := Read(t, src, job.Watermark{}, WholeCuts)
	single := Read(t, src, job.Watermark{}, source.Limit{Records: 1, Bytes: 1})
	if fmt.Sprint(whole.Err) != fmt.Sprint(single.Err) {
		t.Fatalf("whole cuts gave %v, and single records %v", whole.Err, single.Err)
	}
	if whole.Err == nil {
		WantLines(t, single.Records, whole.Records...)
		WantLines(t, single.LeftOut, whole.LeftOut...)
		WantLines(t, []string{string(single.Last().State)}, string(whole.Last().State))
	}
	return whole
}

// Example is a file and what must come of it: these records, or an error with these parts.
type Example struct {
	Name, File, Content string
	Reading             job.Reading
	Names               []string // the evidence
	Want, Fails         []string
}

func Check(t *testing.T, file string, examples []Example) {
	t.Helper()
	for _, e := range examples {
		t.Run(e.Name, func(t *testing.T) {
			if e.File == "" {
				e.File = file
			}
			got := Load(t, e.File, e.Content, e.Reading, e.Names...)
			if e.Fails != nil {
				WantError(t, got.Err, e.Fails...)
				return
			}
			Must(t, got.Err)
			WantLines(t, got.Records, e.Want...)
		})
	}
}
