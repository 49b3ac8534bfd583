package postgres

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/towline/towline/internal/db"
)

func (d *dialect) Lineage(ctx context.Context, identity, _ string) (db.Lineage, error) {
	server, err := d.db.Server(ctx)
	if err != nil {
		return db.Unrelated, err
	}
	var standby, subscribes bool
	err = d.db.QueryRowContext(ctx, `SELECT pg_is_in_recovery(), EXISTS (SELECT FROM pg_subscription_rel)`).
		Scan(&standby, &subscribes)
	// An identity starts with the system's identifier and the database's number, which a standby shares.
	origin := server.Identity[:strings.LastIndexByte(server.Identity[:strings.IndexByte(server.Identity, '/')], ':')+1]
	switch descends := strings.HasPrefix(identity, origin); {
	case descends && standby:
		return db.Likely, err
	case descends, subscribes:
		return db.Possible, err
	}
	return db.Unrelated, err
}

var errStopped = errors.New("it is not receiving or not replaying its primary's log; see pg_stat_wal_receiver there")

// askStandby takes the lag for none once all that was received is replayed. The time of the last
// transaction that was replayed would otherwise grow while the primary is idle.
const askStandby = `SELECT pg_is_in_recovery(),
	CASE WHEN pg_is_in_recovery() THEN EXISTS (SELECT FROM pg_stat_wal_receiver) AND NOT pg_is_wal_replay_paused()
		ELSE false END,
	COALESCE(pg_last_wal_receive_lsn() - '0/0', 0)::bigint, COALESCE(pg_last_wal_replay_lsn() - '0/0', 0)::bigint,
	COALESCE(extract(epoch FROM clock_timestamp() - pg_last_xact_replay_timestamp()), 0)::bigint`

func (d *dialect) ReplicaStatus(ctx context.Context) (s db.ReplicaStatus, err error) {
	var standby, running bool
	var received, applied, seconds int64
	switch err := d.db.QueryRowContext(ctx, askStandby).Scan(&standby, &running, &received, &applied, &seconds); {
	case err != nil:
		return s, err
	case !standby:
		return s, db.ErrNoReplica
	case !running:
		return s, errStopped
	}
	if applied < received {
		s.Lag = time.Duration(max(seconds, 0)) * time.Second
	}
	s.Received, s.Applied = db.LogPositions{"": {Offset: received}}, db.LogPositions{"": {Offset: applied}}
	return s, nil
}
