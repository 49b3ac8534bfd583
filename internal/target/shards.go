package target

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/towline/towline/internal/database"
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
func AroundFields(name database.Name) []string { return shardField.Split(name.Table, -1) }

// shardPattern returns what the names of a sharded target's tables must match.
func shardPattern(name database.Name) (*regexp.Regexp, error) {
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
// Within a transaction it creates none.
func (l *Loader) tablesOf(ctx context.Context, rows []row.Row, tx *database.Tx) ([]*table, error) {
	tables := make([]*table, len(rows))
	for i := range rows {
		if i > 0 && rows[i].Shard == rows[i-1].Shard {
			tables[i] = tables[i-1]
			continue
		}
		var err error
		if tables[i], err = l.table(ctx, rows[i].Shard, tx); err != nil {
			return nil, err
		}
	}
	return tables, nil
}

func (l *Loader) table(ctx context.Context, shard string, tx *database.Tx) (*table, error) {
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

func (l *Loader) open(ctx context.Context, shard string, tx *database.Tx) (*table, error) {
	name, err := database.ParseName(l.spec.Table)
	if err != nil {
		return nil, err
	}
	if l.spec.Sharded() {
		pattern, err := shardPattern(name)
		if err != nil || !pattern.MatchString(shard) || len(shard) > database.MaxName || strings.HasPrefix(strings.ToLower(shard), "towline_") {
			return nil, err
		}
		name.Table = shard
	}
	var q database.Querier = l.db
	if tx != nil {
		q = tx
	}
	t, err := l.openTable(ctx, q, name)
	if _, missing := errors.AsType[*missingError](err); !missing || !l.spec.Sharded() || tx != nil {
		return t, err
	}
	l.mu.Lock()
	l.created[shard] = true
	tooMany := len(l.created) > maxNewShards
	if tooMany {
		delete(l.created, shard)
	}
	l.mu.Unlock()
	if tooMany {
		return nil, fmt.Errorf("%s would need more than %d new tables: check the field in its name, or run the job again to allow as many more",
			l.spec.Table, maxNewShards)
	}
	if err := CreateLike(ctx, l.db, name, l.spec.Like); err != nil {
		return nil, err
	}
	return l.openTable(ctx, q, name)
}
