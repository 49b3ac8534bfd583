package feeds

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/towline/towline/internal/db"
)

const (
	// maxRows bounds the feeds of one for_each. More means that it reads the wrong table.
	maxRows = 10_000
	// queryTimeout bounds a for_each, during which no feed starts.
	queryTimeout = 10 * time.Second
)

// feeds returns an entry's feeds as they are now. With an error, it still returns those that
// have a name of their own.
func (f *File) feeds(ctx context.Context, database *db.DB, e entry) ([]feed, error) {
	if len(e.forEach.Values) == 0 {
		return []feed{*e.template}, nil
	}
	var rows []row
	x := newExpander(f.env, nil)
	query, err := x.expand(e.forEach.Values[0], false)
	if err == nil {
		rows, err = readRows(ctx, database, query)
	}
	if err != nil {
		return nil, placed(f.path, e.forEach.Line, errors.New("for_each: "+x.secrets().Mask(err.Error())))
	}
	var feeds []feed
	var failure error
	for _, columns := range rows {
		if made, err := f.feed(e, columns); err != nil {
			failure = placed(f.path, e.line, err)
		} else {
			feeds = append(feeds, made)
		}
	}
	return feeds, failure
}

func readRows(ctx context.Context, database *db.DB, query string) ([]row, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var rows []row
	add := func(names []string, values []sql.NullString) error {
		if len(rows) == maxRows {
			return fmt.Errorf("it gives more than %d rows", maxRows)
		}
		columns := row{}
		for i, name := range names {
			columns[strings.ToLower(name)] = values[i]
		}
		if len(columns) < len(names) {
			return errors.New("two of its columns have one name; rename one with AS")
		}
		rows = append(rows, columns)
		return nil
	}
	// It runs at every tick, so it must change nothing.
	err := database.ReadOnly(ctx, func(q db.Querier) error { return db.EachNamed(ctx, q, query, add) })
	return rows, err
}
