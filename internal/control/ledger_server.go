package control

import (
	"context"
	"errors"
	"iter"
	"sync"
	"time"

	"github.com/towline/towline/internal/bus"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
)

const (
	// maxClients bounds the clients that one writer answers at once. Another is answered when one has left.
	maxClients = 32
	// A client is forgotten after keepClient, or after keepListing if it is in the midst of rejects,
	// which a pager may show slowly.
	keepClient  = 5 * time.Second
	keepListing = 10 * time.Minute
	// pageBytes is about the size of one answer of rejects. rejectWeight is what each adds to its texts.
	pageBytes    = 256 << 10
	rejectWeight = 64
)

// ledgerServer reads one database's ledger for clients. It only reads.
type ledgerServer struct {
	conn    *bus.Conn
	id      string
	db      *db.DB
	ledger  Ledger
	onlyJob string

	mu      sync.Mutex
	clients map[string]chan request // nil once it has stopped
	serving sync.WaitGroup
}

// ServeLedger answers for a database's ledger until stop is called. With a job's id it tells of that
// job alone, since whoever joins one job has no right to the others.
func ServeLedger(conn *bus.Conn, database *db.DB, onlyJob string) (stop func(), err error) {
	s := &ledgerServer{
		conn: conn, id: protocol.NewID(), db: database, ledger: Local(database), onlyJob: onlyJob,
		clients: map[string]chan request{},
	}
	if onlyJob != "" {
		s.ledger = oneJob{s.ledger, onlyJob}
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
	var rejects listing
	defer rejects.close()
	for {
		keep := keepClient
		if last.Answer.More {
			keep = keepListing
		}
		select {
		case r := <-requests:
			if r.Number > last.Number {
				a, err := s.answer(ctx, r.Query, &rejects)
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

func (s *ledgerServer) answer(ctx context.Context, q query, rejects *listing) (a answer, err error) {
	switch q.Kind {
	case whichDatabase:
		server, err := s.db.Server(ctx)
		return answer{Database: database{Label: s.db.Label(), Identity: server.Identity, OnlyJob: s.onlyJob}}, err
	case listJobs:
		a.Jobs, err = s.ledger.Jobs(ctx, q.Filter)
	case listFeeds:
		a.Feeds, err = s.ledger.Feeds(ctx)
	case listRejecting:
		a.Sources, err = s.ledger.Rejecting(ctx, q.Filter)
	case firstRejects:
		rejects.open(ctx, s.ledger, q.Filter)
		return rejects.page()
	case moreRejects:
		return rejects.page()
	default:
		err = errors.New("the writer does not know this request; run the same release of Towline everywhere")
	}
	return a, err
}

// listing is a reading of rejects that waits between pages. It holds no query open meanwhile.
type listing struct {
	next func() (job.Reject, bool)
	stop func()
	err  error
}

func (l *listing) open(ctx context.Context, from Ledger, filter string) {
	l.close()
	l.next, l.stop = iter.Pull(func(yield func(job.Reject) bool) {
		l.err = from.Rejects(ctx, filter, func(r job.Reject) error {
			if !yield(r) {
				return context.Canceled
			}
			return nil
		})
	})
}

func (l *listing) page() (a answer, err error) {
	if l.next == nil {
		return a, errors.New("the next page was not read in time; export the rejects to a file")
	}
	for size := 0; size < pageBytes; {
		r, more := l.next()
		if !more {
			return a, l.err
		}
		a.Rejects = append(a.Rejects, r)
		size += rejectWeight + len(r.Source) + len(r.Reason) + len(r.Text)
	}
	a.More = true
	return a, nil
}

func (l *listing) close() {
	if l.stop != nil {
		l.stop()
	}
}
