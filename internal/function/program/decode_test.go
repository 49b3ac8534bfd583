package program

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
)

// standard reads JSON with the standard library, which is the model here.
func standard(text []byte) (v any, ok bool) {
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	return v, json.Valid(text) && d.Decode(&v) == nil
}

// rowsOf returns the rows that a line stands for, and whether it is an answer.
func rowsOf(line []byte) (rows []map[string]any, ok bool) {
	v, ok := standard(line)
	list, isList := v.([]any)
	if number, is := v.(json.Number); is {
		list = []any{map[string]any{"weight": number}}
	} else if !isList && v != nil {
		list = []any{v}
	}
	for _, element := range list {
		row, is := element.(map[string]any)
		rows, ok = append(rows, row), ok && is
	}
	return rows, ok
}

func sameValue(got record.Value, want any) bool {
	switch got.Kind {
	case record.Null:
		return want == nil
	case record.Text:
		return want == string(got.Data)
	case record.Bytes:
		object, _ := want.(map[string]any)
		return len(object) == 1 && object[base64Name] != nil
	default:
		v, ok := standard(got.Data)
		return ok && reflect.DeepEqual(v, want)
	}
}

// Whatever a program prints, in whatever pieces, a record gets the rows of its own line or none.
func FuzzAnswers(f *testing.F) {
	for _, seed := range []string{
		"42\n-1.5e3\nnull\n[]\n007", `{"_line":1,"a":"\u00e9\n"}` + "\r\n\n" + `[{"_line":2.0,"a":null},{"_line":2,"b":[1, {}]}]`,
		`{"_reject":"why"}` + "\n" + `{"_reject":false,"_file":"x","b":{"_base64":"AP8="}}`, `{"_line":2}` + "\n" + `{"_line":1}`,
		"\ufeff\x1b[1;39m{\x1b[0m\"a\":true}", `{"a":1,"a":2}` + "\n{\"a\":\"\xe9\"}", "[{},1]\n[{}] x\n{\n", "1\n{\"weight\":2}\n3",
	} {
		f.Add([]byte(seed), uint8(3))
	}
	f.Fuzz(func(t *testing.T, printed []byte, piece uint8) {
		p := New(job.Function{Exec: "f"}, job.Target{}, zerolog.Nop())
		defer p.Close()
		for part := range slices.Chunk(printed, int(piece)+1) {
			p.output.took(copy(p.output.room(), part))
		}
		p.output.finish()

		var lines [][]byte
		var records []*record.Record
		header := &record.Header{}
		for line := range bytes.SplitSeq(bytes.Clone(printed), []byte("\n")) {
			if line = bytes.TrimSpace(bytes.TrimPrefix(withoutColours(line), []byte("\ufeff"))); len(line) > 0 {
				lines, records = append(lines, line), append(records, &record.Record{Line: int64(len(lines) + 1), Header: header})
			}
		}
		if len(lines) == 0 {
			return
		}
		answers, _, err := p.decoder.answers(p, records)
		malformed := slices.ContainsFunc(lines, func(line []byte) bool { _, ok := rowsOf(line); return !ok })
		switch {
		case err != nil && (malformed || strings.Contains(err.Error(), record.LineField)):
			return
		case err != nil || malformed || len(answers) != len(lines):
			t.Fatalf("%d answers to %d lines, malformed: %t, error: %v", len(answers), len(lines), malformed, err)
		}
		for i, a := range answers {
			if a.Reject == "" {
				checkAnswer(t, a, lines[i], records[i].Line)
			}
		}
	})
}

func checkAnswer(t *testing.T, a Answer, line []byte, number int64) {
	t.Helper()
	want, _ := rowsOf(line)
	if len(a.Rows) != len(want) || !utf8.Valid(line) {
		t.Fatalf("%q gave %d rows", line, len(a.Rows))
	}
	for i, row := range a.Rows {
		if echo, is := want[i][record.LineField].(json.Number); is && !sameLine([]byte(echo), number) || row.Line != number {
			t.Fatalf("%q became the answer for line %d", line, number)
		}
		if why := want[i][rejectName]; why != nil && why != false {
			t.Fatalf("%q is no reject", line)
		}
		for j, v := range row.Values {
			name := row.Header.Fields[j].Name
			if value, has := want[i][name]; has != (v.Kind != record.Absent) || has && !sameValue(v, value) {
				t.Fatalf("%q gave %s = %q", line, name, v.Data)
			}
			delete(want[i], name)
		}
		for name := range want[i] {
			if _, reserved := roles[name]; !reserved {
				t.Fatalf("%q lost %s", line, name)
			}
		}
	}
}
