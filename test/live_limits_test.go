package test

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/towline/towline/internal/testkit"
)

func TestLiveLimitsFromBothSides(t *testing.T) {
	t.Parallel()
	w := inventoryDesk(t, testkit.NewDatabase(t, testkit.SQLite)).startLive(versionedLive + " --flush 1h")
	update := stockUpdate(1, "a", 1, 1)
	largest := update + strings.Repeat(" ", 1<<20-len(update))
	w.accept(largest)
	w.send(http.StatusRequestEntityTooLarge, "", largest+" ")

	a := w.send(http.StatusUnprocessableEntity, "", strings.Repeat("{}\n", 10_000))
	if len(a.Refused) != 10_000 || a.Refused[999].Reason == "" || a.Refused[1000].Reason != "" {
		t.Fatalf("%d lines were refused, with %+v", len(a.Refused), a.Refused[999:1001])
	}
	w.send(http.StatusRequestEntityTooLarge, "", strings.Repeat("{}\n", 10_001))

	// Go's server allows 4 KiB beyond its limit.
	for size, status := range map[int]string{63 << 10: "200", 68 << 10: "431"} {
		conn := w.dial()
		_, _ = fmt.Fprintf(conn, "GET /healthz HTTP/1.1\r\nHost: x\r\nCookie: %s\r\n\r\n", strings.Repeat("a", size))
		if line, err := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(line, status) {
			t.Errorf("%d bytes of headers: got %q and %v", size, line, err)
		}
	}

	var others []string
	for n := range 1000 {
		others = append(others, fmt.Sprintf(`{"day":"d%d","sku":"a","stock":1,"version":1}`, n))
	}
	if a := w.send(http.StatusServiceUnavailable, "", others...); a.Accepted != 999 ||
		!strings.Contains(a.Refused[0].Reason, "1000 tables") {
		t.Fatalf("got %+v", a)
	}
}
