package control

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/feeds/leases"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/ledger"
	"github.com/towline/towline/internal/protocol"
)

// queryWithin bounds the wait for a writer's answer about its ledger.
const queryWithin = time.Minute

// Ledger is what streamer status and streamer rejects read: a database's own, or a Remote.
type Ledger interface {
	Jobs(ctx context.Context, filter string) ([]ledger.Job, error)
	Feeds(ctx context.Context) ([]job.Feed, error)
	Rejecting(ctx context.Context, filter string) ([]job.Watermark, error)
	Rejects(ctx context.Context, filter string, each func(job.Reject) error) error
}

// Local returns the ledger of a database, with its feeds.
func Local(database *db.DB) Ledger { return local{ledger.New(database), leases.New(database)} }

type local struct {
	*ledger.Ledger
	feeds *leases.Store
}

func (l local) Feeds(ctx context.Context) ([]job.Feed, error) { return l.feeds.Feeds(ctx) }

type queryKind string

const (
	whichDatabase queryKind = "database"
	listJobs      queryKind = "jobs"
	listFeeds     queryKind = "feeds"
	listRejecting queryKind = "rejecting"
	firstRejects  queryKind = "rejects"
	moreRejects   queryKind = "more rejects"
)

type query struct {
	Kind   queryKind `json:"kind"`
	Filter string    `json:"filter,omitempty"`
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

// Remote is a ledger that a writer reads for a client.
type Remote struct {
	Label string // of its database

	client *Client
	writer string
}

// Ledgers returns one Remote for each database that writers on the client's connection can reach. A
// writer that cannot reach its own is an error only if no other can.
func (c *Client) Ledgers(ctx context.Context) (ledgers []Remote, err error) {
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
			ledgers = append(ledgers, Remote{Label: d.Label, client: c, writer: r.From})
		}
	}
	if len(ledgers) > 0 {
		return ledgers, nil
	}
	return nil, err
}

func (l Remote) ask(ctx context.Context, q query) (answer, error) {
	replies, err := l.client.ask(ctx, protocol.LedgerRequests, request{To: l.writer, Query: q}, queryWithin)
	r, answered := replies[l.writer]
	if err == nil && !answered {
		err = fmt.Errorf("the writer of %s has stopped answering; run the command again", l.Label)
	}
	return r.Answer, cmp.Or(err, r.Failure.Err())
}

// Jobs implements Ledger.
func (l Remote) Jobs(ctx context.Context, filter string) ([]ledger.Job, error) {
	a, err := l.ask(ctx, query{listJobs, filter})
	return a.Jobs, err
}

// Feeds implements Ledger.
func (l Remote) Feeds(ctx context.Context) ([]job.Feed, error) {
	a, err := l.ask(ctx, query{Kind: listFeeds})
	return a.Feeds, err
}

// Rejecting implements Ledger.
func (l Remote) Rejecting(ctx context.Context, filter string) ([]job.Watermark, error) {
	a, err := l.ask(ctx, query{listRejecting, filter})
	return a.Sources, err
}

// Rejects implements Ledger. It asks for a page when each has had the one before.
func (l Remote) Rejects(ctx context.Context, filter string, each func(job.Reject) error) error {
	for q := (query{firstRejects, filter}); ; q = (query{Kind: moreRejects}) {
		page, err := l.ask(ctx, q)
		if err != nil {
			return err
		}
		for _, r := range page.Rejects {
			if err := each(r); err != nil {
				return err
			}
		}
		if !page.More {
			return nil
		}
	}
}
