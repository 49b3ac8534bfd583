// Package query is the source that is a query on a database: read in pages by a key,
// whole, or once for each group of a list.
//
// It may import column, db, db/dialects, job, record, row, source and spool.
package query

import (
	"context"
	"crypto/sha256"
	"database/sql/driver"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/db/dialects"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
)

const (
	queryFlag = "--query"
	eachFlag  = "--each"
)

type query struct {
	spec   job.Query
	db     *db.DB
	name   string
	first  *statement // --query
	each   *statement // nil without --each
	args   []driver.Value
	groups atomic.Int64
	writes writing
	mark   *job.Watermark // of --since, if a run has completed
	// rejected knows the rows that it rejected, if there were any.
	rejected RowTest
	latest   atomic.Pointer[plan] // of the last reader

	primary   *db.DB // the target, once a query on its replica has read rows again there
	waitedFor int    // the try for which that replica was last given time
}

// New checks a query's flags and connects to its database.
func New(ctx context.Context, spec job.Query) (source.Source, error) {
	switch {
	case spec.From == "":
		return nil, job.Usagef("--query needs --from, the database to ask")
	case spec.PerGroup && spec.Each == "":
		return nil, job.Usagef("--per-group needs --each, the query for one group's rows")
	}
	database, err := dialects.Open(db.Options{URL: spec.From, ReadOnly: true})
	if err != nil {
		return nil, fmt.Errorf("--from: %w", err)
	}
	q := &query{spec: spec, db: database}
	q.groups.Store(-1)
	if err := q.init(ctx); err != nil {
		return nil, errors.Join(err, database.Close())
	}
	return q, nil
}

func (q *query) init(ctx context.Context) (err error) {
	if q.first, err = parse(queryFlag, q.spec.SQL, &q.db.Syntax); err != nil {
		return err
	}
	if q.spec.Each != "" {
		if q.each, err = parse(eachFlag, q.spec.Each, &q.db.Syntax); err != nil {
			return err
		}
	}
	for _, arg := range q.spec.Args {
		q.args = append(q.args, arg)
	}
	if q.first.params != len(q.args) && (q.each == nil || q.first.params > 0) {
		return job.Usagef("--query has %d of ? and the command has %d of --arg; give one --arg for each ?",
			q.first.params, len(q.args))
	}
	server, err := q.db.Server(ctx)
	if err == nil {
		q.name = q.nameOn(server)
	}
	return err
}

// nameOn returns the name that ledgers know the query by, so it is the same in every release.
// A server counts by its address and not its identity, so that a job resumes after a failover.
func (q *query) nameOn(server db.Server) string {
	where, name, rows, each := q.db.Label(), db.Name{Schema: server.Schema, Table: "query"}, q.first, ""
	if q.db.File() != "" {
		where = server.Identity
		name.Schema = strings.TrimSuffix(filepath.Base(where), filepath.Ext(where))
	}
	if q.each != nil {
		rows, each = q.each, q.each.text
	}
	if len(rows.tables) > 0 {
		table := rows.tables[0].name
		if name.Table = table.Table; table.Schema != "" {
			name.Schema = table.Schema
		}
	}
	parts := append([]string{where, strings.TrimSpace(q.first.text), strings.TrimSpace(each)}, q.spec.Args...)
	if q.spec.Since != "" {
		parts = append(parts, "--since "+strings.ToLower(q.spec.Since))
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%s.%s#%x", name.Schema, name.Table, sum[:6])
}

func (q *query) ID() job.Source        { return job.Source{Name: q.name} }
func (q *query) Traits() source.Traits { return source.Rows }

func (q *query) Close() error {
	if q.primary != nil {
		return errors.Join(q.db.Close(), q.primary.Close())
	}
	return q.db.Close()
}

// Size counts groups. Nothing cheap tells how many rows a query has.
func (q *query) Size() int64 { return q.groups.Load() }

// Keep has nothing to do, since a query can be run again.
func (q *query) Keep(context.Context) error { return nil }

func (q *query) Open(ctx context.Context, from job.Watermark) (source.Reader, error) {
	open, refusal := q.open, errOwnRows
	if q.writes.removes() {
		open, refusal = q.fromStart, errOwnSync
	}
	r, err := open(ctx, from, zoneOf(from))
	stopped := !from.Done || q.writes.target.Mode != job.Append
	switch {
	case errors.Is(err, source.ErrChanged) && ReadsTarget(q) && stopped: // the job must not start again by itself
		return nil, placed(q.name, refusal)
	case err != nil:
		return nil, err
	}
	return r, nil
}

func (q *query) open(ctx context.Context, from job.Watermark, zone db.Zone) (*reader, error) {
	var r *reader
	s := &session{Session: db.Session{DB: q.db, Zone: zone}}
	defer s.Close()
	if err := retry(ctx, func() error {
		at, err := q.readState(from)
		if err != nil {
			return err
		}
		r = &reader{name: q.name, perGroup: q.spec.PerGroup, finished: from.Done, at: at, records: from.Records}
		r.ended = from.Done && q.writes.overwrites() // its run was stopped after its last batch
		if q.writes.removes() {
			r.digest = xxhash.New()
		}
		return q.ready(ctx, s, r, from)
	}); err != nil {
		return nil, placed(q.name, err)
	}

	if r.list != nil {
		q.groups.Store(r.list.count)
	}
	fetching, stop := context.WithCancel(context.WithoutCancel(ctx))
	r.stop = stop
	if r.ended {
		return r, nil
	}
	parts := q.parts(r.plan, r.at)
	if r.late != nil {
		parts = slices.Values(slices.AppendSeq([]*part{{args: q.args, late: r.late}}, parts))
	}
	go fetchAll(fetching, r.plan, &r.queue, parts)
	// Without a key, or with one page, only reading shows whether the rows still fit the watermark.
	if (!r.plan.paged || r.at.Whole != 0) && r.at.Rows > 0 && !r.pull(ctx, time.Time{}) {
		err := r.failure(ctx)
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// parts yields what is left of a reader's query: its groups, or all of it as one.
func (q *query) parts(p *plan, at state) iter.Seq[*part] {
	if p.list != nil {
		return p.list.parts(at)
	}
	return slices.Values([]*part{{args: q.args, from: at.place}})
}

// ready gives a reader its list of groups and its plan.
func (q *query) ready(ctx context.Context, s *session, r *reader, from job.Watermark) error {
	args, shared := q.args[:q.first.params], 0
	first, err := describe(ctx, s, q.first, args)
	if err != nil {
		return err
	}
	rows := first
	if q.each != nil {
		if err := q.readList(ctx, s, r, first, from); err != nil {
			return err
		}
		// The fetchers' connections are made meanwhile. A fetcher reports what fails here.
		for range min(r.list.count-r.at.Groups, maxFetchers) {
			go func() { _ = q.db.PingContext(ctx) }()
		}
		args, shared = r.list.firstArgs(), len(r.list.shared)
		if rows, err = describe(ctx, s, q.each, args); err != nil {
			return fmt.Errorf("%s: %w", eachFlag, err)
		}
	}
	if err := rows.askCatalog(ctx); err != nil {
		return err
	}
	if r.plan, err = newPlan(ctx, s, rows, q.spec.By, args); err != nil {
		return err
	}
	if err := q.writes.guard(ctx, r.plan, shared); err != nil {
		return err
	}
	r.plan.list = r.list
	q.latest.Store(r.plan)
	if err := q.readySince(ctx, s, r, from); err != nil {
		return err
	}
	if err := q.checkList(ctx, s, r, first); err != nil || r.ended {
		return err
	}
	if err := r.at.adopt(r.plan); err != nil {
		return err
	}
	return q.findLate(ctx, s, r, from)
}

func (q *query) readList(ctx context.Context, s *session, r *reader, groups *result, from job.Watermark) (err error) {
	// Of a list's columns, only a BIT is read by what the catalog says.
	if slices.ContainsFunc(groups.fields, func(f field) bool { return f.Type.Kind == column.Bit }) {
		if err := groups.askCatalog(ctx); err != nil {
			return err
		}
	}
	r.list = &list{fields: groups.fields, shared: q.args}
	switch own := len(groups.fields); {
	case q.each.params == own+len(q.args):
	case q.each.params == own && q.first.params == len(q.args):
		r.list.shared = nil
	default:
		return job.Usagef("--each has %d of ? and needs %d: one for each --arg, "+
			"then one for each column of --query (%s)",
			q.each.params, own+len(q.args), strings.Join(namesOf(groups.fields), ", "))
	}
	// The list must be read in the same zone as its groups, and their columns may decide that.
	if _, err := describe(ctx, s, q.each, r.list.firstArgs()); err != nil {
		return fmt.Errorf("%s: %w", eachFlag, err)
	}
	if from.Records > 0 {
		return r.list.restore(from.Kept, r.at)
	}
	r.kept, err = r.list.fetch(ctx, s, groups.whole(q.args[:q.first.params]))
	r.at = state{List: r.list.sum()}
	return err
}
