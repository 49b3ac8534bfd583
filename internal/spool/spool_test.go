package spool

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"testing"
)

func TestReadsBackAndLeavesNothing(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	want := make([]byte, inMemory+100_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	var s Spool
	if _, err := io.CopyBuffer(&s, io.LimitReader(bytes.NewReader(want), Max), make([]byte, 70_001)); err != nil {
		t.Fatal(err)
	}
	got, err := io.ReadAll(io.NewSectionReader(&s, 0, Max))
	if err != nil || !bytes.Equal(got, want) {
		t.Fatalf("read back %d of %d bytes, or other ones: %v", len(got), len(want), err)
	}
	if left, _ := os.ReadDir(folder); len(left) > 0 && runtime.GOOS != "windows" {
		t.Errorf("a kill would leave %s", left[0].Name())
	}
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
}

func TestRefusesToGrowPastMax(t *testing.T) {
	s := Spool{size: Max - 1}
	if _, err := s.Write([]byte("ab")); !errors.Is(err, ErrFull) {
		t.Fatalf("got %v", err)
	}
}
