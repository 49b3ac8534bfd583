package control

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/ledger"
	"github.com/towline/towline/internal/protocol"
)

// queryWithin bounds the wait for a writer's answer about its ledger.
const queryWithin = time.Minute

// Ledger is what streamer status and streamer rejects read, by themselves or through a writer.
type Ledger struct {
	Label string // of its database
	ask   func(context.Context, query) (answer, error)
}

// Local returns the ledger of a database that this process reads.
func Local(database *db.DB) Ledger { return Ledger{database.Label(), (&reader{db: database}).answer} }

type queryKind string

const (
	whichDatabase queryKind = "database"
	listStatus    queryKind = "status"
	listRejecting queryKind = "rejecting"
	firstRejects  queryKind = "rejects"
	moreRejects   queryKind = "more rejects"
)

type query struct {
	Kind   queryKind     `json:"kind"`
	Filter ledger.Filter `json:"filter,omitzero"`
}

type answer struct {
	Database database        `json:"database,omitzero"`
	Jobs     []ledger.Job    `json:"jobs,omitempty"`
	Feeds    []job.Feed      `json:"feeds,omitempty"`
	Sources  []job.Watermark `json:"sources,omitempty"`
	Rejects  []job.Reject    `json:"rejects,omitempty"`
	More     bool            `json:"more,omitempty"` // rejects follow
}

// database is what a writer says of its own.
type database struct {
	Label    string `json:"label"`
	Identity string `json:"identity"`
	OnlyJob  string `json:"onlyJob,omitempty"` // the id of the one job that it tells of
}

// Ledgers returns one Ledger for each database that writers on the client's connection can reach. A
// writer that cannot reach its own is an error only if no other can.
func (c *Client) Ledgers(ctx context.Context) (ledgers []Ledger, err error) {
	heard, err := c.ask(ctx, protocol.LedgerRequests, request{Query: query{Kind: whichDatabase}}, rollCall)
	if err != nil {
		return nil, err
	}
	// Those that tell of all jobs come first, and make the others needless.
	replies := slices.SortedFunc(maps.Values(heard), func(a, b reply) int {
		d, e := a.Answer.Database, b.Answer.Database
		return cmp.Or(cmp.Compare(d.OnlyJob, e.OnlyJob), cmp.Compare(d.Label, e.Label))
	})
	covered := map[database]bool{}
	for _, r := range replies {
		d := r.Answer.Database
		key := database{Identity: d.Identity, OnlyJob: d.OnlyJob}
		if r.Failure != nil {
			err = r.Failure.Err()
		} else if !covered[key] && !covered[database{Identity: d.Identity}] {
			covered[key] = true
			ledgers = append(ledgers, c.through(r.From, d.Label))
		}
	}
	if len(ledgers) > 0 {
		return ledgers, nil
	}
	return nil, err
}

// through returns the ledger that a writer reads for the client.
func (c *Client) through(writer, label string) Ledger {
	return Ledger{label, func(ctx context.Context, q query) (answer, error) {
		replies, err := c.ask(ctx, protocol.LedgerRequests, request{To: writer, Query: q}, queryWithin)
		r, answered := replies[writer]
		if err == nil && !answered {
			err = fmt.Errorf("the writer of %s has stopped answering; run the command again", label)
		}
		return r.Answer, cmp.Or(err, r.Failure.Err())
	}}
}

// Status returns the jobs and the feeds that a filter names.
func (l Ledger) Status(ctx context.Context, filter ledger.Filter) ([]ledger.Job, []job.Feed, error) {
	a, err := l.ask(ctx, query{listStatus, filter})
	return a.Jobs, a.Feeds, err
}

// Rejecting returns the watermarks of the sources whose rejects Rejects gives.
func (l Ledger) Rejecting(ctx context.Context, filter ledger.Filter) ([]job.Watermark, error) {
	a, err := l.ask(ctx, query{listRejecting, filter})
	return a.Sources, err
}

// Rejects calls each on the rejects that a filter names. It asks for a page when each has had the one before.
func (l Ledger) Rejects(ctx context.Context, filter ledger.Filter, each func(job.Reject) error) error {
	for q := (query{firstRejects, filter}); ; q = (query{Kind: moreRejects}) {
		page, err := l.ask(ctx, q)
		for _, r := range page.Rejects {
			if err := each(r); err != nil {
				return err
			}
		}
		if err != nil || !page.More {
			return err
		}
	}
}
