package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/towline/towline/internal/job"
)

// streamOf returns a source that can be read once, as standard input can.
func streamOf(t testing.TB, name string, stream io.Reader, reading job.Reading) Source {
	t.Helper()
	o, err := newOptions(reading)
	must(t, err)
	f := finder{options: o, names: map[string]bool{}}
	must(t, f.addStream(t.Context(), name, name, func(context.Context) (io.ReadCloser, int64, error) {
		return io.NopCloser(stream), -1, nil
	}))
	t.Cleanup(func() { must(t, f.found[0].Close()) })
	return f.found[0]
}

var threeRecords = map[string]string{
	"a.txt":   "a\r\n\nc",
	"a.csv":   "Title\n\na,b\r\n\"x\ny\",1\r\n\r\n\"z\"\"\",2\r\nw,3\r\n,\r\n",
	"a.jsonl": "{\"a\":1}\n\n{\"a\":2}\n{\"b\":3}\n\n",
	"a.json":  `{"n":123,"in":[{"a":"\\"},{"a":[2]},{"b":3}],"z":true}`,
	"a.xml":   `<?xml version="1.0"?><r><!-- c --><i a="1"/><i><b><![CDATA[</i>]]></b></i><i a="3"></i></r>`,
}

func TestResumeAtEveryRecord(t *testing.T) {
	for name, content := range threeRecords {
		whole := read(t, sourceOf(t, name, content, job.Reading{}), job.Watermark{}, Limit{Records: 1, Bytes: 1})
		if whole.err != nil || len(whole.records) != 3 {
			t.Fatalf("%s gave %q, %v", name, whole.records, whole.err)
		}
		for _, mark := range whole.marks {
			for _, source := range []Source{
				sourceOf(t, name, content, job.Reading{}),
				sourceOf(t, name+".gz", gzipped(t, content), job.Reading{}),
				streamOf(t, name, iotest.OneByteReader(strings.NewReader(content)), job.Reading{}),
			} {
				rest := read(t, source, mark, wholeCuts)
				must(t, rest.err)
				wantLines(t, rest.records, whole.records[mark.Records:]...)
				wantLines(t, []string{string(rest.last().State)}, string(whole.last().State))
			}
		}
	}
}

func TestFileThatChanged(t *testing.T) {
	for _, e := range []struct{ name, before, after, gained string }{
		{"a.txt", "a\n", "a\nb\n", "2: text=b"},
		{"a.txt", "a", "a\r\nb", "2: text=b"},
		{"a.txt", "", "b", "1: text=b"},
		{"a.txt", "a", "ab\n", ""},
		{"a.txt", "a\nb\n", "a\n", ""},
		{"a.txt", "a\nb\n", "c\nb\nd\n", ""},
		{"a.txt", "a\nb", "ab\n\n", ""},
		{"a.csv", "a,b\nx,1\n\n", "a,b\nx,1\n\ny,2\n", "4: a=y b=2"},
		{"a.csv", "a,b\nx,1", "a,b\nx,12\n", ""},
		{"a.csv", "a,b\nx,1\n", "b,a\nx,1\n", ""},
		{"a.json", `[{"a":1}]`, `[{"a":1},{"a":2}]`, "2: a=#2"},
		{"a.json", `[{"a":1}]`, `[{"a":2},{"a":1}]`, ""},
		{"a.xml", `<r n="1"><i a="1"/></r>`, `<r n="2"><i a="1"/><i a="2"/></r>`, "2: a=2"},
	} {
		first := read(t, sourceOf(t, e.name, e.before, job.Reading{}), job.Watermark{}, wholeCuts)
		must(t, first.err)
		second := read(t, sourceOf(t, e.name, e.after, job.Reading{}), first.last(), wholeCuts)
		if errors.Is(second.err, ErrChanged) != (e.gained == "") || strings.Join(second.records, "") != e.gained {
			t.Errorf("%q, then %q: got %q, %v", e.before, e.after, second.records, second.err)
		}
	}
}

// endless repeats one byte.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestRecordPastTheLimit(t *testing.T) {
	for name, e := range map[string]struct{ start, want string }{
		"a.txt":  {"a\n", "a.txt:2: the record is longer than the limit of 64 MiB"},
		"a.csv":  {"a\nb\n\"", "a.csv:3: a quote opens here"},
		"a.json": {"[{},\n{\"a\":\"", "a.json:2: the record is longer"},
		"a.xml":  {"<r><i a='1'/><i a='2'/>\n<i>", "a.xml:2: the record is longer"},
	} {
		source := streamOf(t, name, io.MultiReader(strings.NewReader(e.start), endless('x')), job.Reading{})
		wantError(t, read(t, source, job.Watermark{}, wholeCuts).err, e.want)
	}
}

func TestReadErrorIsNeverTheEnd(t *testing.T) {
	broken := errors.New("the disk is gone")
	for name, content := range threeRecords {
		for at := range len(content) + 1 {
			stream := io.MultiReader(strings.NewReader(content[:at]), iotest.ErrReader(broken))
			if got := read(t, streamOf(t, name, stream, job.Reading{}), job.Watermark{}, wholeCuts); !errors.Is(got.err, broken) {
				t.Errorf("%q gave %q, %v", content[:at], got.records, got.err)
			}
		}
	}
}

func TestSlowSourceGivesWhatHasCome(t *testing.T) {
	for name, parts := range map[string][2]string{
		"a.txt":  {"a\nb", "\n"},
		"a.csv":  {"a\nx\ny", "\n"},
		"a.json": {`[{"a":1},{"a"`, `:2}]`},
		"a.xml":  {`<r><i a="1"/><i`, ` a="2"/></r>`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			from, to := io.Pipe()
			defer to.Close()
			go func() { _, _ = io.WriteString(to, parts[0]) }()
			r, err := streamOf(t, name, from, job.Reading{}).Open(t.Context(), job.Watermark{})
			must(t, err)
			defer r.Close()
			first, err := r.Cut(t.Context(), wholeCuts)
			must(t, err)

			ctx, cancel := context.WithTimeout(t.Context(), 2*linger)
			defer cancel()
			if _, err := r.Cut(ctx, wholeCuts); !errors.Is(err, context.DeadlineExceeded) {
				t.Fatalf("half a record gave %v", err)
			}
			go func() { _, _ = io.WriteString(to, parts[1]) }()
			second, err := r.Cut(t.Context(), wholeCuts)
			must(t, err)
			if first.Records != 1 || second.Records != 1 || second.Watermark.Done {
				t.Fatalf("got %+v, then %+v", first, second)
			}
		})
	}
}

func TestOpenEndsWithItsContext(t *testing.T) {
	from, to := io.Pipe()
	defer to.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := streamOf(t, "-", from, job.Reading{}).Open(ctx, job.Watermark{}); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func TestKeep(t *testing.T) {
	var content strings.Builder
	for i := range 6000 {
		fmt.Fprintf(&content, "%01000d\n", i) // more than a spool holds in memory
	}
	want := load(t, "a.txt", content.String(), job.Reading{})
	stream := func() Source { return streamOf(t, "-", strings.NewReader(content.String()), job.Reading{}) }

	t.Run("while a reader is open", func(t *testing.T) {
		source := stream()
		r, err := source.Open(t.Context(), job.Watermark{})
		must(t, err)
		defer r.Close()
		_, err = r.Sample(t.Context())
		must(t, err)
		must(t, source.Keep(t.Context()))
		wantLines(t, read(t, source, job.Watermark{}, wholeCuts).records, want.records...)
		var cut Cut
		for !cut.Watermark.Done {
			cut, err = r.Cut(t.Context(), wholeCuts)
			must(t, err)
		}
		wantLines(t, []string{string(cut.Watermark.State)}, string(want.last().State))
	})
	t.Run("after a watermark did not fit", func(t *testing.T) {
		source, mark := stream(), want.last()
		mark.Records--
		if err := read(t, source, mark, wholeCuts).err; !errors.Is(err, ErrChanged) {
			t.Fatalf("got %v", err)
		}
		wantLines(t, read(t, source, job.Watermark{}, wholeCuts).records, want.records...)
	})
	t.Run("too late", func(t *testing.T) {
		source := stream()
		must(t, read(t, source, job.Watermark{}, wholeCuts).err)
		wantError(t, source.Keep(t.Context()), "only once")
		wantError(t, read(t, source, job.Watermark{}, wholeCuts).err, "only once")
	})
}

func TestCutsKeepTheirLimitAndCountProgress(t *testing.T) {
	source := sourceOf(t, "a.txt", strings.Repeat("123456789\n", 100_000), job.Reading{})
	r, err := source.Open(t.Context(), job.Watermark{})
	must(t, err)
	defer r.Close()
	for n := int64(1); n <= 4; n++ {
		cut, err := r.Cut(t.Context(), Limit{Records: 1 << 20, Bytes: 250_005})
		must(t, err)
		if len(cut.Data) != 250_000 || cut.Progress != n*source.Size()/4 || cut.Watermark.Done != (n == 4) {
			t.Fatalf("cut %d has %d bytes, progress %d and %+v", n, len(cut.Data), cut.Progress, cut.Watermark)
		}
	}
}

func TestFileThatShrinksIsNotFinished(t *testing.T) {
	source := sourceOf(t, "a.txt", "a\nb\n", job.Reading{})
	save(t, source.ID().Path, "a\n")
	wantError(t, read(t, source, job.Watermark{}, wholeCuts).err, "a.txt: the file became shorter")
}

func TestLastCutTellsOfAMissingLineEnd(t *testing.T) {
	for _, e := range []struct {
		name, content string
		want          bool
	}{
		{"a.txt", "a\nb", true},
		{"a.txt", "a\nb\r\n", false},
		{"a.txt", "", false},
		{"a.csv", "a,b\nx,1\ny,2", true},
		{"a.csv", "a,b\rx,1\ry,2\r", false},
		{"a.csv", "a,b\nx,1\n,", false},
		{"a.jsonl", "{\"a\":1}\n{\"a\":2}", true},
		{"a.jsonl", "{\"a\":1}\n ", false},
		{"a.json", `[{"a":1}]`, false},
		{"a.xml", `<r><i a="1"/><i a="2"/></r>`, false},
	} {
		r, err := sourceOf(t, e.name, e.content, job.Reading{}).Open(t.Context(), job.Watermark{})
		must(t, err)
		var cut Cut
		for !cut.Watermark.Done {
			cut, err = r.Cut(t.Context(), Limit{Records: 1, Bytes: 1})
			must(t, err)
		}
		must(t, r.Close())
		if cut.Unterminated != e.want || e.want && cut.Records == 0 {
			t.Errorf("%q ends with %+v", e.content, cut)
		}
	}
}
