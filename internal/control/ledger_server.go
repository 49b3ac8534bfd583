package control

import (
	"context"
	"sync"
	"time"

	"github.com/towline/towline/internal/bus"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/protocol"
)

const (
	// maxClients bounds the clients that one writer answers at once. Another is answered when one has left.
	maxClients = 32
	// A client is forgotten after keepClient, or after keepListing if it is in the midst of rejects,
	// which a pager may show slowly.
	keepClient  = 5 * time.Second
	keepListing = 10 * time.Minute
)

// ledgerServer gives each client a reader of one database's ledger.
type ledgerServer struct {
	conn    *bus.Conn
	id      string
	db      *db.DB
	onlyJob string

	mu      sync.Mutex
	clients map[string]chan request // nil once it has stopped
	serving sync.WaitGroup
}

// ServeLedger answers for a database's ledger until stop is called. With a job's id it tells of that
// job alone, since whoever joins one job has no right to the others.
func ServeLedger(conn *bus.Conn, database *db.DB, onlyJob string) (stop func(), err error) {
	s := &ledgerServer{
		conn: conn, id: protocol.NewID(), db: database, onlyJob: onlyJob, clients: map[string]chan request{},
	}
	ctx, cancel := context.WithCancel(context.Background())
	unsubscribe, err := hearRequests(conn, protocol.LedgerRequests, s.id, func(r request) { s.hear(ctx, r) })
	if err != nil {
		cancel()
		return nil, err
	}
	return func() {
		unsubscribe()
		cancel()
		s.mu.Lock()
		s.clients = nil
		s.mu.Unlock()
		s.serving.Wait()
	}, nil
}

func (s *ledgerServer) hear(ctx context.Context, r request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clients != nil && s.clients[r.From] == nil && len(s.clients) < maxClients {
		requests := make(chan request, 1)
		s.clients[r.From] = requests
		s.serving.Go(func() {
			s.serve(ctx, requests)
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.clients, r.From)
		})
	}
	select {
	case s.clients[r.From] <- r:
	default: // it is repeated
	}
}

// serve answers one client until that falls silent. A repeated request gets the same reply.
func (s *ledgerServer) serve(ctx context.Context, requests <-chan request) {
	var last reply
	ledger := reader{db: s.db, onlyJob: s.onlyJob}
	defer ledger.close()
	for {
		keep := keepClient
		if last.Answer.More {
			keep = keepListing
		}
		select {
		case r := <-requests:
			if r.Number > last.Number {
				a, err := ledger.answer(ctx, r.Query)
				last = reply{From: s.id, Number: r.Number, Answer: a, Failure: protocol.FailureOf(err)}
			}
			last.send(s.conn, r.From)
		case <-time.After(keep):
			return
		case <-ctx.Done():
			return
		}
	}
}
