package extsort

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
)

// fewKeys is the size of a tie that is settled by comparing its keys.
const fewKeys = 8

// Order returns the numbers of n keys in the order of their bytes. Equal keys keep their order.
// It reuses dst.
func Order(dst []uint64, n int, key func(i uint64) []byte) []uint64 {
	order := slices.Grow(dst[:0], n)[:n]
	for i := range order {
		order[i] = uint64(i)
	}
	if n > 1 {
		orderer{key: key, number: 1<<bits.Len(uint(n)) - 1}.sort(order, -1)
	}
	return order
}

// orderer sorts integers, which is several times faster than comparing keys. Each holds a key's
// number under the first bits in which the keys differ.
type orderer struct {
	key    func(i uint64) []byte
	number uint64 // the mask of the bits that hold the number
}

// sort orders the numbers of keys. They tied in the bits that follow their first depth bytes.
func (o orderer) sort(order []uint64, depth int) {
	shared := o.sharedPrefix(order)
	if len(order) <= fewKeys || shared <= depth {
		slices.SortFunc(order, func(a, b uint64) int {
			return cmp.Or(bytes.Compare(o.key(a), o.key(b)), cmp.Compare(a, b))
		})
		return
	}
	for at, i := range order {
		var head [8]byte
		copy(head[:], o.key(i)[shared:])
		order[at] = binary.BigEndian.Uint64(head[:])&^o.number | i
	}
	slices.Sort(order)
	for len(order) > 0 {
		head, tied := order[0]&^o.number, 0
		for ; tied < len(order) && order[tied]&^o.number == head; tied++ {
			order[tied] &= o.number
		}
		if tied > 1 {
			o.sort(order[:tied], shared)
		}
		order = order[tied:]
	}
}

func (o orderer) sharedPrefix(order []uint64) int {
	shared := o.key(order[0])
	for _, i := range order[1:] {
		for key := o.key(i); !bytes.HasPrefix(key, shared); {
			shared = shared[:min(len(shared)-1, len(key))]
		}
	}
	return len(shared)
}
