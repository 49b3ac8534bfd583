package target

import "math/bits"

// hashSet holds hashes, none of them zero. It is several times faster than a map.
type hashSet []uint64

func newHashSet(size int) hashSet { return make(hashSet, 1<<bits.Len(uint(size+size/3))) }

// slot returns where a hash is, or else a zero where it would go.
func (s hashSet) slot(hash uint64) *uint64 {
	for i := hash; ; i++ {
		if at := &s[i&uint64(len(s)-1)]; *at == hash || *at == 0 {
			return at
		}
	}
}

func (s hashSet) has(hash uint64) bool { return *s.slot(hash) != 0 }

// add reports whether the set already had the hash.
func (s hashSet) add(hash uint64) (had bool) {
	at := s.slot(hash)
	had, *at = *at != 0, hash
	return had
}
