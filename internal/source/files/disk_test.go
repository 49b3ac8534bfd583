package files_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
	. "github.com/towline/towline/internal/source/sourcetest"
)

// manyLines returns 1.6 MB of numbered lines, which take a dozen reads.
func manyLines(tag string) string {
	var b strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&b, "%s %011d\n", tag, i)
	}
	return b.String()
}

func appendTo(t *testing.T, path, text string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	Must(t, err)
	_, err = file.WriteString(text)
	Must(t, errors.Join(err, file.Close()))
}

func overwrite(t *testing.T, path string, offset int64, text string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	Must(t, err)
	_, err = file.WriteAt([]byte(text), offset)
	Must(t, errors.Join(err, file.Close()))
}

// aged returns a file's source once a write would get a later time than the file has.
func aged(t *testing.T, name, content string) source.Source {
	t.Helper()
	src := SourceOf(t, name, content, job.Reading{})
	path, _, _ := strings.Cut(src.ID().Path, "/member")
	before, err := os.Stat(path)
	Must(t, err)
	for {
		now, err := os.Stat(Save(t, path+".clock", "x"))
		Must(t, err)
		if now.ModTime().After(before.ModTime()) {
			return src
		}
	}
}

// readWhile reads a source to its end or its first error, and calls after with each cut's number.
func readWhile(t *testing.T, src source.Source, after func(cuts int)) (string, error) {
	t.Helper()
	r, err := src.Open(t.Context(), job.Watermark{})
	if err != nil {
		return "", err
	}
	defer r.Close()
	var got []byte
	for cuts := 1; ; cuts++ {
		cut, err := r.Cut(t.Context(), source.Limit{Records: 5000, Bytes: 1 << 20})
		if got = append(got, cut.Data...); err != nil || cut.Watermark.Done {
			return string(got), err
		}
		after(cuts)
	}
}

func rewrites(t *testing.T) map[string]func(path string) {
	return map[string]func(string){
		"the same size": func(path string) { Save(t, path, manyLines("new")) },
		"longer":        func(path string) { Save(t, path, manyLines("newer")) },
		"shorter":       func(path string) { Save(t, path, manyLines("n")) },
		"one byte":      func(path string) { overwrite(t, path, 50_000, "x") },
		"with its time": func(path string) {
			info, err := os.Stat(path)
			Must(t, err)
			Must(t, os.Chtimes(Save(t, path, manyLines("new")), info.ModTime(), info.ModTime()))
		},
	}
}

func TestRewriteFailsAReaderBeforeItMixesRecords(t *testing.T) {
	old := manyLines("old")
	for name, rewrite := range rewrites(t) {
		src := aged(t, "a.txt", old)
		got, err := readWhile(t, src, func(cuts int) {
			if cuts == 3 {
				rewrite(src.ID().Path)
			}
		})
		WantError(t, err, "a.txt: the file ", "after the job started")
		if !strings.HasPrefix(old, got) || len(got) > len(old)/2 || errors.Is(err, source.ErrChanged) {
			t.Errorf("%s: got %d bytes that end in %q, and %v", name, len(got), got[len(got)-20:], err)
		}
	}
}

func TestRewriteFailsTheSecondReading(t *testing.T) {
	old := manyLines("old")
	changes := rewrites(t)
	changes["renamed over"] = func(path string) {
		Must(t, os.Rename(Save(t, path+".new", strings.Replace(old, "00000099000", "00000099001", 1)), path))
	}
	for name, change := range changes {
		src := aged(t, "a.txt", old)
		_, err := readWhile(t, src, func(int) {})
		Must(t, err)
		change(src.ID().Path)
		got, err := readWhile(t, src, func(int) {})
		if err == nil || got != "" {
			t.Errorf("%s: got %d bytes and %v", name, len(got), err)
		}
	}
}

func TestAnotherFileInAFoundOnesPlaceFails(t *testing.T) {
	src := aged(t, "app.log.1", "older\n")
	Must(t, os.Rename(Save(t, src.ID().Path+".new", "newer\nlines\n"), src.ID().Path))
	WantError(t, Read(t, src, job.Watermark{}, WholeCuts).Err, "app.log.1: the file was rewritten")
}

func TestRewriteOfABusyLogIsNoticed(t *testing.T) {
	for name, rewrite := range rewrites(t) {
		src := aged(t, "a.txt", manyLines("old"))
		got, err := readWhile(t, src, func(cuts int) {
			if cuts < 15 {
				appendTo(t, src.ID().Path, "more\n")
			} else if cuts == 15 {
				rewrite(src.ID().Path)
			}
		})
		if err == nil || strings.Contains(got, "n") {
			t.Errorf("%s: got %d bytes and %v", name, len(got), err)
		}
	}
}

func TestAFileMayGrowOrMoveWhileItIsRead(t *testing.T) {
	want := manyLines("old")
	src := aged(t, "a.txt", want)
	path := src.ID().Path
	got, err := readWhile(t, src, func(cuts int) {
		if cuts < 10 {
			Must(t, os.Rename(path, path+".1"))
			appendTo(t, path+".1", "more\n")
			Must(t, os.Rename(path+".1", path))
			want += "more\n"
		}
	})
	Must(t, err)
	appendTo(t, path, "after the first reading\n")
	again, err := readWhile(t, src, func(int) {})
	Must(t, err)
	if got != want || again != want {
		t.Fatalf("the readings have %d and %d bytes, want %d", len(got), len(again), len(want))
	}
}

func TestRewriteOfAnArchiveFails(t *testing.T) {
	stored := func(content string) string {
		var packed bytes.Buffer
		archive := zip.NewWriter(&packed)
		w, err := archive.CreateHeader(&zip.FileHeader{Name: "member.txt", Method: zip.Store})
		Must(t, err)
		_, err = io.WriteString(w, content)
		Must(t, errors.Join(err, archive.Close()))
		return packed.String()
	}
	src := aged(t, "a.zip", stored(manyLines("old")))
	got, err := readWhile(t, src, func(int) {
		Save(t, strings.TrimSuffix(src.ID().Path, "/member.txt"), stored(manyLines("new")))
	})
	WantError(t, err, "the file was rewritten")
	if strings.Contains(got, "new") {
		t.Fatal("records of the new archive were read")
	}
}
