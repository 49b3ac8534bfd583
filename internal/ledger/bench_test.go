package ledger

import (
	"testing"

	"github.com/towline/towline/internal/row"
)

func BenchmarkDifference(b *testing.B) {
	keys := make([]row.Cells, 400_000)
	var hashes []byte
	for i := range keys {
		keys[i] = cells("7", digest(string(rune(i>>10)), string(rune(i&1023)))[:12])
		hash := hashKey(keys[i])
		hashes = append(hashes, hash[:]...)
	}
	b.ReportAllocs()
	for b.Loop() {
		d, err := newDifference(int64(len(keys)), partitionKeys)
		if err != nil {
			b.Fatal(err)
		}
		if d.addSeen(hashes[hashSize:]) != nil || d.addStored(keys) != nil {
			b.Fatal("the keys were refused")
		}
		if unseen, err := d.compare(); unseen != 1 || err != nil || d.close() != nil {
			b.Fatal(unseen, err)
		}
	}
}
