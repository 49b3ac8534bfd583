package protocol

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/bus"
)

// Name names this process to people.
var Name = sync.OnceValue(func() string {
	host, _ := os.Hostname() // an unnamed host still has its process id
	return fmt.Sprintf("%s:%d", host, os.Getpid())
})

// Link is a member's connection to one run.
type Link struct {
	Run, Member string
	Own         bool // the member runs inside the run's streamer
	Log         zerolog.Logger
	Inbox       <-chan Message  // what the streamer and workers send, and the run's beats
	Leave       <-chan struct{} // closed when the process was told to stop

	conn    *bus.Conn
	started time.Time
	seq     int64
}

// Now reads the member's clock, which is never zero.
func (l *Link) Now() time.Duration { return time.Since(l.started) + 1 }

// Request starts the member's next request.
func (l *Link) Request(slots int, setup *Setup, tickets *Tickets, heartbeat bool) Request {
	l.seq++
	r := Request{Member: l.Member, Name: Name(), Slots: slots, Seq: l.seq}
	if setup != nil {
		r.Setup = setup.Number
	}
	if heartbeat {
		r.Clock = l.Now()
	}
	tickets.Fill(&r)
	return r
}

// Tell sends a message to the streamer. One that cannot be sent is lost, like any other may be.
func (l *Link) Tell(m Message) {
	if err := Tell(l.conn, l.Run, Streamer, m); err != nil {
		l.Log.Debug().Err(err).Msg("a message to the streamer was lost")
	}
}

// Deliver publishes results, and the rows of each, to a writer.
func (l *Link) Deliver(writer string, results []Result, rows [][]byte) error {
	return Tell(l.conn, l.Run, writer, Message{Results: results}, rows...)
}
