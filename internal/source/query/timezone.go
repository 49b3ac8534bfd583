package query

import (
	"cmp"
	"context"
	"slices"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
)

// timeZone is the zone of a query's sessions; the zero value is UTC. A watermark keeps it, since it decides which
// rows the query gives: a stopped job must go on in the zone in which it began.
type timeZone struct {
	// Server leaves the sessions in the server's own zone. No TIMESTAMP can be read exactly in it.
	Server bool      `json:"server_zone,omitempty"`
	Offset db.Offset `json:"offset,omitempty"`
}

// instant is a parameter that is a TIMESTAMP in UTC. The session spells it in its own zone.
type instant []byte

// localClocks are the functions that give an instant as a DATETIME in the session's zone.
var localClocks = []string{"NOW", "CURRENT_TIMESTAMP", "LOCALTIME", "LOCALTIMESTAMP", "SYSDATE", "FROM_UNIXTIME"}

// FillsColumns tells a source that is a query, before it is opened, the columns of its job's table.
func FillsColumns(s source.Source, columns []column.Column, mapped []job.Pair) {
	q, ok := s.(*query)
	if !ok {
		return
	}
	rows := cmp.Or(q.each, q.first)
	for _, c := range columns {
		if c.Type.Kind != column.Timestamp {
			continue
		}
		name := c.Name
		if at := pairFor(mapped, name); at >= 0 {
			name = mapped[at].Value
		}
		rows.timestamps = append(rows.timestamps, record.Fold(name))
	}
}

// markInstants marks the fields that must be turned from the session's zone to UTC: each TIMESTAMP, and a DATETIME
// such as NOW() or created + INTERVAL 1 DAY that fills a TIMESTAMP column, which would take it for UTC.
func (r *result) markInstants(ctx context.Context) error {
	for i := range r.fields {
		f := &r.fields[i]
		f.instant = f.Type.Kind == column.Timestamp
		if f.Type.Kind != column.DateTime || !slices.Contains(r.timestamps, record.Fold(f.Name)) {
			continue
		}
		local, err := r.localNames(ctx)
		if err != nil {
			return err
		}
		uses := r.origin(f.Name).uses
		f.instant = !containsFold(uses, "CONVERT_TZ") &&
			slices.ContainsFunc(uses, func(name string) bool { return containsFold(local, name) })
	}
	return nil
}

// localNames returns localClocks and the TIMESTAMP columns of the statement's tables.
func (r *result) localNames(ctx context.Context) ([]string, error) {
	names := slices.Clone(localClocks)
	for _, ref := range r.tables {
		table, err := r.db.Describe(ctx, ref.name)
		if err != nil {
			return nil, err
		}
		for _, c := range table.Columns {
			if c.Type.Kind == column.Timestamp {
				names = append(names, c.Name)
			}
		}
	}
	return names, nil
}

// holdOffset swaps the server's zone for its current offset if one of the fields is an instant.
func (s *session) holdOffset(ctx context.Context, fields []field) error {
	if !s.zone.Server || !slices.ContainsFunc(fields, func(f field) bool { return f.instant }) {
		return nil
	}
	offset, err := db.CurrentOffset(ctx, s.conn)
	if err == nil {
		_, err = s.conn.ExecContext(ctx, "SET "+offset.Assignment())
	}
	if err != nil {
		s.close()
		return err
	}
	s.zone = timeZone{Offset: offset}
	return nil
}
