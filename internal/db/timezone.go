package db

import (
	"context"
	"time"
)

// Offset is how many minutes a session's clock is ahead of UTC.
//
// A server reads and shows a TIMESTAMP as local time in the session's zone. Where that zone has daylight saving,
// one hour a year stands for two instants. So a session that moves TIMESTAMP values swaps the zone for its current
// offset: NOW() stays what the application gets, and each local time is exactly one instant.
type Offset int

// AppendLocal appends a TIMESTAMP in UTC as a session at the offset spells it. The zero date stays as it is.
func (o Offset) AppendLocal(dst, utc []byte) []byte {
	if o == 0 || len(utc) < len(time.DateTime) {
		return append(dst, utc...)
	}
	seconds, fraction := utc[:len(time.DateTime)], utc[len(time.DateTime):]
	t, err := time.Parse(time.DateTime, string(seconds))
	if err != nil {
		return append(dst, utc...)
	}
	dst = t.Add(time.Duration(o)*time.Minute).AppendFormat(dst, time.DateTime)
	return append(dst, fraction...)
}

// AppendUTC is the reverse of AppendLocal.
func (o Offset) AppendUTC(dst, local []byte) []byte { return (-o).AppendLocal(dst, local) }

// Zone is the time zone of a Session; the zero value is UTC. A query's watermark keeps it, since it decides which
// rows the query gives: a stopped job must go on in the zone in which it began.
type Zone struct {
	// Server leaves the session in the server's own zone. No TIMESTAMP can be read exactly in it.
	Server bool   `json:"server_zone,omitempty"`
	Offset Offset `json:"offset,omitempty"`
}

// Instant is an argument that is a TIMESTAMP in UTC. A Zoned dialect gets it in its session's zone.
type Instant []byte

// Zoned is a dialect whose sessions show instants as local times.
type Zoned interface {
	// HoldOffset swaps a session's zone for its current offset, and returns that. seasonal says that the
	// zone has another offset for a part of the year.
	HoldOffset(ctx context.Context, q Querier) (offset Offset, seasonal bool, err error)
}
