package extsort

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestEntriesComeBackInStableOrder(t *testing.T) {
	type entry struct{ key, value string }
	rapid.Check(t, func(t *rapid.T) {
		piece := rapid.SampledFrom([]string{"", "\x00", "a", "b", "\xff", "a long shared start"})
		keys := rapid.SliceOfN(rapid.SliceOfN(piece, 0, 5), 0, 300).Draw(t, "keys")
		padding := strings.Repeat("x", rapid.SampledFrom([]int{0, 200, 300 << 10}).Draw(t, "padding"))
		s := New(rapid.SampledFrom([]int{2, 2000, 1 << 20}).Draw(t, "memory"))
		defer s.Close()

		var want []entry
		for i, pieces := range keys {
			e := entry{strings.Join(pieces, ""), strconv.Itoa(i)}
			if i%50 == 7 {
				e.value += padding
			}
			want = append(want, e)
			if err := s.Add([]byte(e.key), []byte(e.value)); err != nil {
				t.Fatal(err)
			}
		}
		slices.SortStableFunc(want, func(a, b entry) int { return strings.Compare(a.key, b.key) })
		for range 2 {
			var got []entry
			err := s.Each(func(key, value []byte) error {
				got = append(got, entry{string(key), string(value)})
				return nil
			})
			if err != nil || !slices.Equal(got, want) {
				t.Fatalf("got %.20q, %v; want %.20q", got, err, want)
			}
		}
	})
}

func TestAMissingTemporaryFolderIsNamed(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir()+"/missing")
	s := New(100)
	defer s.Close()
	_ = s.Add(nil, bytes.Repeat([]byte("x"), 200)) // the run is written beside the caller
	err := s.Each(func(_, _ []byte) error { return nil })
	if err == nil || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("got %v, want an error that names TMPDIR", err)
	}
}
