package extsort

import (
	"bytes"
	"fmt"
	"io"
	"slices"
)

const (
	// mergeMemory is shared among the runs of a merge, of which each gets at least minRead.
	mergeMemory = 4 << 20
	minRead     = 4 << 10
)

// cursor reads one run.
type cursor struct {
	number     int // of the run; an earlier one wins a tie
	from       io.Reader
	buffer     []byte
	unread     []byte // the end of what buffer holds
	key, value []byte
}

// next moves on to the following entry, and reports whether there is one.
func (c *cursor) next() (bool, error) {
	for {
		var size int
		if c.key, c.value, size = decode(c.unread); size > 0 {
			c.unread = c.unread[size:]
			return true, nil
		}
		if len(c.unread) == len(c.buffer) {
			c.buffer = make([]byte, 2*len(c.buffer))
		}
		kept := copy(c.buffer, c.unread)
		n, err := c.from.Read(c.buffer[kept:])
		c.unread = c.buffer[:kept+n]
		switch {
		case n > 0:
		case err == io.EOF && kept == 0:
			return false, nil
		default:
			return false, fmt.Errorf("cannot read a temporary file: %w", err)
		}
	}
}

func (c *cursor) compare(other *cursor) int {
	if order := bytes.Compare(c.key, other.key); order != 0 {
		return order
	}
	return c.number - other.number
}

// merge calls f on the entries of sorted runs, in order.
func merge(file io.ReaderAt, runs []run, f func(key, value []byte) error) error {
	var heap []*cursor
	for i, r := range runs {
		size := min(max(mergeMemory/len(runs), minRead), 256<<10)
		c := &cursor{number: i, from: io.NewSectionReader(file, r.offset, r.size), buffer: make([]byte, size)}
		if _, err := c.next(); err != nil { // no run is empty
			return err
		}
		heap = append(heap, c)
	}
	slices.SortFunc(heap, (*cursor).compare)
	for len(heap) > 0 {
		if err := f(heap[0].key, heap[0].value); err != nil {
			return err
		}
		more, err := heap[0].next()
		if err != nil {
			return err
		}
		if last := len(heap) - 1; !more {
			heap[0], heap = heap[last], heap[:last]
		}
		siftDown(heap)
	}
	return nil
}

// siftDown restores a heap whose first cursor has moved.
func siftDown(heap []*cursor) {
	for at, child := 0, 1; child < len(heap); at, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].compare(heap[child]) < 0 {
			child++
		}
		if heap[at].compare(heap[child]) < 0 {
			return
		}
		heap[at], heap[child] = heap[child], heap[at]
	}
}
