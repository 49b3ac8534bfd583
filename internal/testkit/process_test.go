//go:build unix

package testkit

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestProcessGivesStatusOutputAndReceipt(t *testing.T) {
	p := NewShell(t).Start("sh", "-c", `echo note >&2; echo first; echo '{"state":"done","written":7}'; exit 3`)
	p.WaitFor("note")
	if got := p.Expect(3).Receipt(); got.State != "done" || got.Written != 7 {
		t.Errorf("got %+v", got)
	}
}

func TestWaitForFailsOnceTheProcessHasEnded(t *testing.T) {
	err := Try(t, func(t TB) { NewShell(t).Start("sh", "-c", "echo no such table").WaitFor("ready") })
	if err == nil || !strings.Contains(err.Error(), "ended") {
		t.Errorf("got %v", err)
	}
}

func TestShellHidesTheMachine(t *testing.T) {
	original := machine
	t.Cleanup(func() { machine = original })
	machine = append(os.Environ(), "TOWLINE_DB=production", "XDG_STATE_HOME=/state")
	shell := NewShell(t)
	got := shell.Run("sh", "-c", `echo "${TOWLINE_DB-unset} $HOME $XDG_STATE_HOME"`).Stdout()
	if want := "unset " + shell.Home + " " + shell.Home + "/.local/state\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestIsolateHidesTheMachine(t *testing.T) {
	t.Setenv("TOWLINE_DB", "production")
	home := Isolate(t)
	if _, set := os.LookupEnv("TOWLINE_DB"); set || os.Getenv("HOME") != home {
		t.Errorf("TOWLINE_DB is set: %v; HOME is %s", set, os.Getenv("HOME"))
	}
}

func TestGrandchildrenDieWithAKilledTestProcess(t *testing.T) {
	if os.Getenv("TESTKIT_VICTIM") != "" {
		cmd := exec.Command("sh", "-c", "sleep 600 & echo started >&2; wait")
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		Start(t, cmd).Wait()
		return
	}
	// The pipe ends only when every process that inherited it is gone.
	reader, writer, err := os.Pipe()
	check(t, err)
	defer reader.Close()
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "TESTKIT_VICTIM=1", "TMPDIR="+t.TempDir())
	cmd.Stdout = writer
	victim := Start(t, cmd)
	check(t, writer.Close())
	victim.WaitFor("started")
	victim.Kill()
	gone := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, reader)
		close(gone)
	}()
	Eventually(t, "the grandchild's death", func() bool { return isClosed(gone) })
}
