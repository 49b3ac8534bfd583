// Package extsort sorts more entries than fit in memory: it writes sorted runs to one temporary
// file, and merges them. Entries stay bytes in one buffer throughout, since an allocation or a
// channel send for each would cost more than the sorting. It may import spool.
package extsort

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/towline/towline/internal/spool"
)

// entryOverhead is what the offset and the place in the order add to an entry in memory.
const entryOverhead = 12

// Sorter takes entries, and then gives them back in the order of their keys' bytes, any number of
// times. Equal keys keep the order in which they came. One goroutine uses it.
type Sorter struct {
	limit   int // the bytes of one buffer
	filling *buffer
	entries int64

	// These belong to the spilling goroutine while there is one.
	spilling sync.WaitGroup
	spare    *buffer
	file     *os.File
	runs     []run
	err      error
}

// run is the place of a sorted run in the file.
type run struct{ offset, size int64 }

// New returns a sorter that holds about so many bytes in memory.
func New(memory int) *Sorter {
	return &Sorter{limit: memory / 2, filling: &buffer{}, spare: &buffer{}}
}

// Len returns the number of entries.
func (s *Sorter) Len() int64 { return s.entries }

// Add copies an entry. It must not be called after Each.
func (s *Sorter) Add(key, value []byte) error {
	s.entries++
	if s.filling.add(key, value, s.limit) < s.limit {
		return nil
	}
	s.spilling.Wait()
	if s.err != nil {
		return s.err
	}
	s.filling, s.spare = s.spare, s.filling
	s.spilling.Go(func() { s.spill(s.spare) })
	return nil
}

// spill empties a buffer into a new run.
func (s *Sorter) spill(b *buffer) {
	if err := s.writeRun(b); err != nil {
		s.err = fmt.Errorf("cannot write a temporary file (TMPDIR names the folder for it): %w", err)
	}
	b.data, b.offsets, b.order = b.data[:0], b.offsets[:0], b.order[:0]
}

func (s *Sorter) writeRun(b *buffer) (err error) {
	next := run{size: int64(len(b.data))}
	if s.file == nil {
		if s.file, err = spool.TempFile(); err != nil {
			return err
		}
	} else {
		last := s.runs[len(s.runs)-1]
		next.offset = last.offset + last.size
	}
	s.runs = append(s.runs, next)
	out := bufio.NewWriterSize(s.file, 256<<10)
	order, ends := b.sorted(), append(b.offsets, uint32(len(b.data)))
	for _, i := range order {
		_, _ = out.Write(b.data[ends[i]:ends[i+1]]) // Flush repeats its error
	}
	return out.Flush()
}

// Each calls f on every entry in order, until it fails. The slices hold only during the call.
func (s *Sorter) Each(f func(key, value []byte) error) error {
	s.spilling.Wait()
	b := s.filling
	if s.file == nil && s.err == nil {
		for _, i := range b.sorted() {
			key, value, _ := decode(b.data[b.offsets[i]:])
			if err := f(key, value); err != nil {
				return err
			}
		}
		return nil
	}
	if len(b.offsets) > 0 && s.err == nil {
		s.spill(b)
	}
	s.filling, s.spare = &buffer{}, nil
	if s.err != nil {
		return s.err
	}
	return merge(s.file, s.runs, f)
}

// Close frees the memory and the file.
func (s *Sorter) Close() error {
	s.spilling.Wait()
	file := s.file
	s.filling, s.spare, s.file, s.err = &buffer{}, nil, nil, errors.New("the sorter is closed")
	if file == nil {
		return nil
	}
	return file.Close()
}

// buffer holds entries as a run does: the lengths of the key and the value, then both.
type buffer struct {
	data    []byte
	offsets []uint32
	order   []uint64
}

// add returns the memory that the buffer then takes.
func (b *buffer) add(key, value []byte, limit int) int {
	if cap(b.data) > limit/16 && cap(b.data) < limit { // growing step by step would leave five times the garbage
		b.data = slices.Grow(b.data, limit-len(b.data))
	}
	b.offsets = append(b.offsets, uint32(len(b.data)))
	b.data = binary.AppendUvarint(b.data, uint64(len(key)))
	b.data = binary.AppendUvarint(b.data, uint64(len(value)))
	b.data = append(append(b.data, key...), value...)
	return len(b.data) + entryOverhead*len(b.offsets)
}

func (b *buffer) sorted() []uint64 {
	if len(b.order) != len(b.offsets) {
		b.order = Order(b.order, len(b.offsets), func(i uint64) []byte {
			key, _, _ := decode(b.data[b.offsets[i]:])
			return key
		})
	}
	return b.order
}

// decode reads the entry at the start of data. Its size is 0 if it is not whole.
func decode(data []byte) (key, value []byte, size int) {
	var keySize, valueSize uint64
	n, m := 1, 1
	if len(data) > 1 && data[0]|data[1] < 0x80 { // the usual case, which spares two loops
		keySize, valueSize = uint64(data[0]), uint64(data[1])
	} else {
		keySize, n = binary.Uvarint(data)
		valueSize, m = binary.Uvarint(data[n:])
	}
	start := n + m
	if n == 0 || m == 0 || uint64(len(data)-start) < keySize+valueSize {
		return nil, nil, 0
	}
	middle := start + int(keySize)
	size = middle + int(valueSize)
	return data[start:middle:middle], data[middle:size:size], size
}
