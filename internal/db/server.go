package db

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// Flavor is a make of database.
type Flavor string

// The flavors.
const (
	MySQL   Flavor = "MySQL"
	MariaDB Flavor = "MariaDB"
	SQLite  Flavor = "SQLite"
)

// sqliteMaxLength is the most bytes that SQLite holds in one row.
const sqliteMaxLength = 1_000_000_000

// Server is what a database says of itself.
type Server struct {
	Flavor        Flavor
	Version       string
	Schema        string // the URL's database; "main" in SQLite
	Identity      string // the same for any route to this database
	User          string // the account, as user@host
	LocalInfile   bool   // it takes LOAD DATA LOCAL
	MaxPacket     int    // the most bytes in one statement
	ZeroDates     bool   // it takes 0000-00-00
	ReadCommitted bool   // Begin uses READ COMMITTED, which a binary log of statements forbids
	Caseless      bool   // the names of tables ignore case
	// NeedsPrimaryKey says that it refuses to create a table without one or, in Group Replication, to write to it.
	NeedsPrimaryKey bool
}

// Server connects if it has not yet, and describes the server. Its errors name the next step.
func (db *DB) Server(ctx context.Context) (Server, error) {
	if s := db.server.Load(); s != nil {
		return *s, nil
	}
	s, err := db.Ask(ctx)
	if err != nil {
		return Server{}, fmt.Errorf("cannot use the database %s: %w", db.label, Explain(err))
	}
	return s, nil
}

// Ask describes the server that answers now, which after a failover is another, and has Server
// return that from then on.
func (db *DB) Ask(ctx context.Context) (Server, error) {
	ask := db.askServer
	if db.IsSQLite() {
		ask = db.askSQLite
	}
	s, err := ask(ctx)
	if err != nil {
		return Server{}, err
	}
	db.server.Store(&s)
	return s, nil
}

func (db *DB) askServer(ctx context.Context) (Server, error) {
	s := Server{Flavor: MySQL}
	readOnly := true
	// Each make of server reads only its own comment.
	err := db.QueryRowContext(ctx, `SELECT VERSION(), DATABASE(), CURRENT_USER(), @@local_infile, @@max_allowed_packet,
		NOT FIND_IN_SET('NO_ZERO_DATE', @@sql_mode), NOT (@@log_bin AND @@binlog_format = 'STATEMENT'), @@lower_case_table_names > 0,
		`+isReadOnly+`,
		/*!50700 @@server_uuid, @@sql_require_primary_key OR EXISTS (SELECT 1 FROM information_schema.PLUGINS
			WHERE PLUGIN_NAME = 'group_replication' AND PLUGIN_STATUS = 'ACTIVE') */
		/*M! CONCAT_WS(':', @@hostname, @@port, @@server_id, @@datadir), @@innodb_force_primary_key */`).
		Scan(&s.Version, &s.Schema, &s.User, &s.LocalInfile, &s.MaxPacket, &s.ZeroDates, &s.ReadCommitted, &s.Caseless,
			&readOnly, &s.Identity, &s.NeedsPrimaryKey)
	db.wasWritable.CompareAndSwap(false, !readOnly)
	if Number(err) == 1193 { // an old server lacks a variable
		err = cmp.Or(db.QueryRowContext(ctx, "SELECT VERSION()").Scan(&s.Version), err)
	}
	if strings.Contains(s.Version, "MariaDB") {
		s.Flavor = MariaDB
	}
	s.Identity += "/" + s.Schema
	return s, cmp.Or(s.tooOld(), err)
}

// oldest holds the first releases with all that Towline asks for: INVISIBLE columns in MySQL,
// and the IGNORED column of the catalog's indexes in MariaDB.
var oldest = map[Flavor][3]int{MySQL: {8, 0, 23}, MariaDB: {10, 6, 0}}

// tooOld lets a version pass that it cannot read.
func (s Server) tooOld() error {
	var v [3]int
	first := oldest[s.Flavor]
	if n, _ := fmt.Sscanf(s.Version, "%d.%d.%d", &v[0], &v[1], &v[2]); n < len(v) || slices.Compare(v[:], first[:]) >= 0 {
		return nil
	}
	return fmt.Errorf("it is version %s, and Towline needs %s %d.%d.%d or later; upgrade the server", s.Version, s.Flavor, first[0], first[1], first[2])
}

func (db *DB) askSQLite(ctx context.Context) (Server, error) {
	s := Server{Flavor: SQLite, Schema: "main", MaxPacket: sqliteMaxLength, ZeroDates: true, Caseless: true}
	// Reading the schema proves that the file is a database.
	err := db.QueryRowContext(ctx, "SELECT sqlite_version() FROM (SELECT count(*) FROM sqlite_schema)").Scan(&s.Version)
	if err != nil {
		return s, err
	}
	s.Identity, err = filepath.EvalSymlinks(db.path)
	return s, err
}

// Collations returns the names of a server's collations. SQLite has none of them.
func (db *DB) Collations(ctx context.Context) (names []string, err error) {
	if db.IsSQLite() {
		return nil, nil
	}
	var name string
	err = EachRow(ctx, db, "SELECT COLLATION_NAME FROM information_schema.COLLATIONS", nil, []any{&name}, func() error {
		names = append(names, name)
		return nil
	})
	return names, err
}
