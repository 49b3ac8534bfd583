package program

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/towline/towline/internal/job"
)

// isAnswer is the model, by the standard library.
func isAnswer(text []byte) bool {
	var v any
	d := json.NewDecoder(bytes.NewReader(text))
	if d.UseNumber(); !json.Valid(text) || d.Decode(&v) != nil {
		return false
	}
	switch v := v.(type) {
	case nil, json.Number, map[string]any:
		return true
	case []any:
		return !slices.ContainsFunc(v, func(row any) bool { _, is := row.(map[string]any); return !is })
	}
	return false
}

// Whatever a program prints, only answers are taken, and a batch's are its elements.
func FuzzAnswers(f *testing.F) {
	for _, seed := range []string{
		"42", "-1.5e3", "null", "[]", "007", `{"_line":1,"a":"\u00e9\n"}`,
		`[{"_line":2.0,"a":null}, {"_line":2,"b":[1, {}]}]`,
		`{"_reject":"why"}`, `{"_retry":true,"after":"1"}`, "\ufeff\x1b[1;39m{\x1b[0m\"a\":true}", "{\"a\":\"\xe9\"}",
		"[{},1]", "[{}] x", "{", "[", `[null, [{"a":1}], 3]`, `[{"_line":1},{"_line":2}]`, `[1,`, `{"a"}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		if line = clean(line); len(line) == 0 || bytes.Contains(line, []byte("\n")) {
			return
		}
		var s scanner
		r := s.reply(line, false)
		if (r.fault == "") != isAnswer(line) && (r.fault == "" || !bytes.Contains(line, []byte(`"_line"`))) {
			t.Fatalf("%q: %q", line, r.fault)
		}
		if r = s.reply(line, true); r.fault != "" || r.whole {
			return
		}
		var elements []json.RawMessage
		if err := json.Unmarshal(line, &elements); err != nil || len(elements) != len(r.parts) {
			t.Fatalf("%q is a batch of %d: %v", line, len(r.parts), err)
		}
		for i, p := range r.parts {
			if !bytes.Equal(p.JSON, elements[i]) || !isAnswer(p.JSON) {
				t.Fatalf("%q has the answer %q", line, p.JSON)
			}
		}
	})
}

func TestAVersionComesFromScriptsAndNotFromData(t *testing.T) {
	t.Chdir(t.TempDir())
	for command, c := range map[string]struct {
		file   string
		counts bool
	}{
		"python3 score.py --fast":      {"score.py", true},
		`sh -c 'A=1 python3 score.py'`: {"score.py", true},
		`perl "my f.pl" | cat`:         {"my f.pl", true},
		"./tool":                       {"tool", true},
		"tee -a calls.log":             {"calls.log", false},
	} {
		var digests []string
		for _, content := range []string{"1", "2"} {
			if c.counts {
				content = "#!/bin/sh\n" + content
			}
			if err := os.WriteFile(c.file, []byte(content), 0o700); err != nil {
				t.Fatal(err)
			}
			digest, _ := Scripts(job.Code{Kind: job.Exec, Text: command})
			digests = append(digests, digest)
		}
		if (digests[0] != digests[1]) != c.counts {
			t.Errorf("%s: %q", command, digests)
		}
	}
	if digest, complete := Scripts(job.Code{Kind: job.Exec, Text: "python3 gone.py"}); digest != "" || complete {
		t.Errorf("a missing script gives %q, %t", digest, complete)
	}
}
