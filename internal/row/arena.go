package row

import "slices"

// Arena holds many short lists of cells in a few large blocks. Its zero value is ready.
type Arena struct{ block Cells }

// Add returns a copy of cells.
func (a *Arena) Add(cells []Cell) Cells {
	from := a.reserve()
	for _, cell := range cells {
		a.block = a.block.Append(cell)
	}
	return slices.Clip(a.block[from:])
}

// Pick returns a copy of the cells of some columns, and reports whether each has a value.
func (a *Arena) Pick(cells []Cell, columns []int) (picked Cells, whole bool) {
	from := a.reserve()
	whole = true
	for _, at := range columns {
		a.block, whole = a.block.Append(cells[at]), whole && cells[at].State == Present
	}
	return slices.Clip(a.block[from:]), whole
}

// reserve starts a new block where the last is nearly full, which spares copying it.
func (a *Arena) reserve() (from int) {
	const largest, room = 64 << 10, 256
	if cap(a.block)-len(a.block) < room {
		a.block = make(Cells, 0, min(4*max(cap(a.block), room), largest))
	}
	return len(a.block)
}
