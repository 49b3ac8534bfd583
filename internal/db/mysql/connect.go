package mysql

import (
	"cmp"
	"context"
	"database/sql/driver"
	"fmt"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/towline/towline/internal/db"
)

// everySession starts the one SET that a new connection to a server costs.
const everySession = "SET NAMES utf8mb4, sql_select_limit = 18446744073709551615"

// strictSession keeps only the server's rules on zero dates. NO_AUTO_VALUE_ON_ZERO stores a 0 as 0.
const strictSession = everySession + `,
	sql_mode = CONCAT_WS(',', 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION,NO_AUTO_VALUE_ON_ZERO',
	IF(FIND_IN_SET('NO_ZERO_DATE', @@sql_mode), 'NO_ZERO_DATE', NULL),
	IF(FIND_IN_SET('NO_ZERO_IN_DATE', @@sql_mode), 'NO_ZERO_IN_DATE', NULL)),
	sql_notes = 1, sql_safe_updates = 0, unique_checks = 1, lock_wait_timeout = 10`

// Open returns the database that follows mysql:// in a URL. Its sessions speak utf8mb4, and dates move as text.
// Unless it is read-only, they have a strict sql_mode, whatever the server's.
func Open(address string, o db.Options) (*db.DB, error) {
	config, err := parseURL(address, o.WholeServer)
	if err != nil {
		return nil, err
	}
	password, err := db.NewPasswordFile(o.PasswordFile, config.Passwd)
	if err != nil {
		return nil, err
	}
	d := &dialect{readOnly: o.ReadOnly}
	config.Logger = &mysql.NopLogger{}
	config.DialFunc = db.Dialer.DialContext
	config.WriteTimeout = db.WritingTimeout
	if !o.ReadOnly {
		config.InterpolateParams, config.ReadTimeout = true, db.StatementTimeout // preparing takes a round trip
	}
	err = config.Apply(mysql.BeforeConnect(func(_ context.Context, c *mysql.Config) error {
		c.Passwd = password.Current()
		if s := d.server.Load(); s != nil {
			c.MaxAllowedPacket = s.MaxStatement
		}
		return nil
	}))
	plain, errPlain := mysql.NewConnector(config)
	config.ReadTimeout = db.WritingTimeout
	forWriting, errWriting := mysql.NewConnector(config)
	if err := cmp.Or(err, errPlain, errWriting); err != nil {
		return nil, err
	}
	d.pool = db.NewPool(plain, d.setUp)
	d.pool.SetConnMaxIdleTime(time.Minute)
	writing := db.NewPool(forWriting, d.setUpWriting)
	writing.SetConnMaxIdleTime(db.EvictAfter / 2)
	label := config.Addr
	if !o.WholeServer {
		label += "/" + config.DBName
	}
	d.db = db.New(db.Config{Dialect: d, Syntax: syntax, Label: label, Pool: d.pool, Writing: writing})
	return d.db, nil
}

func (d *dialect) set(ctx context.Context, conn driver.Conn, settings string) error {
	_, err := conn.(serverConn).ExecContext(ctx, settings, nil)
	if err == nil && d.readOnly {
		_, err = conn.(serverConn).ExecContext(ctx, "SET SESSION TRANSACTION READ ONLY", nil)
	}
	return err
}

func (d *dialect) setUp(ctx context.Context, conn driver.Conn) (driver.Conn, error) {
	if d.readOnly {
		return conn, d.set(ctx, conn, everySession+", autocommit = 1")
	}
	err := d.set(ctx, conn, strictSession+", autocommit = 1, time_zone = '+00:00'")
	return &primaryConn{serverConn: conn.(serverConn), dialect: d, checked: d.writersMade.Load()}, err
}

// writingConn is a connection for transactions.
type writingConn struct {
	primaryConn
	id        string        // the server's number for it, which KILL takes
	roundTrip time.Duration // what asking for that took
	zone      sessionZone
}

func (d *dialect) setUpWriting(ctx context.Context, conn driver.Conn) (driver.Conn, error) {
	err := d.set(ctx, conn, d.server.Load().writingSession())
	if err != nil {
		return nil, err
	}
	c := &writingConn{}
	c.primaryConn = primaryConn{serverConn: conn.(serverConn), dialect: d, checked: d.writersMade.Add(1)}
	began := time.Now()
	// Spelled just so, ProxySQL answers with the number that its own KILL takes.
	c.id, err = selectValue(ctx, c, "SELECT CONNECTION_ID()")
	c.roundTrip = time.Since(began)
	return c, err
}

// writingSession returns the settings of transactions, which need no BEGIN. The three timeouts
// evict a writer that froze between statements, in mid-upload (where the server waits twice) and in
// mid-result. A lock is waited for only briefly, since the waiter holds locks of its own.
func (s *server) writingSession() string {
	evict := int(db.EvictAfter.Seconds())
	settings := strictSession + fmt.Sprintf(", autocommit = 0, wait_timeout = %[1]d, net_read_timeout = %[2]d,"+
		" net_write_timeout = %[1]d, innodb_lock_wait_timeout = 1, completion_type = 0", evict, (evict+1)/2)
	// Without the optimizer's settings, a long IN list turns into a scan of the table.
	if s.mariaDB {
		settings += ", in_predicate_conversion_threshold = 0 /*M!100509 , optimizer_max_sel_arg_weight = 0 */" +
			", SESSION tx_isolation = "
	} else {
		settings += ", range_optimizer_max_mem_size = 0, SESSION transaction_isolation = "
	}
	if !s.ReadCommitted {
		return settings + "'REPEATABLE-READ'"
	}
	return settings + "'READ-COMMITTED'"
}

func (d *dialect) StartTx(ctx context.Context, tx *db.Tx) (func(context.Context), error) {
	conn := tx.Conn().(*writingConn)
	// A server does not notice a closed connection until its statement is over.
	kill := func(ctx context.Context) { _, _ = d.db.ExecContext(ctx, "KILL "+conn.id) }
	return kill, conn.zone.restore(ctx, tx)
}
