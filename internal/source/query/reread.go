package query

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/db/dialects"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
	"github.com/towline/towline/internal/source"
)

const (
	// firstListKeys is how many rows are asked for by key while their size is unknown.
	firstListKeys = 16
	// maxListKeys keeps a chain of ORs far from SQLite's limit on depth.
	maxListKeys = 400
	// catchUp, times the square of a record's tries, is how long a replica gets to show a row's change.
	catchUp = time.Second
)

const severalRows = "its row changed after it was read, and the query gives several rows with its key, " +
	"so it cannot be read again; make the query give one"

// Rereader cuts a backfill's stale records, as the query gives them now.
type Rereader struct {
	query   *query
	plan    *plan
	key     []field // the job's
	page    job.StalePage
	fetched [][]byte // the record of each of the page's first, or nil where its row is gone
	listed  int      // how many keys the next statement asks for
}

// Reread returns a reader for stale records of a backfill's source, which was opened.
func Reread(s source.Source, page job.StalePage) *Rereader {
	q := s.(*query)
	r := &Rereader{query: q, plan: q.latest.Load(), page: page, listed: firstListKeys}
	for _, at := range q.writes.Table.Key {
		r.key = append(r.key, r.plan.fields[r.plan.backfill.Fields[at]])
	}
	return r
}

// More reports whether any record is left.
func (r *Rereader) More() bool { return len(r.page.Records) > 0 }

// Cut returns the next records. They leave the source's watermark where it stands.
func (r *Rereader) Cut(ctx context.Context, limit source.Limit, stands job.Watermark) (source.Cut, error) {
	cut := source.Cut{Line: r.page.Records[0].Line, Watermark: stands}
	cut.Watermark.Kept = nil
	if len(r.fetched) == 0 {
		if err := r.fetch(ctx); err != nil {
			return cut, withName(r.query.name, fmt.Errorf("reading changed rows again: %w", err))
		}
	}
	for len(r.fetched) > 0 && cut.Records < limit.Records && len(cut.Data) < limit.Bytes {
		if r.fetched[0] != nil {
			cut.Data, cut.Records = append(cut.Data, r.fetched[0]...), cut.Records+1
		}
		cut.Watermark.Redone = job.Redone{Tries: r.page.Tries, Line: r.page.Records[0].Line}
		r.fetched, r.page.Records = r.fetched[1:], r.page.Records[1:]
	}
	return cut, nil
}

// fetch reads about a page's worth of the records that are left.
func (r *Rereader) fetch(ctx context.Context) error {
	database, err := r.query.rereadFrom(ctx, r.page.Tries)
	if err != nil {
		return err
	}
	stale := r.page.Records[:min(r.listed, len(r.page.Records))]
	keys := make([]key, len(stale))
	for i := range stale {
		keys[i] = keyOfRead(stale[i].Key)
	}
	s := &session{Session: db.Session{DB: database, Zone: r.plan.zone}}
	defer s.Close()
	var found map[string][][]byte
	if err := retry(ctx, func() (err error) {
		found, err = r.rowsOf(ctx, s, keys)
		return err
	}); err != nil {
		return err
	}
	size := 1
	for i, k := range keys {
		var data []byte
		if rows := found[string(k)]; len(rows) == 1 {
			data = append(source.AppendPlace(nil, stale[i].Line, ""), rows[0]...)
		} else if len(rows) > 1 {
			data = append(source.AppendPlace(nil, stale[i].Line, severalRows), rows[0]...)
		}
		r.fetched, size = append(r.fetched, data), size+len(data)
	}
	r.listed = min(max(pageBytes*len(keys)/size, 1), 4*r.listed, maxListKeys)
	return nil
}

// rowsOf returns up to two rows for each key. It looks in every group, until it has found them all.
func (r *Rereader) rowsOf(ctx context.Context, s *session, keys []key) (map[string][][]byte, error) {
	found := map[string][][]byte{}
	for part := range r.query.parts(r.plan, state{}) {
		q, err := r.plan.among(part.args, r.key, keys)
		if err != nil {
			return nil, err
		}
		err = s.each(ctx, q, r.plan.fields, func(row []byte) error {
			k, err := r.plan.pick(r.key, row)
			if rows := found[string(k)]; len(rows) < 2 {
				found[string(k)] = append(rows, append([]byte{}, row...))
			}
			return err
		})
		if err != nil || len(found) >= len(keys) {
			return found, err
		}
	}
	return found, nil
}

// keyOfRead turns cells in the form of row.Row's Read into a key.
func keyOfRead(cells row.Cells) key {
	var values []record.Value
	for _, cell := range cells.Split(nil) {
		values = append(values, record.Value{Kind: record.Kind(cell.Data[0]), Data: cell.Data[1:]})
	}
	return source.AppendRow(nil, values)
}

// rereadFrom returns the database in which to read a changed row. For a query on a replica that is the
// target, if this process was given it. Otherwise the replica gets some time, once for each try.
func (q *query) rereadFrom(ctx context.Context, tries int) (*db.DB, error) {
	if !q.writes.fromReplica {
		return q.db, nil
	}
	if q.primary == nil && q.spec.Target.URL != "" {
		var err error
		options := db.Options{URL: q.spec.Target.URL, PasswordFile: q.spec.Target.PasswordFile, ReadOnly: true}
		if q.primary, err = dialects.Open(options); err != nil {
			return nil, err
		}
	}
	if q.primary != nil {
		primary, errPrimary := q.primary.Server(ctx)
		replica, errReplica := q.db.Server(ctx)
		if err := errors.Join(errPrimary, errReplica); err != nil || primary.Schema == replica.Schema {
			return q.primary, err
		}
	}
	if tries > q.waitedFor {
		q.waitedFor = tries
		return q.db, job.Sleep(ctx, catchUp*time.Duration(tries*tries))
	}
	return q.db, ctx.Err()
}
