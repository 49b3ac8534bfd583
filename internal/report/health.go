package report

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/towline/towline/internal/secret"
	"github.com/towline/towline/internal/trust"
)

// maxHealthReply bounds what a probe reads of the reason.
const maxHealthReply = 1 << 10

// healthHandler answers anyone, since probes carry no token. Only a caller on this machine or
// with the token learns the reason, which may name a host.
func healthHandler(check func(context.Context) error, watch *watcher, g guard) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := watch.outage()
		if err == nil && check != nil {
			ctx, cancel := context.WithTimeout(r.Context(), healthWait)
			defer cancel()
			err = check(ctx)
		}
		caller, _, _ := net.SplitHostPort(r.RemoteAddr)
		switch {
		case err == nil:
			_, _ = io.WriteString(w, "ok\n")
		case trust.IsLoopback(caller) || g.hasToken(r):
			http.Error(w, secret.Mask(err.Error()), http.StatusServiceUnavailable)
		default:
			http.Error(w, "not healthy", http.StatusServiceUnavailable)
		}
	})
}

// Healthy asks the program on this machine that was given --http addr how it is. It lets a
// container with no shell or curl check itself.
func Healthy(addr string) error {
	host, port, err := splitAddr(addr)
	if err != nil {
		return err
	}
	client := http.Client{Timeout: 2 * healthWait, Transport: &http.Transport{DisableKeepAlives: true}} // never a proxy
	reply, err := client.Get(localURL(host, port) + "/healthz")
	if err != nil {
		return fmt.Errorf("not healthy: %w", err)
	}
	defer reply.Body.Close()
	if reply.StatusCode == http.StatusOK {
		return nil
	}
	reason, _ := io.ReadAll(io.LimitReader(reply.Body, maxHealthReply))
	return fmt.Errorf("not healthy: %s", Printable(strings.TrimSpace(string(reason))))
}
