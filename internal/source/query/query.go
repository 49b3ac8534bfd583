// Package query is the source that is a query on a database: read in pages by a key,
// whole, or once for each group of a list.
//
// Opening parses the statement and makes a plan, which chooses the key. Fetchers then put pages into a
// queue, and the reader cuts items from it. Backfills, --since and rows that commit late each add to that.
//
// It may import column, db, db/dialects, job, record, row, source and spool.
package query

import (
	"context"
	"crypto/sha256"
	"database/sql/driver"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"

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
	writes jobTarget
	mark   *job.Watermark // of --since, if a run has completed
	// rejected reports whether that run rejected a row. It is nil if there were no rejects.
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

// Busy reports whether the query has a connection at work. A statement that runs cannot be made to wait.
func (q *query) Busy() bool { return q.db.InUse() > 0 }
