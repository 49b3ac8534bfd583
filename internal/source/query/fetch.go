package query

import (
	"context"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/towline/towline/internal/db"
)

const (
	// maxFetchers is how many groups are fetched at once, each on a connection of its own: enough
	// to hide the wait for each, and a small share of a stock server's 151 connections.
	maxFetchers = 16
	// idleAfter is when a waiting fetcher gives up its connection. Where an account may have fewer
	// than maxFetchers, the fetcher of the group being read may be waiting for it.
	idleAfter = 250 * time.Millisecond
	// firstPageRows is the size of a page while that of a row is unknown. Most groups fit in it,
	// and so take one query.
	firstPageRows = 5000
	// pageBytes is what later pages aim at: a few dozen milliseconds of a server's time.
	pageBytes = 2 << 20
	// A page that takes slowStart to give its first row, and less for the rest, was sorted without
	// an index. Each such page repeats that work, so they grow, up to maxPageBytes.
	slowStart    = 250 * time.Millisecond
	maxPageBytes = 1 << 30
)

var errOtherRows = changedError("it has no key, and no longer starts with the rows that were read")

// fetchAll queues the parts in order and fetches several at once, until ctx ends.
func fetchAll(ctx context.Context, p *plan, q *queue, parts iter.Seq[*part]) {
	work := make(chan *part)
	defer close(work)
	fetchers := 0
	for next := range parts {
		next.paged = p.paged
		if q.admit(ctx, next) != nil {
			return
		}
		select {
		case work <- next:
			continue
		default:
		}
		if fetchers < maxFetchers {
			fetchers++
			f := &fetcher{plan: p, queue: q}
			f.session = session{Session: db.Session{DB: p.db, Zone: p.zone}, warned: fetchers > 1}
			go f.serve(ctx, work)
		}
		work <- next
	}
	q.update(func() { q.complete = true })
}

// fetcher moves parts from the database to the queue.
type fetcher struct {
	plan    *plan
	queue   *queue
	session session
}

func (f *fetcher) serve(ctx context.Context, work <-chan *part) {
	defer f.session.Close()
	fetch := f.fetchWhole
	if f.plan.paged {
		fetch = f.fetchPages
	}
	for {
		var p *part
		if f.idle(func() { p = <-work }); p == nil {
			return
		}
		f.queue.end(p, fetch(ctx, p))
	}
}

// idle runs wait, and closes the connection if that takes long.
func (f *fetcher) idle(wait func()) {
	closed := make(chan struct{})
	timer := time.AfterFunc(idleAfter, func() { f.session.Close(); close(closed) })
	if wait(); !timer.Stop() {
		<-closed
	}
}

// fetchWhole reads a part with one statement. To go on after a stop or a lost connection it runs
// that again, and proves that the rows it skips are those it had.
func (f *fetcher) fetchWhole(ctx context.Context, p *part) error {
	had := p.from.rowChecksum
	return retry(ctx, func() error {
		var seen rowChecksum
		err := f.session.each(ctx, f.plan.sorted(p.args), f.plan.fields, func(row []byte) error {
			seen.add(row)
			switch {
			case seen.Rows > had.Rows:
				had = seen
				return f.queue.add(p, row)
			case seen.Rows == had.Rows && seen != had:
				return errOtherRows
			}
			return nil
		})
		if err == nil && seen != had {
			return errOtherRows
		}
		return err
	})
}

// rowChecksum counts and hashes the first rows of a part. Their order does not change it.
type rowChecksum struct {
	Rows int64  `json:"rows,omitempty"`
	Sum  uint64 `json:"sum,omitempty,string"`
}

func (p *rowChecksum) add(row []byte) {
	p.Rows++
	p.Sum += xxhash.Sum64(row)
}

// fetchPages reads a part by key. Its last key is fixed before any of its rows is let go, so a
// job never reads the rows that it appends itself.
func (f *fetcher) fetchPages(ctx context.Context, p *part) error {
	if p.late != nil {
		return f.fetchLate(ctx, p)
	}
	at := pager{after: p.from.After, until: p.from.Until, rows: firstPageRows, bytes: pageBytes}
	if f.plan.onePage {
		at.sum = p.from.Sum
	}
	for {
		var full bool
		err := retry(ctx, func() (err error) {
			if f.plan.onePage {
				at.rows = math.MaxInt64
			}
			full, err = f.fetchPage(ctx, p, &at)
			return err
		})
		if err != nil {
			return err
		}
		if at.until == nil {
			if at.until = at.after; full {
				if err := f.findLast(ctx, p, &at); err != nil {
					return err
				}
			}
		}
		if f.plan.onePage && p.from.Whole != 0 && p.from.Whole != at.sum {
			return errOwnRows
		}
		if err := f.queue.release(p, at.until, at.sum); err != nil || !full {
			return err
		}
		if f.idle(func() { err = f.queue.awaitDemand(ctx, p) }); err != nil {
			return err
		}
	}
}

// pager is where paging stands, and how large its next page is.
type pager struct {
	after, until key
	rows, bytes  int64
	sum          uint64 // of all rows so far, if they come in one page
}

// fetchPage reads one page, or nothing.
func (f *fetcher) fetchPage(ctx context.Context, p *part, at *pager) (full bool, err error) {
	q, err := f.plan.page(p.args, at.after, at.until, at.rows)
	if err != nil {
		return false, err
	}
	var (
		last        []byte
		rows, bytes int64
		began       = time.Now()
		waited      time.Duration
		seen        rowChecksum
	)
	err = f.session.each(ctx, q, f.plan.fields, func(row []byte) error {
		if rows == 0 {
			waited = time.Since(began)
		}
		last, rows, bytes = append(last[:0], row...), rows+1, bytes+int64(len(row))
		if f.plan.onePage {
			seen.add(row)
		}
		return f.queue.add(p, row)
	})
	if err != nil || rows == 0 {
		f.queue.dropUnreleased(p)
		return false, err
	}
	after, err := f.plan.keyOf(last)
	if err != nil {
		return false, err
	}
	at.sum += seen.Sum
	if waited > slowStart && waited > time.Since(began)/2 {
		at.bytes = min(4*at.bytes, maxPageBytes)
	} else {
		at.bytes = max(at.bytes/2, pageBytes)
	}
	full = rows == at.rows
	at.after, at.rows = after, max(at.bytes*rows/bytes, 1)
	return full, nil
}

func (f *fetcher) findLast(ctx context.Context, p *part, at *pager) error {
	return retry(ctx, func() error {
		return f.session.each(ctx, f.plan.highest(p.args), f.plan.key, func(row []byte) error {
			at.until = slices.Clone(row)
			return nil
		})
	})
}
