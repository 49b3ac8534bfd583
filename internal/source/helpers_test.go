package source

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
)

var wholeCuts = Limit{Records: 1 << 20, Bytes: 1 << 20}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func wantLines(t testing.TB, got []string, want ...string) {
	t.Helper()
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		t.Fatalf("got\n%.2000s\nwant\n%.2000s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func save(t testing.TB, path, content string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o750))
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func gzipped(t testing.TB, content string) string {
	t.Helper()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(content))
	must(t, err)
	must(t, w.Close())
	return packed.String()
}

func find(t testing.TB, reading job.Reading, names ...string) []Source {
	t.Helper()
	reading.Sources = names
	found, err := Find(t.Context(), reading)
	must(t, err)
	t.Cleanup(func() {
		for _, source := range found {
			must(t, source.Close())
		}
	})
	return found
}

func sourceOf(t testing.TB, name, content string, reading job.Reading) Source {
	t.Helper()
	return find(t, reading, save(t, filepath.Join(t.TempDir(), name), content))[0]
}

// show writes a record as `line: name=value ...`, with the kind of each value that is not text.
func show(r *record.Record) string {
	if r.Reject != "" {
		return fmt.Sprintf("%d: rejected: %s", r.Line, r.Reject)
	}
	kinds := map[record.Kind]string{record.Null: "null", record.Number: "#", record.Bool: "?", record.Time: "@", record.JSON: "json:"}
	text := fmt.Sprintf("%d:", r.Line)
	for i, field := range r.Header.Fields {
		if v := r.Value(i); v.Kind != record.Absent {
			text += " " + field.Name + "=" + kinds[v.Kind] + string(v.Data)
		}
	}
	return text
}

// result is what came of reading a source to its end or its first error.
type result struct {
	layout  Layout
	records []string
	marks   []job.Watermark // after each cut
	notes   []string
	leftOut []string
	err     error
}

func (r result) last() job.Watermark { return r.marks[len(r.marks)-1] }

func read(t testing.TB, source Source, from job.Watermark, limit Limit) (out result) {
	t.Helper()
	r, err := source.Open(t.Context(), from)
	if err != nil {
		return result{err: err}
	}
	defer func() { must(t, r.Close()) }()
	out.layout = r.Layout()
	parser, err := NewParser(out.layout)
	must(t, err)
	_, _ = r.Sample(t.Context()) // it uses up nothing, and Cut meets its error again
	for {
		cut, err := r.Cut(t.Context(), limit)
		if err != nil {
			out.err = err
			return out
		}
		records, err := parser.Parse(cut.Data, cut.Line)
		must(t, err)
		if len(records) != cut.Records || cut.Records > limit.Records || cut.Records == 0 && !cut.Watermark.Done {
			t.Fatalf("a cut of %d records holds %d, under %+v: %q", cut.Records, len(records), limit, cut.Data)
		}
		for i := range records {
			out.records = append(out.records, show(&records[i]))
		}
		out.marks, out.notes = append(out.marks, cut.Watermark), cut.Notes
		for i := range cut.LeftOut {
			out.leftOut = append(out.leftOut, show(&cut.LeftOut[i]))
		}
		if cut.Watermark.Done {
			return out
		}
	}
}

// load reads a file in whole cuts and one record at a time, which must come to the same.
func load(t testing.TB, name, content string, reading job.Reading, evidence ...string) result {
	t.Helper()
	source := sourceOf(t, name, content, reading)
	Expect(source, Evidence{Names: evidence})
	whole := read(t, source, job.Watermark{}, wholeCuts)
	single := read(t, source, job.Watermark{}, Limit{Records: 1, Bytes: 1})
	if fmt.Sprint(whole.err) != fmt.Sprint(single.err) {
		t.Fatalf("whole cuts gave %v, and single records %v", whole.err, single.err)
	}
	if whole.err == nil {
		wantLines(t, single.records, whole.records...)
		wantLines(t, single.leftOut, whole.leftOut...)
		wantLines(t, []string{string(single.last().State)}, string(whole.last().State))
	}
	return whole
}

// example is a file and what must come of it: these records, or an error with these parts.
type example struct {
	name, file, content string
	reading             job.Reading
	names               []string // the evidence
	want, fails         []string
}

func check(t *testing.T, file string, examples []example) {
	t.Helper()
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			if e.file == "" {
				e.file = file
			}
			got := load(t, e.file, e.content, e.reading, e.names...)
			if e.fails != nil {
				wantError(t, got.err, e.fails...)
				return
			}
			must(t, got.err)
			wantLines(t, got.records, e.want...)
		})
	}
}
