//go:build unix

package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// machine is the environment before any test could change it.
var machine = os.Environ()

// Cache is the folder into which scripts/test installs servers and tools.
var Cache = func() string {
	if dir := os.Getenv("TOWLINE_TEST_CACHE"); dir != "" {
		return dir
	}
	if dir := os.Getenv("XDG_CACHE_HOME"); dir != "" {
		return filepath.Join(dir, "towline")
	}
	return filepath.Join(os.Getenv("HOME"), ".cache", "towline")
}()

// startDir is within the module, wherever a test has moved since.
var startDir, _ = os.Getwd()

type goSettings struct {
	root      string   // the folder of go.mod
	variables []string // keep the go command on the machine's caches when HOME moves
}

var goPlaces = sync.OnceValues(func() (places goSettings, err error) {
	names := []string{"GOMOD", "GOCACHE", "GOMODCACHE", "GOPATH", "GOENV"}
	output, err := goCommand(append([]string{"env"}, names...)...)
	if err != nil {
		return places, err
	}
	values := strings.Split(output, "\n")
	places.root = filepath.Dir(values[0])
	for i := 1; i < len(names); i++ {
		places.variables = append(places.variables, names[i]+"="+values[i])
	}
	return places, nil
})

func goCommand(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env = startDir, machine
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, stderr.String())
	}
	return string(output), nil
}

// Root returns the folder of go.mod.
func Root(t TB) string {
	t.Helper()
	places, err := goPlaces()
	check(t, err)
	return places.root
}

// built maps a package pattern to a func() error that builds it once.
var built sync.Map

// build compiles the main packages that match pattern, once in this process,
// and returns their folder. The folder outlasts the process, so that the go
// command links only what changed.
func build(t TB, pattern string) string {
	t.Helper()
	dir := filepath.Join(Root(t), "bin", "test")
	once, _ := built.LoadOrStore(pattern, sync.OnceValue(func() error {
		return whileLocked(dir, func() error {
			// Without a revision stamp, a commit alone does not cost a link.
			_, err := goCommand("build", "-buildvcs=false", "-o", dir+"/", pattern)
			return err
		})
	}))
	check(t, once.(func() error)())
	return dir
}

// Programs returns the folder that holds streamer, worker and writer, built
// from the checkout.
func Programs(t TB) string {
	t.Helper()
	return build(t, filepath.Join(Root(t), "cmd", "..."))
}

// Program returns the path of a program built from a folder of the checkout.
func Program(t TB, folder string) string {
	t.Helper()
	return filepath.Join(build(t, filepath.Join(Root(t), folder)), filepath.Base(folder))
}

// whileLocked makes dir and runs f while no other test process does so there.
func whileLocked(dir string, f func() error) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	return f()
}
