package parquet_test

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"math/big"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/formats"
	. "github.com/towline/towline/internal/source/sourcetest"
)

// exact decodes JSON, with each number in a form that is equal for equal values.
func exact(t *testing.T, text []byte) any {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var value any
	Must(t, decoder.Decode(&value))
	return withRatios(value)
}

func withRatios(value any) any {
	switch value := value.(type) {
	case json.Number:
		ratio, _ := new(big.Rat).SetString(string(value))
		return json.Number(ratio.RatString())
	case []any:
		for i := range value {
			value[i] = withRatios(value[i])
		}
	case map[string]any:
		if text, isBytes := value[record.Base64Field]; isBytes {
			return text
		}
		for name := range value {
			value[name] = withRatios(value[name])
		}
	}
	return value
}

func valueOf(t *testing.T, v record.Value) any {
	switch v.Kind {
	case record.Null:
		return nil
	case record.Text, record.Time:
		return string(v.Data)
	case record.Bytes:
		return base64.StdEncoding.EncodeToString(v.Data)
	}
	return exact(t, v.Data)
}

// readFrom checks a source's records from a watermark on, and returns the watermarks.
func readFrom(t *testing.T, src source.Source, from job.Watermark, want [][]byte) (marks []job.Watermark) {
	t.Helper()
	r, err := src.Open(t.Context(), from)
	Must(t, err)
	defer r.Close()
	parser, err := formats.NewParser(r.Layout())
	Must(t, err)
	for cut := (source.Cut{}); !cut.Watermark.Done; marks = append(marks, cut.Watermark) {
		cut, err = r.Cut(t.Context(), source.Limit{Records: len(want)/7 + 1, Bytes: 1 << 30})
		Must(t, err)
		records, err := parser.Parse(cut.Data, cut.Line)
		Must(t, err)
		if from.Records > 0 { // the last watermark's hash covers the others
			records = records[:min(len(records), 1)]
		}
		for _, each := range records {
			fields := exact(t, want[each.Line-1]).(map[string]any)
			if each.Reject != "" || len(each.Values) != len(fields) {
				t.Fatalf("got %s, want %s", Show(&each), want[each.Line-1])
			}
			for i, field := range each.Header.Fields {
				if got := valueOf(t, each.Values[i]); !reflect.DeepEqual(got, fields[field.Name]) {
					t.Fatalf("row %d has %s = %#v, want %#v", each.Line, field.Name, got, fields[field.Name])
				}
			}
		}
	}
	if last := marks[len(marks)-1]; last.Records != int64(len(want)) {
		t.Fatalf("got %d of %d rows", last.Records, len(want))
	}
	return marks
}

// testdata/make.py writes the files, and says how to check larger ones.
func TestValuesAreThoseThatTheirWritersReadBack(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(cmp.Or(os.Getenv("TOWLINE_TEST_PARQUET"), "testdata"), "*.parquet"))
	if len(paths) == 0 {
		t.Fatal("there are no files")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(strings.TrimSuffix(path, "parquet") + "jsonl")
			Must(t, err)
			src, want := Find(t, job.Reading{}, path)[0], slices.Collect(bytes.Lines(text))
			marks := readFrom(t, src, job.Watermark{}, want)
			for _, mark := range marks {
				rest := readFrom(t, src, mark, want)
				WantLines(t, []string{string(rest[len(rest)-1].State)}, string(marks[len(marks)-1].State))
			}
		})
	}
}
