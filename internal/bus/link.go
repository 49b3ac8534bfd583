package bus

import (
	"context"
	"errors"
	"net"
	"os"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// dialWait bounds each of the TCP connect and the handshake with one address.
	dialWait = 3 * time.Second
	// pingEvery makes a live server say something well within silenceLimit.
	pingEvery = time.Second
	// silenceLimit is how long a link may deliver no byte before it counts as dead. Bytes count,
	// not answers to pings, because on a slow link those queue behind large messages.
	silenceLimit = 5 * time.Second
	// pingsOutstanding ends a link that delivers bytes but has answered no ping for a minute.
	pingsOutstanding = 60
)

// link is one connection to one server. It never reconnects, so it has no buffer from which
// stale messages could be replayed.
type link struct {
	*nats.Conn
	broken chan struct{} // closed with the link
}

func newLink(address string, options ...nats.Option) (*link, error) {
	broken := make(chan struct{})
	conn, err := nats.Connect(address, append(options,
		nats.Name("towline"),
		nats.NoReconnect(),
		nats.Timeout(dialWait),
		nats.PingInterval(pingEvery),
		nats.MaxPingsOutstanding(pingsOutstanding),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // the default prints
		nats.ClosedHandler(func(*nats.Conn) { close(broken) }),
	)...)
	if err != nil {
		return nil, err
	}
	return &link{Conn: conn, broken: broken}, nil
}

// watchedDialer dials connections that close themselves after silenceLimit without a byte.
type watchedDialer func(network, address string) (net.Conn, error)

func newWatchedDialer(ctx context.Context) watchedDialer {
	return func(network, address string) (net.Conn, error) {
		return (&net.Dialer{Timeout: dialWait}).DialContext(ctx, network, address)
	}
}

func (dial watchedDialer) Dial(network, address string) (net.Conn, error) {
	conn, err := dial(network, address)
	if err != nil {
		return nil, err
	}
	return watchedConn{conn}, nil
}

type watchedConn struct{ net.Conn }

func (c watchedConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(silenceLimit)); err != nil {
		return 0, err
	}
	n, err := c.Conn.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		_ = c.Close() // frees a blocked writer, which holds the lock that the client needs to give up
	}
	return n, err
}
