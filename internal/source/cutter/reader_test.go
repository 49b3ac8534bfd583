package cutter_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
	. "github.com/towline/towline/internal/source/sourcetest"
)

func TestResumeAtEveryRecord(t *testing.T) {
	for name, content := range ThreeRecords {
		whole := Read(t, SourceOf(t, name, content, job.Reading{}), job.Watermark{}, source.Limit{Records: 1, Bytes: 1})
		if whole.Err != nil || len(whole.Records) != 3 {
			t.Fatalf("%s gave %q, %v", name, whole.Records, whole.Err)
		}
		for _, mark := range whole.Marks {
			for _, src := range []source.Source{
				SourceOf(t, name, content, job.Reading{}),
				SourceOf(t, name+".gz", Gzipped(t, content), job.Reading{}),
				StreamOf(t, name, iotest.OneByteReader(strings.NewReader(content)), job.Reading{}),
			} {
				rest := Read(t, src, mark, WholeCuts)
				Must(t, rest.Err)
				WantLines(t, rest.Records, whole.Records[mark.Records:]...)
				WantLines(t, []string{string(rest.Last().State)}, string(whole.Last().State))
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
		first := Read(t, SourceOf(t, e.name, e.before, job.Reading{}), job.Watermark{}, WholeCuts)
		Must(t, first.Err)
		second := Read(t, SourceOf(t, e.name, e.after, job.Reading{}), first.Last(), WholeCuts)
		if errors.Is(second.Err, source.ErrChanged) != (e.gained == "") ||
			strings.Join(second.Records, "") != e.gained {
			t.Errorf("%q, then %q: got %q, %v", e.before, e.after, second.Records, second.Err)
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
		src := StreamOf(t, name, io.MultiReader(strings.NewReader(e.start), endless('x')), job.Reading{})
		WantError(t, Read(t, src, job.Watermark{}, WholeCuts).Err, e.want)
	}
}

func TestReadErrorIsNeverTheEnd(t *testing.T) {
	broken := errors.New("the disk is gone")
	for name, content := range ThreeRecords {
		for at := range len(content) + 1 {
			stream := io.MultiReader(strings.NewReader(content[:at]), iotest.ErrReader(broken))
			if got := Read(t, StreamOf(t, name, stream, job.Reading{}), job.Watermark{}, WholeCuts); !errors.Is(got.Err,
				broken) {
				t.Errorf("%q gave %q, %v", content[:at], got.Records, got.Err)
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
			r, err := StreamOf(t, name, from, job.Reading{}).Open(t.Context(), job.Watermark{})
			Must(t, err)
			defer r.Close()
			first, err := r.Cut(t.Context(), WholeCuts)
			Must(t, err)

			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
			defer cancel()
			if _, err := r.Cut(ctx, WholeCuts); !errors.Is(err, context.DeadlineExceeded) {
				t.Fatalf("half a record gave %v", err)
			}
			go func() { _, _ = io.WriteString(to, parts[1]) }()
			second, err := r.Cut(t.Context(), WholeCuts)
			Must(t, err)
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
	if _, err := StreamOf(t, "-", from, job.Reading{}).Open(ctx, job.Watermark{}); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func TestKeep(t *testing.T) {
	var content strings.Builder
	for i := range 6000 {
		fmt.Fprintf(&content, "%01000d\n", i) // more than a spool holds in memory
	}
	want := Load(t, "a.txt", content.String(), job.Reading{})
	stream := func() source.Source { return StreamOf(t, "-", strings.NewReader(content.String()), job.Reading{}) }

	t.Run("while a reader is open", func(t *testing.T) {
		src := stream()
		r, err := src.Open(t.Context(), job.Watermark{})
		Must(t, err)
		defer r.Close()
		_, err = r.Sample(t.Context())
		Must(t, err)
		Must(t, src.Keep(t.Context()))
		WantLines(t, Read(t, src, job.Watermark{}, WholeCuts).Records, want.Records...)
		var cut source.Cut
		for !cut.Watermark.Done {
			cut, err = r.Cut(t.Context(), WholeCuts)
			Must(t, err)
		}
		WantLines(t, []string{string(cut.Watermark.State)}, string(want.Last().State))
	})
	t.Run("after a watermark did not fit", func(t *testing.T) {
		src, mark := stream(), want.Last()
		mark.Records--
		if err := Read(t, src, mark, WholeCuts).Err; !errors.Is(err, source.ErrChanged) {
			t.Fatalf("got %v", err)
		}
		WantLines(t, Read(t, src, job.Watermark{}, WholeCuts).Records, want.Records...)
	})
	t.Run("too late", func(t *testing.T) {
		src := stream()
		Must(t, Read(t, src, job.Watermark{}, WholeCuts).Err)
		WantError(t, src.Keep(t.Context()), "only once")
		WantError(t, Read(t, src, job.Watermark{}, WholeCuts).Err, "only once")
	})
}

func TestCutsKeepTheirLimitAndCountProgress(t *testing.T) {
	src := SourceOf(t, "a.txt", strings.Repeat("123456789\n", 100_000), job.Reading{})
	r, err := src.Open(t.Context(), job.Watermark{})
	Must(t, err)
	defer r.Close()
	for n := int64(1); n <= 4; n++ {
		cut, err := r.Cut(t.Context(), source.Limit{Records: 1 << 20, Bytes: 250_005})
		Must(t, err)
		if len(cut.Data) != 250_000 || cut.Progress != n*src.Size()/4 || cut.Watermark.Done != (n == 4) {
			t.Fatalf("cut %d has %d bytes, progress %d and %+v", n, len(cut.Data), cut.Progress, cut.Watermark)
		}
	}
}

func TestFileThatShrinksIsNotFinished(t *testing.T) {
	src := SourceOf(t, "a.txt", "a\nb\n", job.Reading{})
	Save(t, src.ID().Path, "a\n")
	WantError(t, Read(t, src, job.Watermark{}, WholeCuts).Err, "a.txt: the file became shorter")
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
		r, err := SourceOf(t, e.name, e.content, job.Reading{}).Open(t.Context(), job.Watermark{})
		Must(t, err)
		var cut source.Cut
		for !cut.Watermark.Done {
			cut, err = r.Cut(t.Context(), source.Limit{Records: 1, Bytes: 1})
			Must(t, err)
		}
		Must(t, r.Close())
		if cut.Unterminated != e.want || e.want && cut.Records == 0 {
			t.Errorf("%q ends with %+v", e.content, cut)
		}
	}
}
