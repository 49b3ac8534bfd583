package worker

import (
	"slices"
	"testing"
	"time"
)

func ready(turns ...*turn) (are []bool) {
	for _, t := range turns {
		select {
		case <-t.ready:
			are = append(are, true)
		default:
			are = append(are, false)
		}
	}
	return are
}

func TestAFreeSlotGoesToTheRunWithTheFewest(t *testing.T) {
	s := newSlots(2)
	var early, late share
	first, second, third, other := s.queue(&early), s.queue(&early), s.queue(&early), s.queue(&late)
	s.use(t.Context(), first, func() {})
	if got := ready(second, third, other); !slices.Equal(got, []bool{true, false, true}) {
		t.Fatalf("ready: %v", got)
	}
}

func TestOneSlotIsSharedByTime(t *testing.T) {
	s := newSlots(1)
	slow, quick := share{}, share{}
	first, second, other := s.queue(&slow), s.queue(&slow), s.queue(&quick)
	slow.used = time.Minute
	s.use(t.Context(), first, func() {})
	again := s.queue(&quick)
	s.use(t.Context(), other, func() {})
	if got := ready(second, again); !slices.Equal(got, []bool{false, true}) {
		t.Fatalf("ready: %v", got)
	}
}
