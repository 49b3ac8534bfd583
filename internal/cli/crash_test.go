//go:build unix

package cli

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/cobra"
)

func TestACrashIsNotTakenForWrongUsage(t *testing.T) {
	if os.Getenv("TOWLINE_TEST_CRASH") != "" {
		Main(&cobra.Command{Run: func(*cobra.Command, []string) {
			go panic("a fault")
			select {}
		}}, []string{})
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "TOWLINE_TEST_CRASH=1")
	output, err := cmd.CombinedOutput()
	status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signal() != syscall.SIGABRT || !strings.Contains(string(output), "panic: a fault") {
		t.Fatalf("%v: %.300s", err, output)
	}
}
