package program

import (
	"cmp"
	"time"

	"github.com/towline/towline/internal/function/child"
)

const (
	// Without --max-memory, a process is restarted once it has grown by its share of a quarter
	// of the machine's memory, kept within these bounds, or by half its first size if that is more.
	leastGrowth = 8 << 20
	mostGrowth  = 128 << 20

	// Memory is measured between stretches. They start short, and lengthen as fast as is safe.
	firstStretch   = 64
	stretchGrowth  = 8
	longestStretch = 1 << 20
	// A process is measured after this many records or this long, whichever comes first.
	measureRecords  = 16
	measureInterval = time.Second
)

// leak follows the memory of the program's processes.
type leak struct {
	first    int64 // of this process, after its first answers; 0 before
	latest   int64
	served   int64 // records that it had answered by then
	measured time.Time
	safe     int // records that can go by before it is measured again

	// These are for a program whose processes each get one stretch.
	least int64 // the smallest that one has been
	life  int   // records that one can take
}

func (l *leak) restart() { l.first, l.served, l.safe = 0, 0, firstStretch }

// stretch returns how many of the next records may go to the program at once.
func (l *leak) stretch(p *Program, records int) int {
	served, safe := p.served, l.safe
	if p.child == nil {
		served, safe = 0, firstStretch
		if p.habits.unseen > 0 {
			safe = cmp.Or(l.life, safe)
		}
	}
	if p.spec.RestartAfter > 0 {
		records = int(min(int64(records), p.spec.RestartAfter-served))
	}
	if left := p.habits.lifespan - served; left > 0 {
		records = int(min(int64(records), left))
	}
	if p.habits.manner == byClosing {
		return records
	}
	return min(records, safe)
}

// spent reports whether the process has served or grown enough to be replaced.
func (l *leak) spent(p *Program, now time.Time) bool {
	if p.spec.RestartAfter > 0 && p.served >= p.spec.RestartAfter {
		return true
	}
	records := p.served - l.served
	if l.first > 0 && records < int64(min(measureRecords, l.safe)) && now.Sub(l.measured) < measureInterval {
		return false
	}
	size := p.child.Memory()
	if l.first == 0 {
		l.first, l.latest, records = size, size, 0 // what it grew by so far cannot be told from its start
	}
	limit := restartSize(p, l.first)
	safe := min(max(int64(l.safe), records*stretchGrowth), longestStretch)
	if growth := size - l.latest; growth > 0 && records > 0 {
		safe = min(safe, (limit-size)*records/growth+1)
	}
	l.latest, l.served, l.measured, l.safe = size, p.served, now, int(max(safe, 1))
	return size >= limit
}

// ending learns how many records a process can take from one that is ended after its stretch.
func (l *leak) ending(p *Program, records int) {
	size := p.child.Memory()
	l.least = min(cmp.Or(l.least, size), size)
	life := int64(max(l.life, records*stretchGrowth, firstStretch))
	if growth := size - l.least; growth > 0 && records >= min(l.life, firstStretch) {
		life = min(life, (restartSize(p, l.least)-l.least)*int64(records)/growth)
	}
	l.life = int(min(max(life, 1), longestStretch))
}

// restartSize is the size at which a process that began at first is replaced.
func restartSize(p *Program, first int64) int64 {
	share := child.MachineMemory() / 4 / int64(p.health.size())
	return cmp.Or(p.spec.MaxMemory, first+max(min(max(share, leastGrowth), mostGrowth), first/2))
}

// runaway reports whether the process is so large that it cannot be left to finish its record.
func runaway(p *Program) (size int64, is bool) {
	limit := child.MachineMemory() / 4 * 3
	if p.spec.MaxMemory > 0 {
		limit = max(2*p.spec.MaxMemory, p.spec.MaxMemory+mostGrowth)
	}
	size = p.child.Memory()
	return size, size > limit
}
