//go:build linux

package test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/towline/towline/internal/testkit"
)

// limitFiles is a disk that fills, for the writer alone: no write of its goes past size in a file.
func (w *liveWriter) limitFiles(size uint64) {
	must(w.t, unix.Prlimit(w.process.Pid(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil))
}

func TestLiveLosesNothingToAFullDiskAndSaysWhyItRefuses(t *testing.T) {
	t.Parallel()
	for _, end := range []string{"room is made", "it is killed"} {
		t.Run(end, func(t *testing.T) {
			t.Parallel()
			d := inventoryDesk(t, testkit.NewDatabase(t, testkit.AnyServer))
			w := d.startLive("--table inventory")
			w.commit(`{"sku":"0","stock":0,"version":0}`)
			w.limitFiles(300_000) // within a page, so that the last write is torn
			taken := 1
			for ; ; taken++ {
				a := w.post("", fmt.Sprintf(`{"sku":"%d",%s"stock":1,"version":1}`, taken, strings.Repeat(" ", 5000)))
				if a.Status == http.StatusOK {
					continue
				}
				if a.Status != http.StatusServiceUnavailable || a.Accepted != 0 ||
					!strings.Contains(a.Error, "disk is full or failing") {
					t.Fatalf("got %+v", a)
				}
				break
			}
			w.limitFiles(1)
			w.send(http.StatusServiceUnavailable, "", `{"sku":"refused","stock":1,"version":1}`)
			mustSay(t, d.Run("writer", "health", "--http", w.addr).Expect(1), "disk is full or failing")
			w.process.WaitUntil("it to wait on the journal", func() bool { return w.status().Waiting == "journal" })
			mustNotSay(t, w.process, "waiting on=database")

			if end == "it is killed" {
				w.restart()
			} else {
				w.limitFiles(unix.RLIM_INFINITY)
			}
			// No caller comes while a balancer finds it unwell.
			w.process.WaitUntil("it to be well", func() bool {
				return d.Run("writer", "health", "--http", w.addr).Wait() == 0
			})
			w.drain()
			d.expect("SELECT COUNT(*) FROM inventory", strconv.Itoa(taken))
		})
	}
}
