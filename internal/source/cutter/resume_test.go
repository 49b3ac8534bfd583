package cutter_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/files"
	. "github.com/towline/towline/internal/source/sourcetest"
)

// committed returns the watermark that a job leaves after reading all of a file.
func committed(t *testing.T, name, content string) job.Watermark {
	t.Helper()
	got := Read(t, SourceOf(t, name, content, job.Reading{}), job.Watermark{}, WholeCuts)
	Must(t, got.Err)
	mark := got.Last()
	mark.Format = got.Layout.Format
	return mark
}

// A log is read again after each byte that it gains.
func TestHalfARecordIsNeverReadAfterALineEnd(t *testing.T) {
	for name, parts := range map[string][2]string{
		"a.txt":   {"a\n", "bé\r\n\nc\n"},
		"a.csv":   {"a,b\nx,1\ny,2\n", "\"zé, \"\"z\",30\r\n\nw,400\n"},
		"a.jsonl": {"{\"a\":1}\n", "{\"a\":\"é\"}\n \n{\"a\":30}\r\n"},
	} {
		for _, limit := range []source.Limit{WholeCuts, {Records: 1, Bytes: 1}} {
			mark, content := committed(t, name, parts[0]), parts[0]+parts[1]
			want := Load(t, name, content, job.Reading{}).Records[mark.Records:]
			var got []string
			for end := len(parts[0]); end <= len(content); end++ {
				next := Read(t, SourceOf(t, name, content[:end], job.Reading{}), mark, limit)
				Must(t, next.Err)
				mark, got = next.Last(), append(got, next.Records...)
				half := content[strings.LastIndexByte(content[:end], '\n')+1 : end]
				if noted := len(next.Notes) > 0; noted != (strings.TrimSpace(half) != "") {
					t.Errorf("%q has the notes %q", content[:end], next.Notes)
				}
			}
			WantLines(t, got, want...)
		}
	}
}

func TestWhatIsNotHeldBack(t *testing.T) {
	mark := committed(t, "a.csv", "a,b\nx,1\n")
	after := func(name, content string) Result {
		return Read(t, SourceOf(t, name, content, job.Reading{}), mark, WholeCuts)
	}
	WantLines(t, after("a.csv.gz", Gzipped(t, "a,b\nx,1\ny,2")).Records, "3: a=y b=2")
	WantError(t, after("a.csv", "a,b\nx,1\n\"y,2\nz,3\n").Err, "a.csv:3")
	if got := after("a.csv", "a,b\nx,1"); got.Err != nil || got.Notes != nil {
		t.Fatalf("a committed record without its line end gave %q, %v", got.Notes, got.Err)
	}
}

func TestALastRecordThatGrewIsToldFromAChange(t *testing.T) {
	for _, e := range []struct{ name, before, after, again string }{
		{"a.txt", "ha", "half\n", "1: text=half"},
		{"a.txt", "a\nb\r", "a\nb\r\n", "2: text=b"},
		{"a.csv", "a,b\nx,1\n\ny,1", "a,b\nx,1\n\ny,12", "4: a=y b=12"},
		{"a.txt", "a\nb\n", "a\nbc\n", ""},
		{"a.txt", "a\nb", "A\nbc\n", ""},
		{"a.txt", "a\nb", "a\ncb\n", ""},
	} {
		src := SourceOf(t, e.name, e.after, job.Reading{})
		err := Read(t, src, committed(t, e.name, e.before), WholeCuts).Err
		grown, ok := errors.AsType[*source.GrownError](err)
		if !errors.Is(err, source.ErrChanged) || ok != (e.again != "") {
			t.Fatalf("%q, then %q: got %v", e.before, e.after, err)
		}
		if ok {
			WantLines(t, Read(t, src, grown.Before, WholeCuts).Records, e.again)
		}
	}
}

func TestIndexFindsEveryWatermarkThatAFileLeadsUpTo(t *testing.T) {
	contents := []string{"a\n", "a\nb", "a\nbc\n", "a\nb\n", "a\nbc\nd\ne\n", "b\n", "a\nbc\nx\n"}
	var marks []job.Watermark
	for _, content := range contents {
		marks = append(marks, committed(t, "a.txt", content))
	}
	src := SourceOf(t, "a.txt.1.gz", Gzipped(t, "a\nbc\nd\n"), job.Reading{})
	head, err := files.Head(t.Context(), src)
	Must(t, err)
	index := files.NewIndex(marks)
	found, err := index.Match(t.Context(), src, head)
	Must(t, err)
	if want := []files.Prefix{files.PrefixOf(marks[0]), files.PrefixOf(marks[2]),
		files.PrefixOf(marks[1])}; !slices.Equal(found, want) {
		t.Fatalf("got %v, want %v", found, want)
	}
	if index.Reach(head) != 4 || index.Reach("another") != 0 {
		t.Fatalf("it reads %d and %d records", index.Reach(head), index.Reach("another"))
	}
}

func TestSeries(t *testing.T) {
	for name, want := range map[string]string{
		"app.log": "app.log", "app.log.1": "app.log", "app.log.12.gz": "app.log",
		"app.log-20260131.zst":  "app.log",
		"app-2026-01-31.log.gz": "app.log", "app.1.log": "app.log",
		"v.2/web-1.log.3": "v.2/web-1.log", "syslog.1": "syslog",
	} {
		if got := files.Series(name); got != want {
			t.Errorf("%s is of %s, want %s", name, got, want)
		}
	}
}

func TestARotatedFileKeepsItsFormat(t *testing.T) {
	folder := t.TempDir()
	Save(t, folder+"/a.jsonl.1", "{}\n")
	if alone := Find(t, job.Reading{}, folder); alone[0].Traits().Name != "lines" {
		t.Fatalf("a job of lines became one of %s", alone[0].Traits().Name)
	}
	Save(t, folder+"/a.jsonl", "{}\n")
	Save(t, folder+"/a.jsonl-20260131.gz", Gzipped(t, "{}\n"))
	for _, src := range Find(t, job.Reading{}, folder) {
		if src.Traits().Name != "jsonl" {
			t.Errorf("%s is read as %s", src.ID().Name, src.Traits().Name)
		}
	}
}
