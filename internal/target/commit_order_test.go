package target

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestASlowLoadIsCutShortOnlyBeforeItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns := newTurns()
		next, nextLoaded := turns.bound(t.Context(), 2)
		defer nextLoaded()
		later, laterLoaded := turns.bound(t.Context(), 3)
		defer laterLoaded()
		turns.advance(1, nil)
		time.Sleep(2 * maxEarlyLoad)
		if next.Err() != nil || later.Err() == nil {
			t.Fatalf("the batch at its turn got %v, and the one after it %v", next.Err(), later.Err())
		}
	})
}
