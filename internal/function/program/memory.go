package program

import (
	"cmp"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/towline/towline/internal/function/child"
)

const (
	// Without --max-memory, a process may grow by its share of a quarter of the machine's memory, kept
	// within these bounds, or by half its size if that is more.
	leastGrowth = 8 << 20
	mostGrowth  = 128 << 20
	// The memory of a process that keeps answering is measured after this many records, or this long.
	measureRecords = 64
	measureEvery   = 2 * time.Second
)

// memory follows the size of a process.
type memory struct {
	base     int64 // from which its growth counts; 0 before its first answer
	warm     bool  // it has had its one spurt, as a model has that warms up
	records  int64 // that it had been given when it was last measured
	measured time.Time
}

// checkMemory retires a process that has grown too much, and kills one that cannot be left to finish.
func (c *instance) checkMemory(p *process) {
	size, m := p.Memory(), &p.memory
	m.records, m.measured = p.records, time.Now()
	runaway := child.MachineMemory() / 4 * 3
	if c.Spec.MaxMemory > 0 {
		runaway = max(2*c.Spec.MaxMemory, c.Spec.MaxMemory+mostGrowth)
	}
	if size > runaway {
		p.killFor(fmt.Sprintf("grew to %s (--max-memory)", humanize.IBytes(uint64(size))))
	}
	if p.lines == 0 || p.retiring {
		return
	}
	m.base = cmp.Or(m.base, size)
	growth := max(min(max(child.MachineMemory()/4/int64(c.Copies), leastGrowth), mostGrowth), m.base/2)
	switch {
	case size <= cmp.Or(c.Spec.MaxMemory, m.base+growth):
	case !m.warm && c.Spec.MaxMemory == 0:
		m.warm, m.base = true, size
	default:
		p.retiring = true
		c.Log.Info().Int64("bytes", size).Msg("the program has grown too large, so it starts again; see --max-memory")
	}
}
