//go:build unix

package files_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/towline/towline/internal/job"
	. "github.com/towline/towline/internal/source/sourcetest"
)

func TestOneFileByManyPathsIsOneSource(t *testing.T) {
	t.Chdir(t.TempDir())
	Save(t, "d/a", "same")
	Save(t, "d/b", "same")
	Must(t, os.Symlink("a", "d/link"))
	Must(t, os.Symlink(".", "d/loop"))
	Must(t, os.Link("d/a", "d/hard"))
	Must(t, syscall.Mkfifo("d/pipe", 0o600))
	found := Find(t, job.Reading{}, "d")
	WantLines(t, NamesOf(found), "d/a lines", "d/b lines")
	for _, other := range []string{"d/link", "d/loop/a"} {
		WantLines(t, []string{Find(t, job.Reading{}, other)[0].ID().Path}, found[0].ID().Path)
	}
}

func TestNamedPipe(t *testing.T) {
	t.Chdir(t.TempDir())
	Must(t, syscall.Mkfifo("a.csv", 0o600))
	src := Find(t, job.Reading{}, "a.csv")[0]
	written := make(chan error)
	go func() { written <- os.WriteFile("a.csv", []byte("a\nx\n"), 0o600) }()
	got := Read(t, src, job.Watermark{}, WholeCuts)
	Must(t, <-written)
	Must(t, got.Err)
	WantLines(t, got.Records, "2: a=x")
}
