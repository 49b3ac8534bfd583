package report

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/trust"
)

const (
	// The next three free a connection whose client has gone quiet.
	headerWait = 10 * time.Second
	replyWait  = 30 * time.Second
	idleWait   = 2 * time.Minute
	// maxHeaders bounds what a caller without the token can make a connection hold. Cookies fit.
	maxHeaders = 64 << 10
	// closeWait is how long requests in progress may delay the end of a program.
	closeWait = 5 * time.Second
	// lastWait is closeWait where replies only read. It lets open pages get the receipt.
	lastWait = time.Second
	// healthWait bounds a health check, within the few seconds that probes allow.
	healthWait = 2 * time.Second
)

// Options says what a program serves at --http. Every function must be safe for concurrent use.
type Options struct {
	// Addr is HOST:PORT. With no host, as in :8080 or 8080, it is on loopback.
	Addr string
	// Token guards the page's data and /metrics. Beyond loopback, a Board needs one.
	Token string
	// Board is called once a second, whether or not a page is open. Nil serves no page.
	Board func() Board
	// Health says why the program cannot work now. Nil is always well.
	Health func(context.Context) error

	Worker  func() WorkerCounters // nil in a program with no workers
	Writer  func() WriterCounters // nil in a program with no writers
	Metrics func(Metrics)         // adds to /metrics; it may be nil
	// Handler takes every path but /metrics and /healthz, in place of the page. It checks
	// its own callers' tokens, and sets its own deadlines for bodies and replies.
	Handler http.Handler
}

// Server serves the page, /metrics and /healthz.
type Server struct {
	addr   string
	cancel context.CancelFunc
	tasks  sync.WaitGroup
}

// Serve listens, and serves in the background until ctx ends or Close is called.
func Serve(ctx context.Context, options Options) (*Server, error) {
	host, port, err := splitAddr(options.Addr)
	if err != nil {
		return nil, err
	}
	guard := guard{token: options.Token, loopback: trust.IsLoopback(host)}
	if options.Board != nil && !guard.loopback && guard.token == "" {
		return nil, job.Usagef("--http %s would show your data to other machines: "+
			"set TOWLINE_HTTP_TOKEN to a secret of your choice, "+
			"or use --http :%s for this machine alone", options.Addr, port)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --http", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	s := &Server{addr: listener.Addr().String(), cancel: cancel}

	mux := http.NewServeMux()
	watch := &watcher{ended: make(chan struct{})}
	if options.Board != nil {
		watch.sample(options.Board(), time.Now())
		s.tasks.Go(func() { watch.run(ctx, options.Board) })
	}
	mux.Handle("GET /metrics", own(guard.private(metricsHandler(options, watch))))
	mux.Handle("GET /healthz", own(healthHandler(options.Health, watch, guard)))
	switch {
	case options.Handler != nil:
		mux.Handle("/", options.Handler)
	case options.Board != nil:
		mux.Handle("GET /board.json", own(guard.private(http.HandlerFunc(watch.serveLatest))))
		mux.Handle("GET /last.json", own(guard.private(http.HandlerFunc(watch.serveLast))))
		mux.Handle("GET /", own(pageHandler()))
	}

	server := &http.Server{
		Handler: guard.checkHost(mux), ReadHeaderTimeout: headerWait, IdleTimeout: idleWait, MaxHeaderBytes: maxHeaders,
		ErrorLog: log.New(io.Discard, "", 0), // clients' mistakes would tear the status line
	}
	closeUnused(server)
	s.tasks.Go(func() { _ = server.Serve(listener) }) // retries failed accepts, and ends with Shutdown
	s.tasks.Go(func() {
		<-ctx.Done()
		wait := closeWait
		if options.Handler == nil {
			wait = lastWait
		}
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), wait)
		defer cancel()
		if server.Shutdown(grace) != nil {
			_ = server.Close()
		}
	})
	return s, nil
}

// closeUnused makes Shutdown close the connections that have sent no request yet. Pools open them
// ahead, and it would wait seconds for each.
func closeUnused(server *http.Server) {
	var unused sync.Map
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			unused.Store(conn, nil)
		} else {
			unused.Delete(conn)
		}
	}
	server.RegisterOnShutdown(func() {
		for conn := range unused.Range {
			_ = conn.(net.Conn).Close()
		}
	})
}

// URL returns where a browser on this machine finds the server. It never holds the token.
func (s *Server) URL() string {
	host, port, _ := net.SplitHostPort(s.addr)
	return localURL(host, port)
}

// Close stops the server, after sending open pages the board as it is now, and giving
// Options.Handler's requests a few seconds to finish.
func (s *Server) Close() {
	s.cancel()
	s.tasks.Wait()
}

// own sets the headers and deadlines of this package's replies.
func own(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "+
			"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "+
			"require-trusted-types-for 'script'")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		reply, deadline := http.NewResponseController(w), time.Now().Add(replyWait)
		if errors.Join(reply.SetReadDeadline(deadline), reply.SetWriteDeadline(deadline)) != nil {
			return // the connection is gone
		}
		next.ServeHTTP(w, r)
	})
}
