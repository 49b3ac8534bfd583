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

const (
	// flushWait bounds Flush. A dead link is noticed sooner, so only a clogged one waits this long.
	flushWait = 30 * time.Second
	// quietWait is how long a server may be away before that is worth a line in the log, and a look elsewhere.
	quietWait = time.Second
	// refusalGrace is how long a server that once took our credentials may refuse them before
	// that is a failure: time enough for a new join file or token file to be put in place.
	refusalGrace = 5 * time.Second
)

// ErrDisconnected is what Flush returns while there is no link to a server.
var ErrDisconnected = errors.New("not connected to NATS")

// Conn is a connection to NATS. Its link reconnects by itself, but only with what it began with. One that stays
// down is replaced, since a join file may lead elsewhere by then, or a token be new. It is safe for concurrent use.
type Conn struct {
	log    zerolog.Logger
	link   atomic.Pointer[link] // the latest, which may be down
	failed chan error
	cancel context.CancelFunc
	done   chan struct{}

	mu            sync.Mutex // orders Subscribe and a new link, so that neither misses the other
	subscriptions map[*subscription]struct{}

	assembler assembler
}

type dialFunc func(context.Context) (*link, error)

func open(first *link, dial dialFunc, log zerolog.Logger) *Conn {
	life, cancel := context.WithCancel(context.Background())
	c := &Conn{
		log: log, failed: make(chan error, 1), cancel: cancel, done: make(chan struct{}),
		subscriptions: map[*subscription]struct{}{},
	}
	c.adopt(first)
	go c.keepLinked(life, dial)
	return c
}

func (c *Conn) keepLinked(ctx context.Context, dial dialFunc) {
	defer close(c.done)
	tick := time.NewTicker(redialEvery)
	defer tick.Stop()
	wait := outage{log: c.log, began: time.Now()}
	for {
		select {
		case <-ctx.Done():
			c.link.Load().close()
			return
		case now := <-tick.C:
			c.assembler.expire(now)
		}
		if c.Connected() {
			wait.end()
			continue
		}
		c.assembler.expire(time.Now().Add(partExpiry)) // the missing parts went with the connection
		if time.Since(wait.began) < quietWait {
			continue
		}
		next, err := dial(ctx)
		switch {
		case err == nil:
			c.adopt(next)
		case ctx.Err() == nil && !c.Connected() && wait.note(err):
			c.fail(err)
		}
	}
}

// outage is a time without a server.
type outage struct {
	log          zerolog.Logger
	began        time.Time
	refusedSince time.Time
	told         bool
}

// note takes a failure to connect, and reports whether it is a refusal that has lasted for refusalGrace.
func (o *outage) note(err error) (lasting bool) {
	if !o.told && time.Since(o.began) >= quietWait {
		o.told = true
		o.log.Warn().Err(err).Msg("waiting for NATS")
	}
	if !isRefusal(err) {
		o.refusedSince = time.Time{}
		return false
	}
	if o.refusedSince.IsZero() {
		o.refusedSince = time.Now()
	}
	return time.Since(o.refusedSince) >= refusalGrace
}

// end says that there is a server now.
func (o *outage) end() {
	if o.told {
		o.log.Info().Msg("connected to NATS")
	}
	*o = outage{log: o.log, began: time.Now()}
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
	if old := c.link.Swap(l); old != nil {
		old.close()
	}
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
func (c *Conn) Connected() bool { return c.link.Load().up.Load() }

// Flush returns once the server has all that was published and subscribed before it.
func (c *Conn) Flush(ctx context.Context) error {
	if !c.Connected() {
		return ErrDisconnected
	}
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
