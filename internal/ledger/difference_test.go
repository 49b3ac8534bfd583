package ledger

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/towline/towline/internal/row"
)

func TestDifferenceAcrossPartitions(t *testing.T) {
	b := bench{T: t}
	d, err := newDifference(9 * partitionBytes)
	b.ok(err)
	defer func() { b.ok(d.close()) }()
	key := func(i int) row.Cells { return cells(strings.Repeat("k", i)) }
	for i := range 2000 {
		if i%10 != 0 {
			d.addSeen(key(i % 1000))
		}
	}
	var unseen, unstored []string
	for i := range 1000 {
		switch {
		case i%10 == 0:
			unseen = append(unseen, string(key(i)))
		case i%7 == 0:
			unstored = append(unstored, string(key(i)))
			continue
		}
		d.addStored(key(i))
	}
	b.ok(d.compare())
	for file, want := range map[*keyFile][]string{d.unseen: unseen, d.unstored: unstored} {
		var got []string
		b.ok(file.pages(7, func(keys []row.Cells) error {
			for _, key := range keys {
				got = append(got, string(key))
			}
			return nil
		}))
		slices.Sort(want)
		slices.Sort(got)
		b.equal([]any{len(d.partitions), file.keys, slices.Equal(got, want)}, []any{10, len(want), true})
	}
}

// Whatever the data, and wherever its parts end, a stream gives the same keys. Those that were
// appended come back.
func FuzzKeyStream(f *testing.F) {
	f.Add([]byte("\x02\x03a\x00\x80\x01b"), uint8(2))
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		read := func(data []byte, size int) string {
			var keys []string
			s := keyStream{each: func(key row.Cells) error { keys = append(keys, string(key)); return nil }}
			for part := range slices.Chunk(data, size) {
				_, _ = s.Write(part)
			}
			return fmt.Sprintf("%q %q", keys, s.rest)
		}
		b := bench{T: t}
		b.equal(read(data, int(size)+1), read(data, len(data)+1))
		b.equal(read(appendKey(appendKey(nil, data), data), int(size)+1), fmt.Sprintf(`[%[1]q %[1]q] ""`, data))
	})
}

func BenchmarkDifference(b *testing.B) {
	keys := make([]row.Cells, 400_000)
	for i := range keys {
		keys[i] = cells("7", digest(fmt.Sprint(i))[:12])
	}
	b.ReportAllocs()
	for b.Loop() {
		d, err := newDifference(int64(len(keys) * len(appendKey(nil, keys[0]))))
		if err != nil {
			b.Fatal(err)
		}
		for _, key := range keys[1:] {
			d.addSeen(key)
		}
		for _, key := range keys {
			d.addStored(key)
		}
		if err := d.compare(); d.unseen.keys != 1 || err != nil || d.close() != nil {
			b.Fatal(d.unseen.keys, err)
		}
	}
}
