package ledger

import (
	"errors"
	"hash/maphash"
	"strings"

	"github.com/towline/towline/internal/row"
)

const (
	// partitionBytes is how much of the seen keys is in memory at a time. With its map, that is
	// about 8 MB for the shortest keys.
	partitionBytes = 1 << 20
	// maxPartitions bounds the open files. Past that, the partitions grow instead.
	maxPartitions = 500
)

// difference compares seen keys with stored ones by their bytes, in flat memory and linear time:
// both are spread over files by hash, and compared a file at a time.
type difference struct {
	seed       maphash.Seed
	partitions []*keyFile // each has its seen keys, then its stored ones
	seen       []int      // how many seen keys each partition has
	stored     int64
	// compare fills these with the keys that only one side has.
	unseen, unstored *keyFile
}

// newDifference takes the size of the seen keys.
func newDifference(size int64) (*difference, error) {
	d := &difference{seed: maphash.MakeSeed(), seen: make([]int, min(size/partitionBytes+1, maxPartitions))}
	for range len(d.seen) + 2 {
		file, err := newKeyFile()
		if err != nil {
			return nil, errors.Join(err, closeAll(d.partitions...))
		}
		d.partitions = append(d.partitions, file)
	}
	d.unseen, d.unstored, d.partitions = d.partitions[0], d.partitions[1], d.partitions[2:]
	return d, nil
}

func (d *difference) partition(key row.Cells) uint64 {
	return maphash.Bytes(d.seed, key) % uint64(len(d.partitions))
}

// addSeen must not come after addStored.
func (d *difference) addSeen(key row.Cells) {
	i := d.partition(key)
	d.seen[i]++
	d.partitions[i].add(key)
}

func (d *difference) addStored(key row.Cells) {
	d.stored++
	d.partitions[d.partition(key)].add(key)
}

func (d *difference) compare() error {
	places := map[string]int{}
	var keys []string // the partition's distinct seen keys; "" once the table is known to have one
	for i, partition := range d.partitions {
		var text strings.Builder // spares each key an allocation
		clear(places)
		keys = keys[:0]
		left := d.seen[i]
		err := partition.each(func(key row.Cells) error {
			place, seen := places[string(key)]
			switch left--; {
			case left >= 0 && !seen:
				text.Write(key)
				kept := text.String()[text.Len()-len(key):]
				places[kept], keys = len(keys), append(keys, kept)
			case left >= 0:
			case seen:
				keys[place] = ""
			default:
				d.unseen.add(key)
			}
			return nil
		})
		if err != nil {
			return err
		}
		for _, key := range keys {
			if key != "" {
				d.unstored.add(row.Cells(key))
			}
		}
	}
	return nil
}

func (d *difference) close() error { return closeAll(append(d.partitions, d.unseen, d.unstored)...) }
