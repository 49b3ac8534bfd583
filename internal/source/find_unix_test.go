//go:build unix

package source

import (
	"os"
	"syscall"
	"testing"

	"github.com/towline/towline/internal/job"
)

func TestOneFileByManyPathsIsOneSource(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "d/a", "same")
	save(t, "d/b", "same")
	must(t, os.Symlink("a", "d/link"))
	must(t, os.Symlink(".", "d/loop"))
	must(t, os.Link("d/a", "d/hard"))
	must(t, syscall.Mkfifo("d/pipe", 0o600))
	found := find(t, job.Reading{}, "d")
	wantLines(t, namesOf(found), "d/a lines", "d/b lines")
	for _, other := range []string{"d/link", "d/loop/a"} {
		wantLines(t, []string{find(t, job.Reading{}, other)[0].ID().Path}, found[0].ID().Path)
	}
}

func TestNamedPipe(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, syscall.Mkfifo("a.csv", 0o600))
	source := find(t, job.Reading{}, "a.csv")[0]
	written := make(chan error)
	go func() { written <- os.WriteFile("a.csv", []byte("a\nx\n"), 0o600) }()
	got := read(t, source, job.Watermark{}, wholeCuts)
	must(t, <-written)
	must(t, got.err)
	wantLines(t, got.records, "2: a=x")
}
