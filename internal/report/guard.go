package report

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/trust"
)

const loopbackHost = "127.0.0.1"

func splitAddr(addr string) (host, port string, err error) {
	text := addr
	if !strings.Contains(text, ":") {
		text = ":" + text
	}
	if host, port, err = net.SplitHostPort(text); err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", "", job.Usagef("--http wants a port or an address, such as 8080 or 0.0.0.0:8080")
	}
	return cmp.Or(host, loopbackHost), port, nil
}

// localURL returns the URL by which this machine reaches a listener.
func localURL(host, port string) string {
	if net.ParseIP(host).IsUnspecified() {
		host = loopbackHost
	}
	return "http://" + net.JoinHostPort(host, port)
}

// guard decides who may see what.
type guard struct {
	token    string
	loopback bool
}

// checkHost keeps a web site that points its own name at 127.0.0.1 from reading a server that
// has no token. With a token any name will do, so that a reverse proxy can stand in front.
func (g guard) checkHost(next http.Handler) http.Handler {
	if !g.loopback || g.token != "" {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !trust.IsLoopback((&url.URL{Host: r.Host}).Hostname()) {
			http.Error(w, "without a token, this server answers only to localhost", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (g guard) private(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if g.token != "" && !g.hasToken(r) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "send the token as Authorization: Bearer TOKEN", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (g guard) hasToken(r *http.Request) bool {
	return trust.Bears(r.Header.Get("Authorization"), g.token)
}
