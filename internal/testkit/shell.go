//go:build unix

package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Shell is a new user's terminal: an empty folder, an empty home and none of
// the machine's TOWLINE_ variables.
type Shell struct {
	Dir  string   // the working folder
	Home string   // HOME, with the XDG folders inside it
	Env  []string // append to it; a later entry wins
	t    TB
}

// NewShell returns a shell that lasts until the test ends.
func NewShell(t TB) *Shell {
	t.Helper()
	s := &Shell{Dir: t.TempDir(), Home: t.TempDir(), t: t}
	s.Env = append(slices.DeleteFunc(slices.Clone(machine), isFlag), homeVariables(t, s.Home)...)
	return s
}

// Isolate gives the test process itself what a Shell gives its programs, for
// tests that call a command's code directly. It returns the new home.
func Isolate(t *testing.T) string {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); isFlag(name) {
			t.Setenv(name, "") // restores it afterwards
			check(t, os.Unsetenv(name))
		}
	}
	home := t.TempDir()
	for _, variable := range homeVariables(t, home) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	return home
}

func isFlag(variable string) bool {
	return strings.HasPrefix(variable, "TOWLINE_") && !strings.HasPrefix(variable, "TOWLINE_TEST_")
}

func homeVariables(t TB, home string) []string {
	t.Helper()
	places, err := goPlaces()
	check(t, err)
	return append([]string{
		"HOME=" + home,
		"XDG_STATE_HOME=" + filepath.Join(home, ".local", "state"),
		"XDG_DATA_HOME=" + filepath.Join(home, ".local", "share"),
		"XDG_CACHE_HOME=" + filepath.Join(home, ".cache"),
		"XDG_CONFIG_HOME=" + filepath.Join(home, ".config"),
		"XDG_RUNTIME_DIR=" + home,
	}, places.variables...)
}

// Command prepares a program for Start. The names streamer, worker and writer
// mean the checkout's own.
func (s *Shell) Command(name string, args ...string) *exec.Cmd {
	s.t.Helper()
	if slices.Contains([]string{"streamer", "worker", "writer"}, name) {
		name = filepath.Join(Programs(s.t), name)
	}
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = s.Dir, slices.Clone(s.Env)
	return cmd
}

// Start starts a program.
func (s *Shell) Start(name string, args ...string) *Process {
	s.t.Helper()
	return Start(s.t, s.Command(name, args...))
}

// Run runs a program to its end, whatever its exit status.
func (s *Shell) Run(name string, args ...string) *Process {
	s.t.Helper()
	p := s.Start(name, args...)
	p.Wait()
	return p
}

// Script starts bash on text, with Towline's programs on PATH. The first
// command that fails ends it.
func (s *Shell) Script(text string) *Process {
	s.t.Helper()
	return s.Start("bash", "-euo", "pipefail", "-c", `PATH=$0:$PATH; `+text, Programs(s.t))
}

// Write creates a file under Dir, with any folders, and returns its full path.
func (s *Shell) Write(name, content string) string {
	s.t.Helper()
	path := filepath.Join(s.Dir, name)
	check(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(s.t, os.WriteFile(path, []byte(content), 0o644))
	return path
}
