package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/towline/towline/internal/db"
)

func (d *dialect) Lineage(ctx context.Context, identity, label string) (db.Lineage, error) {
	// An identity starts with MySQL's UUID, or with MariaDB's host name, port and server id.
	parts := append(strings.Split(path.Dir(identity), ":"), "", "")
	uuid, port, id := parts[0], parts[1], parts[2]

	var readOnly, traced bool
	var applied string
	err := d.db.QueryRowContext(ctx, `SELECT @@read_only <> 0,
		/*!50700 @@gtid_mode = 'ON', @@global.gtid_executed */
		/*M! TRUE, @@global.gtid_slave_pos */`).Scan(&readOnly, &traced, &applied)
	if err != nil {
		return db.Unrelated, err
	}
	channels, err := d.channels(ctx)
	hidden := db.IsDenied(err)
	if err != nil && !hidden {
		return db.Unrelated, err
	}
	named := slices.ContainsFunc(channels, func(c map[string]string) bool {
		host := c["Source_Host"] // unrelated servers often share an id and a port
		there := host == parts[0] || strings.HasPrefix(label, host+":") || strings.HasPrefix(label, host+"/")
		return c["Source_UUID"] == uuid || c["Source_Server_Id"] == id && c["Source_Port"] == port && there
	})
	descends := strings.Contains(applied, uuid+":") || id != "" && strings.Contains(applied, "-"+id+"-")
	replicates := hidden || len(channels) > 0
	switch {
	case named:
		return db.Certain, nil
	case descends && replicates:
		return db.Likely, nil
	case descends && readOnly, !traced && (replicates || readOnly):
		return db.Possible, nil
	}
	return db.Unrelated, nil
}

var errStopped = errors.New("its replication is not running; see SHOW REPLICA STATUS there")

func (d *dialect) ReplicaStatus(ctx context.Context) (db.ReplicaStatus, error) {
	s := db.ReplicaStatus{Received: db.LogPositions{}, Applied: db.LogPositions{}}
	channels, err := d.channels(ctx)
	if err != nil || len(channels) == 0 {
		return s, cmp.Or(err, db.ErrNoReplica)
	}
	for _, c := range channels {
		seconds, err := strconv.ParseInt(c["Seconds_Behind_Source"], 10, 32)
		if err != nil || c["Replica_IO_Running"] != "Yes" {
			return s, errStopped
		}
		s.Lag = max(s.Lag, time.Duration(seconds)*time.Second)
		received, errReceived := strconv.ParseInt(c["Read_Source_Log_Pos"], 10, 64)
		applied, errApplied := strconv.ParseInt(c["Exec_Source_Log_Pos"], 10, 64)
		if err := errors.Join(errReceived, errApplied); err != nil {
			return s, err
		}
		name := c["Channel_Name"] + c["Connection_name"]
		s.Received[name] = db.LogPosition{File: c["Source_Log_File"], Offset: received}
		s.Applied[name] = db.LogPosition{File: c["Relay_Source_Log_File"], Offset: applied}
	}
	return s, nil
}

// modernNames turns MariaDB's names of the status's columns into MySQL's.
var modernNames = strings.NewReplacer("Master", "Source", "Slave", "Replica")

// channels returns a row of the status for each of the replica's sources. NULL is empty.
func (d *dialect) channels(ctx context.Context) (channels []map[string]string, err error) {
	if _, err := d.db.Server(ctx); err != nil {
		return nil, err
	}
	s := d.server.Load()
	query, privilege := "SHOW REPLICA STATUS", "REPLICATION CLIENT"
	if s.mariaDB {
		query, privilege = "SHOW ALL REPLICAS STATUS", "SLAVE MONITOR"
	}
	err = db.EachNamed(ctx, d.db, query, func(names []string, values []sql.NullString) error {
		channel := map[string]string{}
		for i, name := range names {
			channel[modernNames.Replace(name)] = values[i].String
		}
		channels = append(channels, channel)
		return nil
	})
	if denied, ok := errors.AsType[*db.Error](err); ok && denied.Kind == db.Denied {
		at := strings.LastIndexByte(s.user, '@')
		denied.Step = fmt.Sprintf("run GRANT %s ON *.* TO %s@%s",
			privilege, syntax.Quote(s.user[:max(at, 0)]), syntax.Quote(s.user[at+1:]))
	}
	return channels, err
}
