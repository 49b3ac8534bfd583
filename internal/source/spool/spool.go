// Package spool holds bytes that must be read again: the first few in memory, the rest in a
// temporary file. It imports nothing of Towline's.
package spool

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
)

const (
	// Max keeps an endless stream or a zip bomb from filling the disk.
	Max = 16 << 30
	// inMemory spares small inputs the disk.
	inMemory = 4 << 20
)

// ErrFull means that a write would take a spool past Max.
var ErrFull = fmt.Errorf("it needs more than the %d GiB that a temporary copy may take; save it as a plain file and name that", Max>>30)

// Spool is written at its end and read anywhere. The zero value is ready, and it is safe for
// concurrent use.
type Spool struct {
	mu     sync.Mutex
	head   []byte
	file   *os.File
	linked bool // the file still has a name, which Close must remove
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
		file, err := os.CreateTemp("", "towline-spool-")
		if err != nil {
			return err
		}
		// An open file with no name goes away with the process, however that ends. Windows
		// refuses to remove it this early.
		s.file, s.linked = file, os.Remove(file.Name()) != nil
	}
	_, err := s.file.WriteAt(p, s.size-int64(len(s.head)))
	return err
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
	err := file.Close()
	if s.linked {
		err = errors.Join(err, os.Remove(file.Name()))
	}
	return err
}
