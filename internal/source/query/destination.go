package query

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
)

// replicaWait is how long the query's server is polled for this run's row of the ledger. Only a replica of
// the target can have that row.
var replicaWait = map[db.Lineage]time.Duration{db.Possible: 5 * time.Second, db.Likely: 30 * time.Second}

const pollEvery = 100 * time.Millisecond

// Destination is where a run writes.
type Destination struct {
	Database string // its identity
	Label    string // and its address
	Run      string // which its ledger holds
	Table    job.Table
	Ask      func(context.Context, job.Question) (job.Answer, error)
}

// jobTarget is where the job of a query writes, and what.
type jobTarget struct {
	Destination
	target   job.Target
	function job.Function
	dryRun   bool

	replicaChecked bool
	fromReplica    bool // the query's server is a replica of the target's
}

// Writes tells a source that is a query, before it is opened, where its job writes, and what.
func Writes(s source.Source, to Destination, spec job.Spec) {
	if q, ok := s.(*query); ok {
		q.writes = jobTarget{Destination: to, target: spec.Target, function: spec.Function, dryRun: spec.DryRun}
	}
}

// readsOfTarget counts how often a statement may read the target, and returns its places in FROM.
func (w *jobTarget) readsOfTarget(ctx context.Context, p *plan) (reads int, places []int, err error) {
	server, err := p.db.Server(ctx)
	if err != nil {
		return 0, nil, err
	}
	host, schema := path.Split(w.Database)
	inFile := p.db.File() != ""
	here := server.Identity == w.Database || !inFile && path.Dir(server.Identity)+"/" == host
	target, bad := db.ParseName(w.target.Table)
	if bad != nil || w.Database == "" || inFile && !here {
		return 0, nil, nil //nolint:nilerr // what is no name is no table of the query
	}
	target.Schema = cmp.Or(target.Schema, schema)
	is := func(n db.Name) bool {
		sameSchema := inFile || strings.EqualFold(cmp.Or(n.Schema, server.Schema), target.Schema)
		return sameSchema && strings.EqualFold(n.Table, target.Table)
	}
	reads, hidden, err := p.countReads(ctx, p.text, is, map[db.Name]bool{})
	if hidden && reads == 0 {
		var d db.Description
		if d, err = p.db.Describe(ctx, target); d.Exists {
			reads++
		}
	}
	if err == nil && reads > 0 && !here && !w.replicaChecked && w.Table.Exists {
		w.fromReplica, err = w.isReplica(ctx, p.db, schema)
		w.replicaChecked = err == nil
	}
	if err != nil || !here && !w.fromReplica {
		return 0, nil, err
	}
	for i, t := range p.tables {
		if is(t.name) {
			places = append(places, i)
		}
	}
	return reads, places, nil
}

// isReplica reports whether a server that has a table of the target's name is a replica of it.
func (w *jobTarget) isReplica(ctx context.Context, database *db.DB, schema string) (bool, error) {
	replicator, ok := database.Dialect.(db.Replicator)
	if !ok {
		return false, nil
	}
	lineage, err := replicator.Lineage(ctx, w.Database, w.Label)
	if err != nil || lineage == db.Certain || w.dryRun { // a dry run leaves no row to look for
		return lineage >= db.Likely, err
	}
	ask := "SELECT 1 FROM " + database.SQL(db.Name{Schema: schema, Table: "towline_runs"}) + " WHERE run = ?"
	for end := time.Now().Add(replicaWait[lineage]); ; time.Sleep(pollEvery) {
		err := database.QueryRowContext(ctx, ask, w.Run).Scan(new(int))
		denied := db.IsDenied(err)
		if !denied && !errors.Is(err, sql.ErrNoRows) && !db.IsMissingTable(err) {
			return err == nil, err
		}
		if denied || time.Now().After(end) {
			break
		}
	}
	if lineage < db.Likely {
		return false, nil
	}
	return false, fmt.Errorf("%s seems to be a replica of %s, and does not show this run in %s.towline_runs, "+
		"so Towline cannot tell whether the job writes the table that it reads. If it is one, let it catch up and "+
		"let the account of --from SELECT that table. If not, let that account see SHOW REPLICA STATUS, and give "+
		"the servers different ids", database.Label(), w.Label, schema)
}

// removes reports whether the job removes the rows that it has not read. Going on from a key
// would then lose those that have turned up before it.
func (w *jobTarget) removes() bool { return w.target.Mode.Whole() }

// overwrites reports whether the job is an upsert or an update. Each of its runs starts afresh once one has finished.
func (w *jobTarget) overwrites() bool {
	return w.target.Mode == job.Upsert || w.target.Mode == job.Update
}

// fieldFor returns the field of the query that fills a column, or -1.
func (w *jobTarget) fieldFor(p *plan, at int) int {
	name := w.Table.Columns[at].Name
	if mapped := pairFor(w.target.Map, name); mapped >= 0 {
		name = w.target.Map[mapped].Value
	}
	return slices.IndexFunc(p.fields, func(f field) bool { return record.Fold(f.Name) == record.Fold(name) })
}

// pairFor returns the position of a column among the pairs of --map, --set or --scope, or -1.
func pairFor(pairs []job.Pair, name string) int {
	return slices.IndexFunc(pairs, func(p job.Pair) bool { return record.Fold(p.Column) == record.Fold(name) })
}
