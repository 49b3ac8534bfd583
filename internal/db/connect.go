package db

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"modernc.org/sqlite"

	"github.com/towline/towline/internal/job"
)

const (
	// connectTimeout covers dialing, the handshake and the session's settings.
	connectTimeout = 10 * time.Second
	// writingTimeout is how long a transaction waits for the answer to one statement. Ours take
	// under a second, so a server that is silent for this long has hung.
	writingTimeout = time.Minute
	// statementTimeout is the same outside transactions, where dropping a table may take minutes.
	statementTimeout = 10 * time.Minute
	// evictAfter is how long the server lets a silent writer keep its locks.
	evictAfter = 5 * time.Second
	// maxIdle is how many connections a pool keeps between uses: more than a process has writers.
	maxIdle = 32
	// busyTimeout is how long SQLite waits for another writer before the attempt is redone.
	busyTimeout = 5 * time.Second
)

// keepAlive notices a dead link within 25 s, also while a long query is silent.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 10 * time.Second, Interval: 5 * time.Second, Count: 3}

// everySession starts the one SET that a new connection to a server costs.
const everySession = "SET NAMES utf8mb4, sql_select_limit = 18446744073709551615"

// strictSession keeps only the server's rules on zero dates. NO_AUTO_VALUE_ON_ZERO stores a 0 as 0.
const strictSession = everySession + `, sql_mode = CONCAT_WS(',', 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION,NO_AUTO_VALUE_ON_ZERO',
	IF(FIND_IN_SET('NO_ZERO_DATE', @@sql_mode), 'NO_ZERO_DATE', NULL),
	IF(FIND_IN_SET('NO_ZERO_IN_DATE', @@sql_mode), 'NO_ZERO_IN_DATE', NULL)),
	sql_notes = 1, sql_safe_updates = 0, unique_checks = 1, lock_wait_timeout = 10`

func openServer(address string, o Options) (*DB, error) {
	config, err := parseURL(address, o.PasswordFile)
	if err != nil {
		return nil, err
	}
	db := &DB{label: config.Addr + "/" + config.DBName}
	config.Logger = &mysql.NopLogger{}
	config.DialFunc = (&net.Dialer{KeepAliveConfig: keepAlive}).DialContext
	config.WriteTimeout = writingTimeout
	settings := []string{everySession + ", autocommit = 1", "SET SESSION TRANSACTION READ ONLY"}
	if !o.ReadOnly {
		settings = []string{strictSession + ", autocommit = 1, time_zone = '+00:00'"}
		config.InterpolateParams, config.ReadTimeout = true, statementTimeout // preparing takes a round trip
	}
	password := &passwordFile{path: o.PasswordFile, last: config.Passwd}
	err = config.Apply(mysql.BeforeConnect(func(_ context.Context, c *mysql.Config) error {
		c.Passwd = password.current()
		if s := db.server.Load(); s != nil {
			c.MaxAllowedPacket = s.MaxPacket
		}
		return nil
	}))
	if err != nil {
		return nil, err
	}
	plain, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	config.ReadTimeout = writingTimeout
	writing, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	reading := connector{Connector: plain, settings: func() []string { return settings }}
	if !o.ReadOnly {
		reading.primary = db
	}
	db.DB = pool(reading)
	db.writing = pool(connector{Connector: writing, primary: db, numbered: true, settings: func() []string {
		return append([]string{db.server.Load().writingSession()}, settings[1:]...)
	}})
	db.SetConnMaxIdleTime(time.Minute)
	db.writing.SetConnMaxIdleTime(evictAfter / 2)
	return db, nil
}

// writingSession returns the settings of Begin's sessions, which need no BEGIN. The three timeouts
// evict a writer that froze between statements, in mid-upload (where the server waits twice) and in
// mid-result. A lock is waited for only briefly, since the waiter holds locks of its own.
func (s *Server) writingSession() string {
	settings := strictSession + fmt.Sprintf(", autocommit = 0, wait_timeout = %[1]d, net_read_timeout = %[2]d, net_write_timeout = %[1]d,"+
		" innodb_lock_wait_timeout = 1, completion_type = 0", int(evictAfter.Seconds()), int(evictAfter.Seconds()+1)/2)
	// Without the optimizer's settings, a long IN list turns into a scan of the table.
	if s.Flavor == MariaDB {
		settings += ", in_predicate_conversion_threshold = 0 /*M!100509 , optimizer_max_sel_arg_weight = 0 */, SESSION tx_isolation = "
	} else {
		settings += ", range_optimizer_max_mem_size = 0, SESSION transaction_isolation = "
	}
	if !s.ReadCommitted {
		return settings + "'REPEATABLE-READ'"
	}
	return settings + "'READ-COMMITTED'"
}

func openSQLite(path string, o Options) (*DB, error) {
	if path == "" || path == ":memory:" {
		return nil, job.Usagef("an SQLite database needs the path of a file")
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	options := url.Values{
		"_busy_timeout": {fmt.Sprint(busyTimeout.Milliseconds())}, "_foreign_keys": {"1"}, "_error_rc": {"1"},
	}
	settings := []string{"PRAGMA journal_mode = WAL", "PRAGMA synchronous = FULL"}
	if o.ReadOnly {
		options.Set("mode", "ro")
		settings = nil
	}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(absolute), "/"), RawQuery: options.Encode()}
	file, err := sqlite.NewConnector(uri.String())
	if err != nil {
		return nil, err
	}
	db := &DB{label: path, path: absolute}
	db.DB = pool(connector{Connector: file, settings: func() []string { return settings }})
	// SQLite has one writer at a time. With one connection they queue here instead of polling,
	// and share a page cache of 8 MiB, which takes twice that. Four times as much saves a tenth of
	// the time on shuffled keys.
	db.writing = pool(connector{Connector: file, settings: func() []string { return append([]string{"PRAGMA cache_size = -8192"}, settings...) }})
	db.writing.SetMaxOpenConns(1)
	return db, nil
}
