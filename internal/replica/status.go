package replica

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// anyDatabase is one that every account may use. The status of replication belongs to none.
const anyDatabase = "/information_schema"

var (
	errNoReplica = errors.New("this server is not a replica; name one that replicates from --db")
	errStopped   = errors.New("its replication is not running; see SHOW REPLICA STATUS there")

	// serverURL splits a URL around its database's name.
	serverURL = regexp.MustCompile(`^((?i:mysql|mariadb)://(?s:.*)@[^/?]*)[^?]*(.*)$`)
	// modernNames turns MariaDB's names of the status's columns into MySQL's.
	modernNames = strings.NewReplacer("Master", "Source", "Slave", "Replica")
)

func open(url, passwordFile string) (*replica, error) {
	parts := serverURL.FindStringSubmatch(url)
	if parts == nil {
		return nil, job.Usagef("a replica is mysql://user:password@host:3306")
	}
	database, err := db.Open(db.Options{URL: parts[1] + anyDatabase + parts[2], PasswordFile: passwordFile, ReadOnly: true})
	if err != nil {
		return nil, err
	}
	return &replica{db: database, name: strings.TrimSuffix(database.Label(), anyDatabase)}, nil
}

// status is what a replica says of itself.
type status struct {
	lag               time.Duration // of its slowest source
	received, applied positions
}

// positions holds a place in the binary log of each source, by the name of its channel.
type positions map[string]position

type position struct {
	file   string
	offset int64
}

// reach reports whether p is at or past each of marks.
func (p positions) reach(marks positions) bool {
	for channel, m := range marks {
		at, ok := p[channel]
		if ok && cmp.Or(cmp.Compare(len(at.file), len(m.file)), cmp.Compare(at.file, m.file), cmp.Compare(at.offset, m.offset)) < 0 {
			return false
		}
	}
	return true
}

// ask returns the replica's status, or why its lag is unknown.
func (r *replica) ask(ctx context.Context) (status, error) {
	ctx, cancel := context.WithTimeout(ctx, pollWithin)
	defer cancel()
	channels, err := r.channels(ctx)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return status{}, fmt.Errorf("no answer within %s", pollWithin)
	case err != nil:
		return status{}, err
	case len(channels) == 0:
		return status{}, errNoReplica
	}
	s := status{received: positions{}, applied: positions{}}
	for _, c := range channels {
		seconds, err := strconv.ParseInt(c["Seconds_Behind_Source"], 10, 32)
		if err != nil || c["Replica_IO_Running"] != "Yes" {
			return status{}, errStopped
		}
		s.lag = max(s.lag, time.Duration(seconds)*time.Second)
		received, errReceived := strconv.ParseInt(c["Read_Source_Log_Pos"], 10, 64)
		applied, errApplied := strconv.ParseInt(c["Exec_Source_Log_Pos"], 10, 64)
		if err := errors.Join(errReceived, errApplied); err != nil {
			return status{}, err
		}
		name := c["Channel_Name"] + c["Connection_name"]
		s.received[name] = position{c["Source_Log_File"], received}
		s.applied[name] = position{c["Relay_Source_Log_File"], applied}
	}
	return s, nil
}

// channels returns a row of the status for each of the replica's sources. NULL is empty.
func (r *replica) channels(ctx context.Context) ([]map[string]string, error) {
	server, err := r.db.Server(ctx)
	if err != nil {
		return nil, err
	}
	query, privilege := "SHOW REPLICA STATUS", "REPLICATION CLIENT"
	if server.Flavor == db.MariaDB {
		query, privilege = "SHOW ALL REPLICAS STATUS", "SLAVE MONITOR"
	}
	var channels []map[string]string
	err = db.EachNamed(ctx, r.db, query, func(names []string, values []sql.NullString) error {
		channel := map[string]string{}
		for i, name := range names {
			channel[modernNames.Replace(name)] = values[i].String
		}
		channels = append(channels, channel)
		return nil
	})
	if db.IsDenied(err) {
		at := strings.LastIndexByte(server.User, '@')
		return nil, fmt.Errorf("%w; run GRANT %s ON *.* TO %s@%s", err, privilege, db.Quote(server.User[:max(at, 0)]), db.Quote(server.User[at+1:]))
	}
	return channels, db.Explain(err)
}
