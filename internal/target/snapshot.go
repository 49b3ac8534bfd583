package target

import (
	"runtime"
	"slices"
	"sync"
)

// snapshot holds a hash of each stored row, which tells that a row is unchanged without looking it
// up. It never says anything else, so it may lack rows. It is a table with open addressing.
type snapshot struct {
	mu    sync.RWMutex
	slots []slot
	room  int
}

// slot takes 12 bytes. Keys that share a tag may share a slot.
type slot struct {
	tag uint32 // of the key's hash; 0 is a free slot
	row [2]uint32
}

func slotOf(keyHash, rowHash uint64) slot {
	return slot{tag: uint32(keyHash) | 1, row: [2]uint32{uint32(rowHash) | 1, uint32(rowHash >> 32)}}
}

func newSnapshot(rows int) *snapshot {
	return &snapshot{slots: make([]slot, rows+rows/3+1), room: rows}
}

func (s *snapshot) home(tag uint32) int {
	return int(uint64(tag) * uint64(len(s.slots)) >> 32)
}

// find returns a tag's slot, or the free one that it would take.
func (s *snapshot) find(tag uint32) *slot {
	at := s.home(tag)
	for s.slots[at].tag != 0 && s.slots[at].tag != tag {
		if at++; at == len(s.slots) {
			at = 0
		}
	}
	return &s.slots[at]
}

// warmRows is how many rows' slots are fetched into the processor's cache at once.
const warmRows = 256

// warm reads the rows' slots in a loop without branches, so that their cache misses overlap.
func (s *snapshot) warm(rows []slot) {
	var sum uint32
	for _, r := range rows {
		sum += s.slots[s.home(r.tag)].tag
	}
	runtime.KeepAlive(sum)
}

// add is for the one goroutine that fills a snapshot.
func (s *snapshot) add(rows []slot) {
	s.warm(rows)
	for _, r := range rows {
		if s.room == 0 {
			larger := newSnapshot(min(len(s.slots)+len(s.slots)/2, maxSnapshotRows) + 1)
			larger.add(slices.DeleteFunc(s.slots, func(r slot) bool { return r.tag == 0 }))
			s.slots, s.room = larger.slots, larger.room
		}
		if free := s.find(r.tag); free.tag == 0 {
			*free = r
			s.room--
		}
	}
}

// holds reports for each row whether the table has exactly it.
func (s *snapshot) holds(rows []slot) []bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	held := make([]bool, 0, len(rows))
	for some := range slices.Chunk(rows, warmRows) {
		s.warm(some)
		for _, r := range some {
			held = append(held, r.tag != 0 && *s.find(r.tag) == r)
		}
	}
	return held
}

func (s *snapshot) forget(keyHashes []uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, hash := range keyHashes {
		s.find(slotOf(hash, 0).tag).row = [2]uint32{}
	}
}
