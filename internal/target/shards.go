package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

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

var shardField = regexp.MustCompile(`\{[^{}]+\}`)

// AroundFields returns the texts before, between and after the fields in a sharded table's name.
func AroundFields(name db.Name) []string { return shardField.Split(name.Table, -1) }

// shardPattern returns what the names of a sharded target's tables must match.
func shardPattern(name db.Name) (*regexp.Regexp, error) {
	texts := AroundFields(name)
	if len(texts) == 1 || strings.ContainsAny(name.Schema+strings.Join(texts, ""), "{}") {
		return nil, job.Usagef("--table %s: put a field's name between braces in the table's name, as in inventory_{day}", name)
	}
	for i, text := range texts {
		texts[i] = regexp.QuoteMeta(text)
	}
	return regexp.Compile(`^` + strings.Join(texts, `\w+`) + `$`)
}

// Prepare creates the missing shards of rows. Call it outside any transaction.
func (l *Loader) Prepare(ctx context.Context, rows []row.Row) error {
	_, err := l.tablesOf(ctx, rows, nil)
	return err
}

// tablesOf returns each row's table, or nil where its shard's name is not one of the target's.
// Within a transaction it creates none, and where the rows need too many it creates none either.
func (l *Loader) tablesOf(ctx context.Context, rows []row.Row, tx *db.Tx) ([]*table, error) {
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
		tables[i], err = l.table(ctx, shard, tx)
		if _, gone := errors.AsType[*missingError](err); gone && l.spec.Sharded() && tx == nil {
			missing[shard], err = true, l.allowShard(shard)
		}
		if err != nil {
			return nil, err
		}
	}
	made := make(map[string]*table, len(missing))
	for _, shard := range slices.Sorted(maps.Keys(missing)) {
		var err error
		if made[shard], err = l.createShard(ctx, shard); err != nil {
			return nil, err
		}
	}
	for i := 0; i < len(rows) && len(made) > 0; i++ {
		tables[i] = cmp.Or(tables[i], made[rows[i].Shard])
	}
	return tables, nil
}

// allowShard counts a table that is to be created.
func (l *Loader) allowShard(shard string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.created[shard] && len(l.created) == maxNewShards {
		return fmt.Errorf("%s would need more than %d new tables, such as %s: check the field in its name, create the tables beforehand, or split the source",
			l.spec.Table, maxNewShards, shard)
	}
	l.created[shard] = true
	return nil
}

func (l *Loader) createShard(ctx context.Context, shard string) (*table, error) {
	name, err := db.ParseName(l.spec.Table)
	if err == nil {
		err = CreateLike(ctx, l.db, db.Name{Schema: name.Schema, Table: shard}, l.spec.Like)
	}
	if err != nil {
		return nil, err
	}
	return l.table(ctx, shard, nil)
}

func (l *Loader) table(ctx context.Context, shard string, tx *db.Tx) (*table, error) {
	if !l.spec.Sharded() {
		shard = ""
	}
	known := func() *table {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.shards[shard]
	}
	if tx == nil && known() == nil {
		select {
		case l.opening <- struct{}{}:
			defer func() { <-l.opening }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if t := known(); t != nil {
		return t, nil
	}
	t, err := l.open(ctx, shard, tx)
	if t == nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if first := l.shards[shard]; first != nil {
		return first, nil
	}
	if l.shards == nil || len(l.shards) == maxKnownShards {
		l.shards = map[string]*table{}
	}
	l.shards[shard] = t
	return t, nil
}

func (l *Loader) open(ctx context.Context, shard string, tx *db.Tx) (*table, error) {
	name, err := db.ParseName(l.spec.Table)
	if err != nil {
		return nil, err
	}
	if l.spec.Sharded() && (shard != "" || !l.readOnly) { // an inspector's shard without a name is the model
		pattern, err := shardPattern(name)
		if err != nil || !pattern.MatchString(shard) || len(shard) > column.MaxName || job.IsOwnTable(shard) {
			return nil, err
		}
		name.Table = shard
	}
	var q db.Querier = l.db
	if tx != nil {
		q = tx
	}
	return l.openTable(ctx, q, name)
}
