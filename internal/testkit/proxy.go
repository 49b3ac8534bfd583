package testkit

import (
	"bytes"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"time"
)

// A direction of a connection holds at most this much in flight: 16 MiB, which
// is 800 MB/s at a delay of 20 ms.
const pieceSize, piecesInFlight = 64 << 10, 256

// commitPacket is COMMIT as the MySQL driver sends it without TLS.
var commitPacket = []byte("\x07\x00\x00\x00\x03COMMIT")

// Proxy is a network between a client and one TCP server, whose faults a test
// chooses. It starts out faultless.
type Proxy struct {
	Addr string
	URL  string // the URL given to NewProxy, through the proxy

	target atomic.Pointer[string]
	delay  atomic.Int64

	mu        sync.Mutex
	links     map[*link]bool
	refusing  bool
	passable  chan struct{} // closed unless in a black hole
	skip      int           // COMMITs to let by before the swallowed one
	swallowed chan struct{} // nil unless a COMMIT is awaited
}

// link is one connection through the proxy.
type link struct {
	client  net.Conn
	swallow atomic.Pointer[chan struct{}]
	closed  chan struct{}
	close   func()
}

// NewProxy starts a proxy to the host and port of a URL.
func NewProxy(t TB, target string) *Proxy {
	t.Helper()
	address, err := url.Parse(target)
	check(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	p := &Proxy{Addr: listener.Addr().String(), links: map[*link]bool{}, passable: make(chan struct{})}
	close(p.passable)
	p.Redirect(address.Host)
	address.Host = p.Addr
	p.URL = address.String()
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		p.Refuse()
	})
	return p
}

// Redirect sends new connections to another host:port.
func (p *Proxy) Redirect(target string) { p.target.Store(&target) }

// Cut closes every connection. New ones work.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.close()
	}
}

// Refuse closes every connection, and each new one until Heal.
func (p *Proxy) Refuse() {
	p.mu.Lock()
	p.refusing = true
	p.mu.Unlock()
	p.Cut()
}

// BlackHole lets nothing through until Heal, not even the news that one side
// has closed. As with TCP, what was sent meanwhile arrives afterwards, unless
// the connection is Cut first.
func (p *Proxy) BlackHole() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if isClosed(p.passable) {
		p.passable = make(chan struct{})
	}
}

// Heal ends Refuse and BlackHole.
func (p *Proxy) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusing = false
	if !isClosed(p.passable) {
		close(p.passable)
	}
}

// Delay makes each round trip longer by roundTrip, half of it each way,
// without slowing a stream.
func (p *Proxy) Delay(roundTrip time.Duration) { p.delay.Store(int64(roundTrip / 2)) }

// SwallowCommit lets skip COMMITs by. The next reaches the server, but its
// client gets a closed connection in place of the answer; the channel is
// closed then. It cannot see into a connection that uses TLS.
func (p *Proxy) SwallowCommit(skip int) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.skip, p.swallowed = skip, make(chan struct{})
	return p.swallowed
}

func (p *Proxy) serve(client net.Conn) {
	server, err := net.Dial("tcp", *p.target.Load())
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{client: client, closed: make(chan struct{})}
	l.close = sync.OnceFunc(func() {
		close(l.closed)
		_ = client.Close()
		_ = server.Close()
	})
	p.mu.Lock()
	p.links[l] = true
	if p.refusing {
		l.close()
	}
	p.mu.Unlock()

	go p.carry(l, server, client)
	p.carry(l, client, server)

	p.mu.Lock()
	delete(p.links, l)
	p.mu.Unlock()
}

type piece struct {
	data []byte
	due  time.Time
}

// carry moves one direction of a link, and closes the link at its end.
func (p *Proxy) carry(l *link, from, to net.Conn) {
	defer l.close()
	pieces := make(chan piece, piecesInFlight)
	go p.read(l, from, pieces)
	for {
		next, more := <-pieces
		time.Sleep(time.Until(next.due))
		p.mu.Lock()
		passable := p.passable
		p.mu.Unlock()
		select {
		case <-passable:
		case <-l.closed:
			return
		}
		if !more {
			return
		}
		if from == l.client {
			p.noticeCommit(l, next.data)
		} else if swallowed := l.swallow.Load(); swallowed != nil {
			close(*swallowed)
			return
		}
		if _, err := to.Write(next.data); err != nil {
			return
		}
	}
}

func (p *Proxy) read(l *link, from net.Conn, pieces chan<- piece) {
	defer close(pieces)
	buffer := make([]byte, pieceSize)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		select {
		case pieces <- piece{bytes.Clone(buffer[:n]), time.Now().Add(time.Duration(p.delay.Load()))}:
		case <-l.closed:
			return
		}
	}
}

// commitMessage is commitPacket in PostgreSQL's protocol.
var commitMessage = []byte("Q\x00\x00\x00\x0bCOMMIT\x00")

func (p *Proxy) noticeCommit(l *link, sent []byte) {
	if !bytes.HasSuffix(sent, commitPacket) && !bytes.HasSuffix(sent, commitMessage) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.skip--; p.swallowed != nil && p.skip < 0 {
		swallowed := p.swallowed
		l.swallow.Store(&swallowed)
		p.swallowed = nil
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
