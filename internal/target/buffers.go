package target

import (
	"slices"
	"sync"

	"github.com/towline/towline/internal/row"
)

// buffers spares each pass its largest allocations.
type buffers struct {
	writes  []rowWrite
	members []int
	cells   []row.Cells
}

var spareBuffers = sync.Pool{New: func() any { return new(buffers) }}

func borrowBuffers() *buffers { return spareBuffers.Get().(*buffers) }

func (b *buffers) release() {
	clear(b.writes)
	clear(b.cells)
	b.writes, b.cells = b.writes[:0], b.cells[:0]
	spareBuffers.Put(b)
}

// roomFor returns an empty list in a buffer that can hold n elements. The buffer's length covers all that was used.
func roomFor[T any](buffer *[]T, n int) []T {
	if n > len(*buffer) {
		*buffer = slices.Grow((*buffer)[:0], n)[:n]
	}
	return (*buffer)[:0:n]
}
