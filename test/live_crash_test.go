package test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/towline/towline/client"
	"github.com/towline/towline/internal/testkit"
)

func TestLiveStartsAndTakesUpdatesWhileTheDatabaseIsDown(t *testing.T) {
	t.Parallel()
	d := inventoryDesk(t, testkit.NewDatabase(t, testkit.AnyServer))
	proxy := testkit.NewProxy(t, d.db.URL)
	w := d.startLive(versionedLive, "--db", proxy.URL)
	proxy.Refuse()
	w.accept(stockUpdate(1, "a", 1, 1))
	w.restart()
	w.accept(stockUpdate(1, "b", 2, 1))
	w.send(http.StatusUnprocessableEntity, "", `{"day":"2026-03-01","sku":"c","stock":"x","version":1}`)
	if s := w.status(); s.Pending != 2 || s.Waiting != "database" {
		t.Fatalf("got %+v", s)
	}
	mustSay(t, d.Run("writer", w.args...).Expect(1), "another process is using the journal")
	w.process.Kill()
	other := replaceEach(strings.NewReplacer("inventory_{day}", "other_{day}"), w.args)
	mustSay(t, d.Run("writer", other...).Expect(2), "still holds updates for")

	w.restart()
	proxy.Heal()
	w.drain()
	d.expect("SELECT sku FROM inventory_20260301 ORDER BY sku", "a", "b")
}

// A second write of the first update would undo the direct one, and would find the row that the
// rejected one lacked.
func TestLiveWritesOnceThoughTheAnswerToCommitIsLost(t *testing.T) {
	for _, kill := range []bool{false, true} {
		t.Run(fmt.Sprint("kill=", kill), func(t *testing.T) {
			eachServerDesk(t, func(t *testing.T, d *desk) {
				d.db.Run(t, "ALTER TABLE inventory ADD note TEXT")
				proxy := testkit.NewProxy(t, d.db.URL)
				w := d.startLive("--table inventory", "--db", proxy.URL)
				lost := proxy.SwallowCommit(0)
				w.accept(`{"sku":"a","note":"early"}`, `{"sku":"a","stock":1,"version":1}`)
				<-lost
				proxy.Refuse()
				d.db.Run(t, "UPDATE inventory SET stock = 2")
				w.accept(`{"sku":"b","stock":3,"version":1}`)
				if kill {
					w.restart()
				}
				proxy.Heal()
				w.drain()
				d.expect("SELECT * FROM inventory ORDER BY sku", "a|2|1|NULL", "b|3|1|NULL")
				d.expect("SELECT line FROM towline_rejects", "1")
			})
		})
	}
}

func (w *liveWriter) client() *client.Client {
	c, err := client.New(client.Options{URL: "http://" + w.addr, Token: liveToken, Fallback: &client.Fallback{
		DB: w.db.DB, Table: "inventory_{day}", Like: "inventory", Key: []string{"sku"}, Version: "version",
		Columns: []string{"stock"},
	}})
	if err != nil {
		w.t.Fatal(err)
	}
	return c
}

// Each update has a key that it shares with others, or one of its own, which no later update could
// cover up for. A reader watches for a version that goes down.
func TestLiveLosesNoAcknowledgedUpdateUnderRandomKills(t *testing.T) {
	t.Parallel()
	const rounds, perRound, days = 10, 300, 3
	server := testkit.StartServer(t, testkit.AnyServer)
	d := inventoryDesk(t, server.NewDatabase(t))
	w := d.startLive(versionedLive + " --flush 150ms")
	updates := w.client()
	var tables []string
	for day := 1; day <= days; day++ {
		w.commit(stockUpdate(day, "first", 0, 0))
		tables = append(tables,
			fmt.Sprintf("SELECT CONCAT(%[1]d, sku) AS sku, stock, version FROM inventory_2026030%[1]d", day))
	}
	stored := func() (map[string]int64, error) {
		rows, err := d.db.QueryContext(t.Context(), strings.Join(tables, " UNION ALL "))
		if err != nil {
			return nil, err
		}
		defer rows.Close()
		versions := map[string]int64{}
		for rows.Next() {
			var key string
			var stock, version int64
			if err := rows.Scan(&key, &stock, &version); err != nil {
				return nil, err
			}
			if versions[key] = version; stock != version%1000 {
				t.Errorf("%s has the stock %d with the version %d", key, stock, version)
			}
		}
		return versions, rows.Err()
	}

	var mu sync.Mutex
	acknowledged := map[string]int64{}
	var clock atomic.Int64
	var routes [3]atomic.Int64
	sending, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	for sender := range uint64(6) {
		running.Go(func() {
			for random := rand.New(rand.NewPCG(sender, 1)); sending.Err() == nil; {
				tick, day := clock.Add(1), 1+random.IntN(days)
				version, sku := tick+random.Int64N(200), strconv.Itoa(random.IntN(10))
				if tick%2 == 0 {
					sku = fmt.Sprint("only", tick)
				}
				route, err := updates.Send(t.Context(), client.Update{"day": fmt.Sprint("2026-03-0", day), "sku": sku,
					"stock": version % 1000, "version": version})
				if routes[route].Add(1); err == nil {
					mu.Lock()
					acknowledged[fmt.Sprint(day, "", sku)] = max(acknowledged[fmt.Sprint(day, "", sku)], version)
					mu.Unlock()
				} else if _, refused := errors.AsType[*client.RefusedError](err); refused {
					t.Error(err)
				}
			}
		})
	}
	seen := map[string]int64{}
	watch := func() {
		versions, _ := stored() // the server may be down
		for key, version := range versions {
			if version < seen[key] {
				t.Errorf("%s went from version %d back to %d", key, seen[key], version)
			}
			seen[key] = version
		}
	}
	random := rand.New(rand.NewPCG(7, 7))
	await := func(route client.Route) {
		goal := routes[route].Load() + 1 + random.Int64N(perRound)
		testkit.Eventually(t, "more updates", func() bool { watch(); return routes[route].Load() >= goal })
	}
	for round := range rounds {
		await(client.Journal)
		if round%4 == 1 {
			server.Kill()
			await(client.Journal)
			w.restart()
			await(client.Journal)
			server.Restart()
		}
		w.process.Kill()
		await(client.Direct)
		w.restart()
	}
	stop()
	running.Wait()
	w.drain()
	watch()
	versions, err := stored()
	for key, version := range acknowledged {
		if versions[key] < version {
			t.Fatalf("%s has version %d, and %d was acknowledged (%v)", key, versions[key], version, err)
		}
	}
	t.Logf("%d through the journal, %d direct, %d failed", routes[client.Journal].Load(), routes[client.Direct].Load(),
		routes[0].Load())
}
