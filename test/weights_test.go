package test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

// referenceWeight is XXH64 with seed 0, written from its specification so that it shares no code
// with the product.
func referenceWeight(line []byte) int64 {
	const p1, p2, p3, p4, p5 uint64 = 0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F,
		0x165667B19E3779F9, 0x85EBCA77C2B2AE63, 0x27D4EB2F165667C5
	round := func(acc, lane uint64) uint64 { return bits.RotateLeft64(acc+lane*p2, 31) * p1 }
	h, rest := p5, line
	if len(line) >= 32 {
		var zero uint64
		acc := [4]uint64{zero + p1 + p2, p2, 0, zero - p1}
		for ; len(rest) >= 32; rest = rest[32:] {
			for i := range acc {
				acc[i] = round(acc[i], binary.LittleEndian.Uint64(rest[8*i:]))
			}
		}
		h = bits.RotateLeft64(acc[0], 1) + bits.RotateLeft64(acc[1], 7) + bits.RotateLeft64(acc[2],
			12) + bits.RotateLeft64(acc[3], 18)
		for _, a := range acc {
			h = (h^round(0, a))*p1 + p4
		}
	}
	h += uint64(len(line))
	for ; len(rest) >= 8; rest = rest[8:] {
		h = bits.RotateLeft64(h^round(0, binary.LittleEndian.Uint64(rest)), 27)*p1 + p4
	}
	if len(rest) >= 4 {
		h = bits.RotateLeft64(h^uint64(binary.LittleEndian.Uint32(rest))*p1, 23)*p2 + p3
		rest = rest[4:]
	}
	for _, b := range rest {
		h = bits.RotateLeft64(h^uint64(b)*p5, 11) * p1
	}
	h = (h ^ h>>33) * p2
	h = (h ^ h>>29) * p3
	return int64(h ^ h>>32)
}

func TestTheReferenceKnowsPublishedWeights(t *testing.T) {
	for text, want := range map[string]uint64{"": 0xEF46DB3751D8E999, "a": 0xD24EC4F1A98C6E5B,
		"abc": 0x44BC2CF5AD770999} {
		if got := uint64(referenceWeight([]byte(text))); got != want {
			t.Errorf("%q weighs %x, want %x", text, got, want)
		}
	}
}

// someLines returns n seeded lines of up to 100 bytes.
func someLines(seed uint64, n int) string {
	random := rand.New(rand.NewPCG(seed, 0))
	var b bytes.Buffer
	for i := range n {
		fmt.Fprintf(&b, "%d %0*x\n", i, random.IntN(90), random.Uint64())
	}
	return b.String()
}

// checkWeights fails unless the table weights holds exactly the lines of these files, by name.
func checkWeights(t *testing.T, db testkit.Database, files map[string]string) {
	t.Helper()
	want := map[string][]int64{}
	missing := 0
	for name, content := range files {
		for line := range bytes.Lines([]byte(content)) {
			if text, ended := bytes.CutSuffix(line, []byte("\n")); ended {
				line = bytes.TrimSuffix(text, []byte("\r"))
			}
			want[name] = append(want[name], referenceWeight(line))
			missing++
		}
	}
	rows, err := db.QueryContext(t.Context(), "SELECT file, line, weight FROM weights ORDER BY file, line")
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	next := map[string]int{}
	for rows.Next() {
		var file string
		var line int
		var weight int64
		if err := rows.Scan(&file, &line, &weight); err != nil {
			t.Fatal(err)
		}
		if next[file]++; line != next[file] || line > len(want[file]) || weight != want[file][line-1] {
			t.Fatalf("row %d of %s is line %d with weight %d, which is wrong", next[file], file, line, weight)
		}
		missing--
	}
	if err := rows.Err(); err != nil || missing != 0 {
		t.Fatalf("%d lines are missing; error: %v", missing, err)
	}
}
