package query

import (
	"context"
	"slices"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/database"
)

// timeZone is the zone of a query's sessions; the zero value is UTC. A watermark keeps it, since it decides which
// rows the query gives: a stopped job must go on in the zone in which it began.
type timeZone struct {
	// Server leaves the sessions in the server's own zone. No TIMESTAMP can be read exactly in it.
	Server bool            `json:"server_zone,omitempty"`
	Offset database.Offset `json:"offset,omitempty"`
}

// instant is a parameter that is a TIMESTAMP in UTC. The session spells it in its own zone.
type instant []byte

// holdOffset swaps the server's zone for its current offset if one of the fields is a TIMESTAMP.
func (s *session) holdOffset(ctx context.Context, fields []field) error {
	if !s.zone.Server || !slices.ContainsFunc(fields, func(f field) bool { return f.Type.Kind == column.Timestamp }) {
		return nil
	}
	offset, err := database.CurrentOffset(ctx, s.conn)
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
