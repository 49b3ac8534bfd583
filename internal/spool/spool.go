// Package spool holds bytes that must be read again: the first few in memory, the rest in a
// temporary file. It imports nothing of Towline's.
package spool

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"
)

const (
	// Max keeps an endless stream or a zip bomb from filling the disk.
	Max = 16 << 30
	// inMemory spares small inputs the disk.
	inMemory = 4 << 20
)

// ErrFull means that a write would take a spool past Max.
var ErrFull = fmt.Errorf("it needs more than the %d GiB that a temporary copy may take; "+
	"save it as a plain file and name that", Max>>30)

// Spool is written at its end and read anywhere. The zero value is ready, and it is safe for
// concurrent use.
type Spool struct {
	mu     sync.Mutex
	head   []byte
	file   *os.File
	size   int64
	closed bool
}

// Size returns how many bytes were written.
func (s *Spool) Size() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size
}

// Write appends all of p or none of it.
func (s *Spool) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return 0, os.ErrClosed
	case s.size+int64(len(p)) > Max:
		return 0, ErrFull
	}
	fits := min(len(p), inMemory-len(s.head))
	if fits < len(p) {
		if err := s.spill(p[fits:]); err != nil {
			return 0, fmt.Errorf("cannot write a temporary copy (TMPDIR names the folder for it): %w", err)
		}
	}
	s.head = append(s.head, p[:fits]...)
	s.size += int64(len(p))
	return len(p), nil
}

func (s *Spool) spill(p []byte) error {
	if s.file == nil {
		file, err := TempFile()
		if err != nil {
			return err
		}
		s.file = file
	}
	_, err := s.file.WriteAt(p, s.size-int64(len(s.head)))
	return err
}

// TempFile returns a file that goes away when it is closed or the process ends, however that is.
func TempFile() (*os.File, error) {
	const (
		exclusive     = os.O_RDWR | os.O_CREATE | os.O_EXCL
		deleteOnClose = 0x04000000 // FILE_FLAG_DELETE_ON_CLOSE
	)
	name := filepath.Join(os.TempDir(), "towline-spool-"+rand.Text())
	if runtime.GOOS == "windows" {
		return os.OpenFile(name, exclusive|deleteOnClose, 0o600)
	}
	file, err := os.OpenFile(name, exclusive, 0o600)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(name); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// ReadAt implements io.ReaderAt.
func (s *Spool) ReadAt(p []byte, offset int64) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return 0, os.ErrClosed
	}
	n := 0
	if offset < int64(len(s.head)) {
		n = copy(p, s.head[offset:])
	}
	switch {
	case n == len(p):
		return n, nil
	case s.file == nil:
		return n, io.EOF
	}
	more, err := s.file.ReadAt(p[n:], offset+int64(n)-inMemory)
	return n + more, err
}

// Close frees the memory and the file.
func (s *Spool) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	file := s.file
	s.head, s.file, s.closed = nil, nil, true
	if file == nil {
		return nil
	}
	return file.Close()
}
