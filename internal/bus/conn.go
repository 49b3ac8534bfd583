// Package bus carries messages of any size over core NATS. It owns connecting, the embedded
// server and join files, knows nothing of what messages mean, and may import only job and trust.
//
// A message arrives whole or not at all. None is held back for a later connection.
package bus

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
)

// flushWait bounds Flush. A dead link is noticed sooner, so only a clogged one waits this long.
const flushWait = 30 * time.Second

// ErrDisconnected is what Flush returns while there is no link to a server.
var ErrDisconnected = errors.New("not connected to NATS")

// Conn is a connection to NATS that outlives its links: when one breaks, it dials another and
// subscribes again. It is safe for concurrent use.
type Conn struct {
	log    zerolog.Logger
	link   atomic.Pointer[link] // the latest, which may be broken
	failed chan error
	cancel context.CancelFunc
	done   chan struct{}

	mu            sync.Mutex // orders Subscribe and a new link, so that neither misses the other
	subscriptions map[*subscription]struct{}

	assembler assembler
}

// Connect waits until a server, and the join file if one is named, is there. It fails if the
// server refuses the credentials or shows a wrong certificate. ctx bounds only this wait.
func Connect(ctx context.Context, options Options, log zerolog.Logger) (*Conn, error) {
	d := &dialer{load: options.access, log: log}
	return open(ctx, d.dial, log)
}

// dialFunc returns a new link. It tells refused of each refusal, and gives up if that returns true.
type dialFunc func(ctx context.Context, refused func(error) bool) (*link, error)

func open(ctx context.Context, dial dialFunc, log zerolog.Logger) (*Conn, error) {
	first, err := dial(ctx, func(error) bool { return true })
	if err != nil {
		return nil, err
	}
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c := &Conn{
		log: log, failed: make(chan error, 1), cancel: cancel, done: make(chan struct{}),
		subscriptions: map[*subscription]struct{}{},
	}
	c.adopt(first)
	go c.keepLinked(life, dial)
	return c, nil
}

func (c *Conn) keepLinked(ctx context.Context, dial dialFunc) {
	defer close(c.done)
	sweep := time.NewTicker(partExpiry / 3)
	defer sweep.Stop()
	for {
		current := c.link.Load()
		select {
		case <-ctx.Done():
			current.Close()
			return
		case now := <-sweep.C:
			c.assembler.expire(now)
		case <-current.broken:
			c.assembler.expire(time.Now().Add(partExpiry)) // the missing parts went with the link
			if next, err := dial(ctx, c.failIfLasting()); err == nil {
				c.adopt(next)
				continue
			}
			select { // the embedded server's handshake can time out in a process that is starved
			case <-ctx.Done():
				return
			case <-time.After(pingEvery):
			}
		}
	}
}

// failIfLasting returns a listener for refusals that reports them to Failed once they have
// gone on for refusalGrace, and never gives up.
func (c *Conn) failIfLasting() func(error) bool {
	var first, latest time.Time
	return func(err error) bool {
		now := time.Now()
		if now.Sub(latest) > refusalGrace {
			first = now
		}
		latest = now
		if now.Sub(first) >= refusalGrace {
			c.fail(err)
		}
		return false
	}
}

func (c *Conn) adopt(l *link) {
	l.SetErrorHandler(c.trouble)
	c.mu.Lock()
	defer c.mu.Unlock()
	for s := range c.subscriptions {
		if err := s.attach(l); err != nil {
			c.fail(err)
		}
	}
	c.link.Store(l)
}

// trouble hears of errors that leave the link up.
func (c *Conn) trouble(_ *nats.Conn, _ *nats.Subscription, err error) {
	if errors.Is(err, nats.ErrPermissionViolation) || errors.Is(err, nats.ErrMaxSubscriptionsExceeded) {
		c.fail(fmt.Errorf("%w; this NATS user must be free to publish and subscribe to towline.> and _INBOX.>", err))
		return
	}
	c.log.Debug().Err(err).Msg("NATS may have dropped messages")
}

func (c *Conn) fail(err error) {
	select {
	case c.failed <- err:
	default:
	}
}

// Connected reports whether there is a link to a server now.
func (c *Conn) Connected() bool { return c.link.Load().IsConnected() }

// Flush returns once the server has all that was published and subscribed before it.
func (c *Conn) Flush(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, flushWait)
	defer cancel()
	err := c.link.Load().FlushWithContext(ctx)
	if errors.Is(err, nats.ErrConnectionClosed) {
		return ErrDisconnected
	}
	return err
}

// Failed delivers an error that waiting will not cure, such as a server that no longer takes
// the token. The connection goes on trying until it is closed.
func (c *Conn) Failed() <-chan error { return c.failed }

// Close ends the connection. It does not wait for a handler that is running.
func (c *Conn) Close() {
	c.cancel()
	<-c.done
}
