package window

import (
	"time"

	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/source"
)

const (
	// itemTime is long enough that messages cost nothing, and short enough to spread work evenly.
	itemTime = 50 * time.Millisecond
	// Larger items than these gain no speed, and would only coarsen batches.
	maxItemRecords = 5000
	maxItemBytes   = 512 << 10
	// maxResultBytes shrinks the items of a function whose rows are much larger than its records.
	maxResultBytes = 2 << 20
	// fullItems is how many items of those sizes one process may work on at once, since a record
	// at work takes many times its bytes. More workers in a process share that much.
	fullItems = 32
	// firstItems is how many items fill a program that has many records in flight, before its pace is known.
	firstItems = 8
	// growth bounds how far one item's timing is trusted.
	growth = 4
)

// sizer sizes items from what earlier ones cost.
type sizer struct {
	least  int     // the records that an item has at least, if they fit
	proven int     // the most records that an item may have
	cost   float64 // seconds for each record
	yield  float64 // result bytes for each record
	took   float64 // seconds that items take
}

// newSizer starts the user's code on few records, since one may take minutes.
func newSizer(config Config) sizer {
	if config.Pure {
		return sizer{proven: maxItemRecords}
	}
	return sizer{proven: max(config.InFlight/firstItems, 1), least: min(config.Batch, maxItemRecords)}
}

func (s *sizer) observe(records int, done protocol.Done) {
	s.proven = min(max(s.proven, growth*records), maxItemRecords)
	s.cost = blend(s.cost, done.Cost.Seconds()/float64(records))
	s.yield = blend(s.yield, float64(done.Bytes)/float64(records))
	s.took = blend(s.took, done.Took.Seconds())
}

func (s *sizer) usual() time.Duration { return time.Duration(s.took * float64(time.Second)) }

// limit sizes an item for a process that has this many workers.
func (s *sizer) limit(rate float64, slots int) source.Limit {
	share := fullItems / float64(max(slots, fullItems))
	records := min(float64(s.proven), share*maxItemRecords)
	if s.cost > 0 {
		records = min(records, itemTime.Seconds()/s.cost)
	}
	if s.yield > 0 {
		records = min(records, share*maxResultBytes/s.yield)
	}
	if rate > 0 {
		records = min(records, rate*itemTime.Seconds())
	}
	return source.Limit{Records: max(int(records), s.least, 1), Bytes: int(share * maxItemBytes)}
}

// blend moves an average towards a new value.
func blend(average, value float64) float64 {
	if average == 0 {
		return value
	}
	return (3*average + value) / 4
}
