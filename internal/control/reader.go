package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/feeds/leases"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/ledger"
)

const (
	// pageBytes is about the size of one answer of rejects. rejectWeight is what each adds to its texts.
	pageBytes    = 256 << 10
	rejectWeight = 64
)

// reader answers one person's queries from a database's ledger. It only reads, and holds no query open between pages.
type reader struct {
	db      *db.DB
	onlyJob string // if set, the ledger seems to hold this job alone

	// The listing of rejects that is under way.
	next func() (job.Reject, bool)
	stop func()
	err  error
}

func (r *reader) answer(ctx context.Context, q query) (a answer, err error) {
	switch q.Kind {
	case whichDatabase:
		server, err := r.db.Server(ctx)
		return answer{Database: database{Label: r.db.Label(), Identity: server.Identity, OnlyJob: r.onlyJob}}, err
	case listStatus:
		return r.status(ctx, q.Filter)
	case listRejecting:
		if q.Filter, err = r.narrow(ctx, q.Filter); err == nil {
			a.Sources, err = ledger.New(r.db).Rejecting(ctx, q.Filter)
		}
		return a, err
	case firstRejects:
		if q.Filter, err = r.narrow(ctx, q.Filter); err != nil {
			return a, err
		}
		r.close()
		r.next, r.stop = iter.Pull(r.rejects(ctx, q.Filter))
		return r.page()
	case moreRejects:
		return r.page()
	}
	return a, errors.New("the writer does not know this request; run the same release of Towline everywhere")
}

func (r *reader) status(ctx context.Context, filter ledger.Filter) (answer, error) {
	filter.Name = cmp.Or(filter.Name, r.onlyJob)
	jobs, err := ledger.New(r.db).Jobs(ctx, filter)
	if err != nil || r.onlyJob != "" {
		return answer{Jobs: slices.DeleteFunc(jobs, func(j ledger.Job) bool { return j.ID != r.onlyJob })}, err
	}
	feeds, err := leases.New(r.db).Feeds(ctx)
	feeds = slices.DeleteFunc(feeds, func(f job.Feed) bool { return filter.Name != "" && f.Name != filter.Name })
	return answer{Jobs: jobs, Feeds: feeds}, err
}

// narrow returns a filter that names no more than the reader may tell of.
func (r *reader) narrow(ctx context.Context, filter ledger.Filter) (ledger.Filter, error) {
	if r.onlyJob == "" {
		return filter, nil
	}
	named, err := r.status(ctx, filter)
	if err == nil && len(named.Jobs) == 0 {
		err = fmt.Errorf("only the streamer of job %s answers, and that job does not go by %q; "+
			"for another, start a writer or give --db", r.onlyJob, filter.Name)
	}
	return ledger.Filter{Name: r.onlyJob}, err
}

func (r *reader) rejects(ctx context.Context, filter ledger.Filter) iter.Seq[job.Reject] {
	return func(yield func(job.Reject) bool) {
		r.err = ledger.New(r.db).Rejects(ctx, filter, func(reject job.Reject) error {
			if !yield(reject) {
				return context.Canceled
			}
			return nil
		})
	}
}

func (r *reader) page() (a answer, err error) {
	if r.next == nil {
		return a, errors.New("the next page was not read in time; export the rejects to a file")
	}
	for size := 0; size < pageBytes; {
		reject, more := r.next()
		if !more {
			return a, r.err
		}
		a.Rejects = append(a.Rejects, reject)
		size += rejectWeight + len(reject.Source) + len(reject.Reason) + len(reject.Text)
	}
	a.More = true
	return a, nil
}

// close ends a listing of rejects that was not read to its end.
func (r *reader) close() {
	if r.stop != nil {
		r.stop()
	}
}
