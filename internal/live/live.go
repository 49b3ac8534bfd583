// Package live turns a flood of single updates into a few bulk writes. It checks each update,
// acknowledges it once it is in a journal on the disk, and flushes the journal to the database.
//
// The journal is the buffer: memory holds only counts, and the batches being written.
//
// It may import bus, column, db, job, json, ledger, mapping, phrase, record, report, row, source, target and trust.
package live

import (
	"context"
	"errors"
	"path"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/ledger"
)

// describeWithin is how long a writer that knows its table waits for the database before it starts
// without it.
const describeWithin = 3 * time.Second

// Options says where updates go, and how.
type Options struct {
	DB      *db.DB
	Target  job.Target // its mode is Upsert
	Columns []string   // what every update names, beside its key and version; empty is all
	Journal string     // a folder
	// MaxJournal bounds the bytes of updates that wait.
	MaxJournal int64
	Flush      time.Duration
	Token      string // empty takes the one in the journal's folder
	// Pace holds a flush back, and tells stall why. It may be nil.
	Pace func(ctx context.Context, stall func(reason string)) error
	Log  zerolog.Logger
}

// Writer takes updates and writes them.
type Writer struct {
	Options
	journal *journal
	schema  atomic.Pointer[schema]
	ledger  *ledger.Live // nil until the database was reached
	// When the shared flush last checked the table's definition, and last had old rejects removed.
	definitionChecked, rejectsExpired time.Time

	requests, bodies atomic.Int64 // in progress, and the bytes that they hold
	staleSeen        atomic.Int64 // when a caller last waited on a batch with a stale update, in Unix seconds
	arrivals         chan *request
	full             chan struct{} // a size limit was reached
	stopped          chan struct{} // nothing more will be committed
	lanes            chan struct{}
	background       sync.WaitGroup

	mu           sync.Mutex
	queues       map[string]*queue
	journalBytes int64 // bytes in the journal, or on their way to it
	shared       load  // what waits for the shared flush
	closing      bool
	counts       Counts
	stall        job.Bottleneck
	detail       string
	broken       error // the journal's last write failed
}

// Open locks the journal and makes every check that it can. If the database is down and the journal
// has not seen the table before, it waits. Updates are taken once Run is called.
func Open(ctx context.Context, options Options) (*Writer, error) {
	w := &Writer{
		Options: options, queues: map[string]*queue{},
		arrivals: make(chan *request, maxRequests), full: make(chan struct{}, 1),
		stopped: make(chan struct{}), lanes: make(chan struct{}, maxLanes),
	}
	var err error
	if w.journal, err = openJournal(w.Journal, w.numbered); err != nil {
		return nil, err
	}
	if err := w.open(ctx); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func (w *Writer) open(ctx context.Context) (err error) {
	if w.Token == "" {
		if w.Token, err = keptToken(w.Journal); err != nil {
			return err
		}
	}
	backlog, err := w.journal.backlog()
	if err != nil {
		return err
	}
	bound, known, err := w.journal.loadDescription()
	if err != nil {
		return err
	}
	if len(backlog) > 0 && bound != w.destination() {
		return job.Usagef("%s still holds updates for %s: flush them with that --db and --table, "+
			"or choose another --journal", w.journal.path, bound)
	}
	for shard, waiting := range backlog {
		w.queues[shard] = &queue{
			shard: shard, waiting: waiting, journalBytes: waiting.bytes, inDoubtUpTo: w.journal.next - 1,
		}
		w.journalBytes, w.shared = w.journalBytes+waiting.bytes, w.shared.plus(waiting)
	}
	if bound != w.destination() || !reflect.DeepEqual(known.Spec, w.Target) {
		return db.Retry(ctx, func(err error) {
			if err != nil { // connect ends the stall; a signal does not
				w.setStall(job.OnTarget, err)
			}
		}, func() error { return w.connect(ctx) })
	}
	briefly, cancel := context.WithTimeout(ctx, describeWithin)
	defer cancel()
	if err = w.connect(briefly); err == nil || ctx.Err() != nil || briefly.Err() == nil && db.Classify(err) != db.Redo {
		return err
	}
	w.setStall(job.OnTarget, err)
	s, err := newSchema(known, w.Columns)
	w.schema.Store(s)
	return err
}

// destination names the database and the table without the host, which a failover changes.
func (w *Writer) destination() string { return path.Base(w.DB.Label()) + "." + w.Target.Table }

// Source returns the name under which the ledger lists the writer's rejects.
func (w *Writer) Source() string { return "live:" + w.Target.Table }

// connect describes the table and readies the ledger.
func (w *Writer) connect(ctx context.Context) error {
	if _, err := w.checkDefinitions(ctx, nil); err != nil {
		return err
	}
	live, err := ledger.New(w.DB).OpenLive(ctx, w.journal.id, w.Source())
	if err != nil {
		return err
	}
	w.ledger = live
	w.setStall(job.OnTarget, nil)
	return nil
}

// Run takes and flushes updates until ctx ends. Then it refuses new ones, and flushes for a few
// seconds more. What is left stays in the journal.
func (w *Writer) Run(ctx context.Context) {
	defer close(w.stopped)
	journaled := make(chan struct{})
	go func() {
		defer close(journaled)
		w.journalRequests()
	}()
	flushing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	context.AfterFunc(ctx, func() {
		time.AfterFunc(drainWithin, cancel)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.closing = true
		close(w.arrivals)
	})
	w.flushUntil(flushing, journaled)
}

// Close frees the journal. Call it after Run has returned, or in its place.
func (w *Writer) Close() error { return w.journal.close() }
