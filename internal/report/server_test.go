package report

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/testkit"
)

const pageToken = "s3cret-tökén"

func serve(t *testing.T, options Options) *Server {
	t.Helper()
	options.Addr = ":0"
	s, err := Serve(t.Context(), options)
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fetch sends a request such as "GET /metrics", with headers as pairs of name and value.
func fetch(t *testing.T, s *Server, request string, headers ...string) (int, string) {
	t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(t.Context(), method, s.URL()+path, nil)
	must(t, err)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host = r.Header.Get("Host")
	reply, err := http.DefaultClient.Do(r)
	must(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	must(t, err)
	return reply.StatusCode, string(body)
}

func serveBoard(t *testing.T, options Options, b Board) *Server {
	t.Helper()
	options.Board = func() Board { return b }
	return serve(t, options)
}

func TestWhoMaySeeWhat(t *testing.T) {
	t.Parallel()
	open, locked := serveBoard(t, Options{}, exampleBoard()), serveBoard(t, Options{Token: pageToken}, exampleBoard())
	bare := serve(t, Options{})
	mounted := serve(t, Options{Handler: http.HandlerFunc(func(w http.ResponseWriter,
		_ *http.Request) {
		w.WriteHeader(http.StatusAccepted)
	})})
	for _, c := range []struct {
		server  *Server
		request string
		headers []string
		want    int
	}{
		{open, "GET /", nil, 200},
		{open, "GET /board.json", []string{"Host", "localhost:9000"}, 200},
		{open, "GET /board.json", []string{"Host", "[::1]:9000"}, 200},
		{open, "GET /board.json", []string{"Host", "other.example"}, 403},
		{open, "GET /metrics", []string{"Host", "localhost.other.example"}, 403},
		{open, "POST /board.json", nil, 405},
		{locked, "GET /", nil, 200},
		{locked, "GET /healthz", nil, 200},
		{locked, "GET /board.json", nil, 401},
		{locked, "GET /last.json", nil, 401},
		{locked, "GET /metrics", nil, 401},
		{locked, "GET /board.json", []string{"Authorization", "Bearer wrong"}, 401},
		{locked, "GET /metrics", []string{"Authorization", "Bearer " + pageToken, "Host", "proxy.example"}, 200},
		{bare, "GET /", nil, 404},
		{bare, "GET /board.json", nil, 404},
		{bare, "GET /metrics", nil, 200},
		{mounted, "POST /rows", nil, 202},
		{mounted, "GET /healthz", nil, 200},
	} {
		status, body := fetch(t, c.server, c.request, c.headers...)
		if status != c.want {
			t.Errorf("%s %q: status %d, want %d", c.request, c.headers, status, c.want)
		}
		if strings.Contains(body, pageToken) || status != 200 && strings.Contains(body, "prices.csv") {
			t.Errorf("%s %q gave away too much: %s", c.request, c.headers, body)
		}
	}
}

func TestAddresses(t *testing.T) {
	t.Parallel()
	for addr, want := range map[string]string{"8080": "127.0.0.1", ":8080": "127.0.0.1", "0.0.0.0:8080": "0.0.0.0",
		"[::1]:8080": "::1", "web": "", ":99999": "", "http://a:1": ""} {
		if host, _, err := splitAddr(addr); host != want || (err != nil) != (want == "") {
			t.Errorf("%s: host %q and error %v, want %q", addr, host, err, want)
		}
	}
	_, err := Serve(t.Context(), Options{Addr: "0.0.0.0:0", Board: exampleBoard})
	if !job.IsUsage(err) || !strings.Contains(err.Error(), "TOWLINE_HTTP_TOKEN") {
		t.Errorf("a page for other machines with no token: %v", err)
	}
	if _, err = Serve(t.Context(), Options{Addr: serve(t, Options{}).addr}); err == nil ||
		!strings.Contains(err.Error(), "--http") {
		t.Errorf("a busy port: %v", err)
	}
}

func TestHealthyFollowsTheCheck(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	s := serve(t, Options{Token: pageToken, Health: func(context.Context) error {
		if down.Load() {
			return errors.New("not connected to NATS")
		}
		return nil
	}})
	must(t, Healthy(strings.Replace(s.addr, "127.0.0.1", "0.0.0.0", 1)))
	down.Store(true)
	if err := Healthy(s.addr); err == nil || !strings.Contains(err.Error(), "not connected to NATS") {
		t.Errorf("with NATS down: %v", err)
	}
	down.Store(false)
	s.Close()
	if Healthy(s.addr) == nil {
		t.Error("a closed server is healthy")
	}
}

func TestAConnectionThatSentNothingDelaysNoShutdown(t *testing.T) {
	server, connected := &http.Server{}, make(chan struct{})
	closeUnused(server)
	track := server.ConnState
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if track(conn, state); state == http.StateNew {
			close(connected)
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	go func() { _ = server.Serve(listener) }()
	conn, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	defer conn.Close()
	<-connected
	// With its context over, Shutdown itself waits for nothing and closes no such connection.
	over, cancel := context.WithCancel(t.Context())
	cancel()
	_ = server.Shutdown(over)
	must(t, conn.SetReadDeadline(time.Now().Add(testkit.Patience)))
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Fatalf("got %v", err)
	}
}
