package testkit

import (
	"context"
	"errors"
	"net/url"
	"testing"
	"time"
)

func proxied(t *testing.T) (direct, through Database, proxy *Proxy) {
	direct = NewDatabase(t, AnyServer)
	proxy = NewProxy(t, direct.URL)
	address, err := url.Parse(proxy.URL)
	check(t, err)
	return direct, openDatabase(t, AnyServer, address, direct.Name), proxy
}

func TestSwallowedCommitHappensButFails(t *testing.T) {
	direct, through, proxy := proxied(t)
	direct.Run(t, "CREATE TABLE t (id INT PRIMARY KEY)")
	swallowed := proxy.SwallowCommit(1)
	for id := range 3 {
		tx, err := through.Begin()
		check(t, err)
		_, err = tx.Exec("INSERT INTO t VALUES (?)", id)
		check(t, err)
		if err := tx.Commit(); (err != nil) != (id == 1) {
			t.Errorf("commit %d: %v", id, err)
		}
	}
	if got := direct.Value(t, "SELECT COUNT(*) FROM t"); got != "3" || !isClosed(swallowed) {
		t.Errorf("%s rows, want 3; swallowed: %v", got, isClosed(swallowed))
	}
}

func TestProxyFaultsBeginAndEnd(t *testing.T) {
	_, through, proxy := proxied(t)
	session, err := through.Conn(t.Context())
	check(t, err)
	proxy.Cut()
	if session.PingContext(t.Context()) == nil {
		t.Error("a cut connection answers")
	}
	check(t, through.Ping())

	proxy.Refuse()
	if through.Ping() == nil {
		t.Error("a refusing proxy lets a client through")
	}
	proxy.Heal()
	check(t, through.Ping())

	proxy.BlackHole()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := through.PingContext(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a black hole gives %v, want silence", err)
	}
	proxy.Heal()
	check(t, through.Ping())

	const delay = 40 * time.Millisecond
	proxy.Delay(delay)
	started := time.Now()
	check(t, through.Ping())
	if took := time.Since(started); took < delay {
		t.Errorf("a round trip took %v, want at least %v", took, delay)
	}
}
