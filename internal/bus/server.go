package bus

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
)

// serverBacklog is how far behind a client may fall before the embedded server cuts it off:
// room for dozens of senders' windows at once. It is a limit, not an allocation.
const serverBacklog = 64 * window

// lingerFor is many round trips, and all that a frozen client can add to a job's time.
const lingerFor = 3 * time.Second

// ServerOptions configures the embedded server.
type ServerOptions struct {
	// Listen is HOST:PORT, HOST, or :PORT for every interface. Empty means the join file's
	// address, or else a free port on loopback. Beyond loopback, TLS is on.
	Listen string
	// JoinFile is where to write the join file; empty writes none. If one is there already, its
	// address and secrets are kept, so that attached processes come back by themselves.
	JoinFile string
}

// Server is a NATS server inside this process. It takes only clients that have its token.
type Server struct {
	nats  *server.Server
	token string
	log   zerolog.Logger
}

// Serve starts a server and writes its join file.
func Serve(options ServerOptions, log zerolog.Logger) (*Server, error) {
	var file joinFile
	if options.JoinFile != "" {
		found, err := readReplaceable(options.JoinFile)
		if err != nil {
			return nil, err
		}
		if found.Listen != "" { // else its secrets are those of the user's own NATS
			file = found
		}
	}
	file.Token = cmp.Or(file.Token, rand.Text())
	choices, err := endpoints(options.Listen, file.Listen)
	if err != nil {
		return nil, err
	}
	s := &Server{token: file.Token, log: log}
	for _, at := range choices {
		if s.nats, err = start(at, !at.loopback(), &file, log); err == nil {
			break
		}
	}
	if err == nil && options.JoinFile != "" {
		if err = file.write(options.JoinFile); err != nil {
			s.Close()
		}
	}
	if err != nil {
		return nil, err
	}
	if file.CA != "" {
		log.Info().Str("address", file.Listen).Msg("taking workers and writers, with TLS")
	}
	return s, nil
}

// start runs a server at an endpoint, and brings file up to date with how to reach it.
func start(at endpoint, secure bool, file *joinFile, log zerolog.Logger) (*server.Server, error) {
	options := &server.Options{
		Host: at.host, Port: cmp.Or(at.port, server.RANDOM_PORT), Authorization: file.Token,
		NoSigs: true, NoSystemAccount: true, MaxPending: serverBacklog,
		AuthTimeout: silenceLimit.Seconds(), TLSTimeout: silenceLimit.Seconds(),
	}
	file.CA, file.ServerName = "", ""
	if secure {
		pair, err := file.certificate()
		if err != nil {
			return nil, err
		}
		file.CA, file.ServerName = file.ServerCert, certificateName
		options.TLSConfig = &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{pair}}
	}
	s, err := server.NewServer(options)
	if err != nil {
		return nil, fmt.Errorf("starting NATS: %w", err)
	}
	logger := &serverLog{log: log}
	s.SetLogger(logger, false, false)
	s.Start()
	bound, listening := s.Addr().(*net.TCPAddr)
	if !listening {
		s.Shutdown()
		return nil, fmt.Errorf("cannot listen on %s: %w; choose another address with --listen", at, logger.cause())
	}
	at.port = bound.Port
	hosts, err := at.reachable()
	if err != nil {
		s.Shutdown()
		return nil, err
	}
	file.Listen, file.URLs = at.String(), nil
	for _, host := range hosts {
		file.URLs = append(file.URLs, "nats://"+net.JoinHostPort(host, strconv.Itoa(at.port)))
	}
	return s, nil
}

// Connect returns a connection that reaches the server without a socket or TLS.
func (s *Server) Connect() (*Conn, error) {
	dial := func(ctx context.Context) (*link, error) {
		return newLink(ctx, "", nats.InProcessServer(s.nats), nats.Token(s.token))
	}
	first, err := dial(context.Background())
	if err != nil {
		return nil, err
	}
	return open(first, dial, s.log), nil
}

// Linger waits for every client to hang up, within lingerFor. A client whose link ends drops the
// messages that it has not yet handled, so last words need this before Close.
func (s *Server) Linger() {
	for end := time.Now().Add(lingerFor); s.nats.NumClients() > 0 && time.Now().Before(end); {
		time.Sleep(time.Millisecond)
	}
}

// Close stops the server. The join file stays, for the job's next run.
func (s *Server) Close() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}

// serverLog is the server's logger, which is the only one it tells why it cannot listen.
type serverLog struct {
	log   zerolog.Logger
	fatal atomic.Pointer[error]
}

func (l *serverLog) cause() error {
	if err := l.fatal.Load(); err != nil {
		return *err
	}
	return errors.New("NATS did not start")
}

func (l *serverLog) Fatalf(format string, args ...any) {
	cause := fmt.Errorf(format, args...)
	for _, arg := range args {
		if network, ok := arg.(*net.OpError); ok {
			cause = network.Err
		}
	}
	l.fatal.Store(&cause)
}

func (l *serverLog) Errorf(format string, args ...any) {
	l.log.Debug().Err(fmt.Errorf(format, args...)).Msg("the NATS server reports")
}
func (l *serverLog) Warnf(format string, args ...any) { l.Errorf(format, args...) }
func (*serverLog) Noticef(string, ...any)             {}
func (*serverLog) Debugf(string, ...any)              {}
func (*serverLog) Tracef(string, ...any)              {}
