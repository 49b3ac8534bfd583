package test

import (
	"net/http"
	"sync"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

func TestLiveTellsEachCallerOfItsOwnStaleUpdates(t *testing.T) {
	t.Parallel()
	eachDesk(t, func(t *testing.T, d *desk) {
		d.db.Run(t, inventoryDDL)
		w := d.startLive(versionedLive + " --flush 300ms") // so that the callers share flushes
		w.commit(stockUpdate(1, "a", 1, 5), stockUpdate(1, "b", 1, 5), stockUpdate(1, "c", 1, 5),
			stockUpdate(2, "a", 1, 5))
		var callers sync.WaitGroup
		for stale, lines := range [][]string{
			{stockUpdate(1, "a", 2, 6), stockUpdate(1, "new", 2, 1)},
			{stockUpdate(1, "b", 2, 5)},
			{stockUpdate(1, "c", 2, 4), stockUpdate(1, "d", 2, 1), stockUpdate(2, "a", 2, 1)},
		} {
			callers.Go(func() {
				a := w.post("?wait=commit", lines...)
				if a.Status != http.StatusOK || a.Accepted != len(lines) || a.Stale != stale {
					t.Errorf("%q: got %+v, want %d stale", lines, a, stale)
				}
			})
		}
		callers.Wait()
		d.expect("SELECT sku FROM inventory_20260301 WHERE stock = 2 ORDER BY sku", "a", "d", "new")
	})
}

func TestLiveUpdateIsNotStaleForALostAnswerToItsCommit(t *testing.T) {
	t.Parallel()
	d := inventoryDesk(t, testkit.NewDatabase(t, testkit.AnyServer))
	proxy := testkit.NewProxy(t, d.db.URL)
	w := d.startLive(versionedLive + " --db " + proxy.URL)
	w.commit(stockUpdate(1, "a", 1, 5))
	swallowed := proxy.SwallowCommit(0)
	if a := w.post("?wait=commit", stockUpdate(1, "a", 2, 5), stockUpdate(1, "b", 2, 1)); a.Stale != 1 {
		t.Errorf("got %+v", a)
	}
	<-swallowed
}

func TestLiveTakesOneTable(t *testing.T) {
	args := words("live --db a.db --table a --table b --journal journal --http " + testkit.FreeAddress(t))
	mustSay(t, testkit.NewShell(t).Run("writer", args...).Expect(2), "a writer for each")
}
