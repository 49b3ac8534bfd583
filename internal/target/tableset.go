package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

const (
	// maxNewShards is how many tables a loader creates: years of days, but not one for each record.
	maxNewShards = 1000
	// maxKnownShards bounds the descriptions that a loader keeps.
	maxKnownShards = 4 * maxNewShards
)

// tableSet is a target's one table, or its shards, each described when it is first needed. It is safe for concurrent
// use.
type tableSet struct {
	db     *db.DB
	spec   job.Target
	name   db.Name      // of spec.Table
	target job.Table    // with the database's own columns
	others *otherTables // nil without lookups and children
	keyed  bool
	// readOnly makes a missing table count as one with no rows.
	readOnly bool
	seed     maphash.Seed

	opening chan struct{} // held while a table is described outside a transaction, so that writers share the work
	mu      sync.Mutex
	shards  map[string]*table // an unsharded target's one table is under ""
	created map[string]bool

	// For identities, and a review:
	inspecting sync.Once
	inspector  *Inspector
	log        atomic.Pointer[logTable]
}

func newTableSet(database *db.DB, spec job.Target, target job.Table) *tableSet {
	name, _ := db.ParseName(spec.Table) // Describe has checked it
	return &tableSet{
		db: database, spec: spec, name: name, target: target.Stored(), others: newOtherTables(database, target),
		keyed: keyed(spec), seed: maphash.MakeSeed(),
		opening: make(chan struct{}, 1), created: map[string]bool{},
	}
}

// shardPattern returns what the names of a sharded target's tables must match.
func shardPattern(name db.Name) (*regexp.Regexp, error) {
	if strings.ContainsAny(name.Schema, "{}") {
		return nil, job.Usagef("--table %s: only the table's name takes a field between braces, as in inventory_{day}",
			name)
	}
	texts, _, err := job.SplitFields(name.Table)
	if err != nil {
		return nil, err
	}
	for i, text := range texts {
		texts[i] = regexp.QuoteMeta(text)
	}
	return regexp.Compile(`^` + strings.Join(texts, `\w+`) + `$`)
}

// input gives each row its table. Within a transaction it creates none,
// and where the rows need too many it creates none either.
func (ts *tableSet) input(ctx context.Context, rows []row.Row, tx *db.Tx) (input, error) {
	tables := make([]*table, len(rows))
	missing := map[string]bool{}
	for i := range rows {
		shard := rows[i].Shard
		if i > 0 && shard == rows[i-1].Shard {
			tables[i] = tables[i-1]
			continue
		}
		if missing[shard] {
			continue
		}
		var err error
		tables[i], err = ts.table(ctx, shard, tx)
		if _, gone := errors.AsType[*missingError](err); gone && ts.spec.Sharded() && tx == nil {
			missing[shard], err = true, ts.allowShard(shard)
		}
		if err != nil {
			return input{}, err
		}
	}
	made := make(map[string]*table, len(missing))
	for _, shard := range slices.Sorted(maps.Keys(missing)) {
		var err error
		if made[shard], err = ts.createShard(ctx, shard); err != nil {
			return input{}, err
		}
	}
	for i := 0; i < len(rows) && len(made) > 0; i++ {
		tables[i] = cmp.Or(tables[i], made[rows[i].Shard])
	}
	return input{rows: rows, tables: tables}, nil
}

// allowShard counts a table that is to be created.
func (ts *tableSet) allowShard(shard string) error {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if !ts.created[shard] && len(ts.created) == maxNewShards {
		return fmt.Errorf("%s would need more than %d new tables, such as %s: "+
			"check the field in its name, create the tables beforehand, or split the source",
			ts.spec.Table, maxNewShards, shard)
	}
	ts.created[shard] = true
	return nil
}

func (ts *tableSet) createShard(ctx context.Context, shard string) (*table, error) {
	if err := CreateLike(ctx, ts.db, ts.name.Beside(shard), ts.spec.Like); err != nil {
		return nil, err
	}
	return ts.table(ctx, shard, nil)
}

// table returns nil for a shard whose name is not one of the target's.
func (ts *tableSet) table(ctx context.Context, shard string, tx *db.Tx) (*table, error) {
	if !ts.spec.Sharded() {
		shard = ""
	}
	known := func() *table {
		ts.mu.Lock()
		defer ts.mu.Unlock()
		return ts.shards[shard]
	}
	if tx == nil && known() == nil {
		select {
		case ts.opening <- struct{}{}:
			defer func() { <-ts.opening }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if t := known(); t != nil {
		return t, nil
	}
	t, err := ts.open(ctx, shard, tx)
	if t == nil {
		return nil, err
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if first := ts.shards[shard]; first != nil {
		return first, nil
	}
	if ts.shards == nil || len(ts.shards) == maxKnownShards {
		ts.shards = map[string]*table{}
	}
	ts.shards[shard] = t
	return t, nil
}

func (ts *tableSet) open(ctx context.Context, shard string, tx *db.Tx) (*table, error) {
	name := ts.name
	if ts.spec.Sharded() && (shard != "" || !ts.readOnly) { // an inspector's shard without a name is the model
		pattern, err := shardPattern(name)
		long := len(shard) > cmp.Or(ts.db.MaxNameBytes, column.MaxName)
		if err != nil || !pattern.MatchString(shard) || long || job.IsOwnTable(shard) {
			return nil, err
		}
		name.Table = shard
	}
	var q db.Querier = ts.db
	if tx != nil {
		q = tx
	}
	return ts.describe(ctx, q, name)
}

// failed gives an error of writing its place. A table that is gone is described anew next time.
func (ts *tableSet) failed(err error) error {
	if err == nil {
		return nil
	}
	if db.IsMissingTable(err) && ts.spec.Sharded() {
		ts.mu.Lock()
		defer ts.mu.Unlock()
		clear(ts.shards)
	}
	return fmt.Errorf("write to %s: %w", ts.target.Label, err)
}
