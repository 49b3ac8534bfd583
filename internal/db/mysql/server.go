package mysql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
)

// server is what a server says of itself.
type server struct {
	db.Server
	mariaDB   bool
	version   string
	user      string // the account, as user@host
	zeroDates bool   // it takes 0000-00-00
	// needsPrimaryKey says that it refuses to create a table without one or, in Group Replication, to write to it.
	needsPrimaryKey bool
}

// askServer has comments that only one make of server reads. A binary log of statements forbids READ COMMITTED.
const askServer = `SELECT VERSION(), DATABASE(), CURRENT_USER(), @@local_infile, @@max_allowed_packet,
	NOT FIND_IN_SET('NO_ZERO_DATE', @@sql_mode), NOT (@@log_bin AND @@binlog_format = 'STATEMENT'),
	@@lower_case_table_names > 0, ` + isReadOnly + `,
	/*!50700 @@server_uuid, @@sql_require_primary_key OR EXISTS (SELECT 1 FROM information_schema.PLUGINS
		WHERE PLUGIN_NAME = 'group_replication' AND PLUGIN_STATUS = 'ACTIVE') */
	/*M! CONCAT_WS(':', @@hostname, @@port, @@server_id, @@datadir), @@innodb_force_primary_key */`

func (d *dialect) AskServer(ctx context.Context) (db.Server, error) {
	var s server
	loadsData, readOnly := false, true
	err := d.db.QueryRowContext(ctx, askServer).Scan(&s.version, &s.Schema, &s.user, &loadsData, &s.MaxStatement,
		&s.zeroDates, &s.ReadCommitted, &s.Caseless, &readOnly, &s.Identity, &s.needsPrimaryKey)
	if number(err) == 1193 { // an old server lacks a variable
		err = cmp.Or(d.db.QueryRowContext(ctx, "SELECT VERSION()").Scan(&s.version), err)
	}
	s.mariaDB = strings.Contains(s.version, "MariaDB")
	s.Identity += "/" + s.Schema
	if err := cmp.Or(s.tooOld(), err); err != nil {
		return db.Server{}, err
	}
	d.wasWritable.CompareAndSwap(false, !readOnly)
	d.loadsData.Store(loadsData)
	d.server.Store(&s)
	return s.Server, nil
}

// before reports whether the server is older than a release. A version that cannot be read is not.
func (s *server) before(release ...int) bool {
	var v [3]int
	n, _ := fmt.Sscanf(s.version, "%d.%d.%d", &v[0], &v[1], &v[2])
	return n == len(v) && slices.Compare(v[:], release) < 0
}

// tooOld asks for INVISIBLE columns in MySQL, and for the IGNORED column of the catalog's indexes in MariaDB.
func (s *server) tooOld() error {
	name, first := "MySQL", []int{8, 0, 23}
	if s.mariaDB {
		name, first = "MariaDB", []int{10, 6, 0}
	}
	if !s.before(first...) {
		return nil
	}
	return fmt.Errorf("it is version %s, and Towline needs %s %d.%d.%d or later; upgrade the server",
		s.version, name, first[0], first[1], first[2])
}

func (s *server) parseType(declared string) column.Type {
	t := db.ParseType(declared)
	t.ZeroDates = s.zeroDates && (t.Kind == column.Date || t.Kind == column.DateTime || t.Kind == column.Timestamp)
	return t
}
