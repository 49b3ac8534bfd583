package bus

import (
	"context"
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// dialWait bounds the TCP connect with one address. Addresses are tried in turn, and some may be silent.
	dialWait = time.Second
	// handshakeWait bounds what follows the connect.
	handshakeWait = 3 * time.Second
	// redialEvery has a waiting worker back well within a second of its job's start.
	redialEvery = 200 * time.Millisecond
	// pingEvery makes a live server say something well within silenceLimit.
	pingEvery = time.Second
	// silenceLimit is how long a link may deliver no byte before it counts as dead. Bytes count,
	// not answers to pings, because on a slow link those queue behind large messages.
	silenceLimit = 5 * time.Second
	// pingsOutstanding ends a link that delivers bytes but has answered no ping for a minute.
	pingsOutstanding = 60
)

// link is a NATS client that has connected once. It reconnects by itself, to the same server or another of its
// cluster, and keeps no messages meanwhile.
type link struct {
	*nats.Conn
	// up can be read at any time. The client's own status cannot, since it is locked during each try to reconnect.
	up atomic.Bool
}

// newLink connects to one server. ctx bounds only that.
func newLink(ctx context.Context, address string, options ...nats.Option) (*link, error) {
	l, sockets := new(link), new(socketDialer)
	l.up.Store(true)
	defer context.AfterFunc(ctx, func() { sockets.replace(nil) })()
	conn, err := nats.Connect(address, append(options,
		nats.Name("towline"),
		nats.SetCustomDialer(sockets),
		nats.Timeout(handshakeWait),
		nats.PingInterval(pingEvery),
		nats.MaxPingsOutstanding(pingsOutstanding),
		nats.MaxReconnects(-1),
		nats.ReconnectBufSize(-1),
		nats.ReconnectWait(redialEvery),
		nats.ReconnectJitter(0, redialEvery/2),
		nats.IgnoreAuthErrorAbort(),
		nats.DisconnectErrHandler(func(*nats.Conn, error) { l.up.Store(false) }),
		nats.ReconnectHandler(func(*nats.Conn) { l.up.Store(true) }),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // the default prints
	)...)
	if err != nil {
		return nil, err
	}
	l.Conn = conn
	return l, nil
}

// close does not wait for a try to reconnect.
func (l *link) close() {
	if l.up.Swap(false) {
		l.Close()
	} else {
		go l.Close()
	}
}

// socketDialer gives a client one watched socket at a time.
type socketDialer struct{ current atomic.Pointer[watchedConn] }

func (d *socketDialer) Dial(network, address string) (net.Conn, error) {
	conn, err := net.DialTimeout(network, address, dialWait) //nolint:noctx // it is short
	if err != nil {
		return nil, err
	}
	watched := &watchedConn{conn}
	d.replace(watched)
	return watched, nil
}

// replace closes the last socket, which the client leaves open after a failed handshake.
func (d *socketDialer) replace(next *watchedConn) {
	if last := d.current.Swap(next); last != nil {
		_ = last.Close()
	}
}

// watchedConn closes itself after silenceLimit without a byte.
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
