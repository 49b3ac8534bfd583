package bus

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestOnlyWholeMessagesComeOutWhateverHappensToParts(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		var (
			sent     = map[uint64][]byte{}
			complete = map[uint64]bool{}
			parts    []part
		)
		for id := range rapid.Uint64Range(1, 5).Draw(t, "messages") {
			sent[id], complete[id] = noise(rapid.IntRange(1, 1500).Draw(t, "total")), true
			p := part{Message: id, Total: uint32(len(sent[id])), Size: rapid.Uint32Range(minPart, 400).Draw(t, "size")}
			for ; p.Index < p.count(); p.Index++ {
				copies := rapid.SampledFrom([]int{1, 1, 1, 1, 2, 2, 3, 0}).Draw(t, "copies")
				complete[id] = complete[id] && copies > 0
				parts = append(parts, slices.Repeat([]part{p}, copies)...)
			}
		}
		var a assembler
		now := time.Now()
		for _, p := range rapid.Permutation(parts).Draw(t, "order") {
			data := sent[p.Message][p.offset():][:p.length()]
			decoded, ok := decodePart(p.encode(), len(data))
			if !ok || decoded != p {
				t.Fatalf("%+v decoded as %+v", p, decoded)
			}
			if whole, _ := a.add(1, p, data, now); whole != nil {
				if !complete[p.Message] || !bytes.Equal(whole, sent[p.Message]) {
					t.Fatalf("message %d came out changed, twice, or without all its parts", p.Message)
				}
				delete(complete, p.Message)
			}
		}
		for id, due := range complete {
			if due {
				t.Fatalf("message %d never came out", id)
			}
		}
		if a.expire(now.Add(partExpiry)); len(a.open) != 0 || a.bytes != 0 {
			t.Fatalf("%d messages of %d bytes outlived their expiry", len(a.open), a.bytes)
		}
	})
}

func TestAFullAssemblerFinishesWhatItBegan(t *testing.T) {
	t.Parallel()
	data, now := make([]byte, minPart), time.Now()
	for name, fill := range map[string]func(*assembler){
		"bytes": func(a *assembler) { a.bytes = assemblyBytes - minPart },
		"messages": func(a *assembler) {
			for id := range uint64(maxAssemblies) {
				a.add(2, part{Message: id, Total: 2 * minPart, Size: minPart}, data, now)
			}
		},
	} {
		var a assembler
		a.add(1, part{Message: 1, Total: 2 * minPart, Size: minPart}, data, now)
		fill(&a)
		if _, taken := a.add(1, part{Message: 2, Total: 2 * minPart, Size: minPart}, data, now); taken {
			t.Errorf("took a message past the limit on %s", name)
		}
		a.expire(now.Add(partExpiry - time.Second))
		if whole, _ := a.add(1, part{Message: 1, Total: 2 * minPart, Size: minPart, Index: 1}, data,
			now); whole == nil {
			t.Errorf("dropped a begun message at the limit on %s", name)
		}
	}
}

func FuzzPart(f *testing.F) {
	f.Add(part{Total: 200, Size: 128}.encode(), part{Total: 200, Size: 128, Index: 1}.encode(), uint16(128), uint16(72))
	f.Add(part{Total: 1, Size: 1<<32 - 1}.encode(), part{Total: 1<<32 - 1, Index: 1<<32 - 1}.encode(), uint16(1),
		uint16(0))
	f.Fuzz(func(t *testing.T, first, second string, firstLength, secondLength uint16) {
		// Little room is left, so that the fuzzer's claims of size meet the limit, not the machine's memory.
		a := assembler{bytes: assemblyBytes - 1<<20}
		for header, length := range map[string]uint16{first: firstLength, second: secondLength} {
			p, ok := decodePart(header, int(length))
			if !ok {
				continue
			}
			whole, _ := a.add(1, p, bytes.Repeat([]byte{1}, int(length)), time.Time{})
			if whole != nil && (len(whole) != int(p.Total) || bytes.Contains(whole, []byte{0})) ||
				a.bytes > assemblyBytes {
				t.Fatalf("%+v gave a message with a hole, or passed the limit", p)
			}
		}
	})
}
