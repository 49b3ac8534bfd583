package testkit

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
)

// TB is the part of testing.TB that this package uses. Outside a test, Main
// and Try provide one.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
	TempDir() string
}

// exitInterrupted is the status with which a shell reports Ctrl-C.
const exitInterrupted = 130

// Main runs f as a program's whole work and exits. Its cleanups run whether it
// returns, fails or is interrupted.
func Main(f func(t TB)) {
	root := new(scope)
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	ended := make(chan error, 1)
	go func() { ended <- root.run(f) }()
	select {
	case <-interrupted:
		root.clean()
		os.Exit(exitInterrupted)
	case err := <-ended:
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
}

// Try runs f and then its cleanups, and returns what f gave to Fatalf, if
// anything. parent goes on either way.
func Try(parent TB, f func(t TB)) error {
	child := new(scope)
	parent.Cleanup(child.clean)
	return child.run(f)
}

// scope is a TB outside a test. Fatalf must be called on the goroutine of run.
type scope struct {
	cleaning sync.Mutex // held until every cleanup has returned
	mu       sync.Mutex
	cleanups []func()
}

type failure struct{ error }

func (s *scope) Helper() {}

func (s *scope) Fatalf(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

func (s *scope) Cleanup(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}

func (s *scope) TempDir() string { return tempDir(s, "") }

func (s *scope) run(f func(TB)) error {
	defer s.clean()
	return attempt(func() { f(s) })
}

func (s *scope) clean() {
	s.cleaning.Lock()
	defer s.cleaning.Unlock()
	s.mu.Lock()
	cleanups := s.cleanups
	s.cleanups = nil
	s.mu.Unlock()
	for _, f := range slices.Backward(cleanups) {
		if err := attempt(f); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
	}
}

func attempt(f func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err = r.error
		default:
			panic(r)
		}
	}()
	f()
	return nil
}

// tempDir makes a folder under parent, or under the system's temporary folder,
// whose path is short enough to hold a Unix socket.
func tempDir(t TB, parent string) string {
	t.Helper()
	dir, err := os.MkdirTemp(parent, "towline-")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	return dir
}
