package postgres

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// exactOutput makes the server spell values with every digit, and as the driver reads them.
var exactOutput = []string{"extra_float_digits=3", "bytea_output=hex", "IntervalStyle=postgres"}

// Open returns the database that follows postgres:// in a URL.
func Open(address string, o db.Options) (*db.DB, error) {
	config, err := parseURL(address, o)
	if err != nil {
		return nil, err
	}
	password, err := db.NewPasswordFile(o.PasswordFile, config.Password)
	if err != nil {
		return nil, err
	}
	config.DialFunc = db.Dialer.DialContext
	d := &dialect{}
	plain := connector{dialect: d, config: config, password: password, timeout: db.StatementTimeout}
	var settings []string
	if path, given := config.RuntimeParams["search_path"]; given { // a pooler would refuse it at the start
		settings = append(settings, "search_path="+path)
		delete(config.RuntimeParams, "search_path")
	}
	settings = append(settings, exactOutput...)
	if o.ReadOnly {
		plain.timeout, settings = 0, append(settings, "transaction_read_only=on")
	}
	plain.settings = setLocal(settings...)
	forWriting := plain
	forWriting.timeout = db.WritingTimeout

	pool, writing := db.NewPool(plain, nil), db.NewPool(forWriting, nil)
	pool.SetConnMaxIdleTime(time.Minute)
	writing.SetConnMaxIdleTime(time.Minute)
	label := strings.Join(hostsOf(config), ",")
	if !o.WholeServer {
		label += "/" + cmp.Or(config.Database, config.User)
	}
	d.db = db.New(db.Config{Dialect: d, Syntax: syntax, Label: label, Pool: pool, Writing: writing})
	return d.db, nil
}

// setLocal returns the query that makes some name=value hold until the transaction ends.
func setLocal(settings ...string) string {
	calls := make([]string, len(settings))
	for i, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		calls[i] = fmt.Sprintf("set_config('%s',%s,true)", name, quoted(value))
	}
	return "SELECT " + strings.Join(calls, ",")
}

type connector struct {
	dialect  *dialect
	config   *pgconn.Config
	password *db.PasswordFile
	settings string        // see conn
	timeout  time.Duration // see conn
}

func (connector) Driver() driver.Driver { return nil }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	config := c.config.Copy()
	config.Password = c.password.Current()
	pg, err := pgconn.ConnectConfig(ctx, config)
	if refusal, answered := errors.AsType[*pgconn.PgError](err); answered {
		if refusal.Code == undefinedObject { // the driver takes an option that it does not know for a setting
			return nil, job.Usagef("%s: take that option out of the URL; sslmode is the one for TLS", refusal.Message)
		}
		return nil, refusal
	}
	if err != nil {
		return nil, connectError{err}
	}
	return &conn{connector: c, pg: pg, used: time.Now()}, nil
}

// connectError puts on one line the driver's failure for each address, with TLS and without.
type connectError struct{ error }

func (e connectError) Unwrap() error { return e.error }

func (e connectError) Error() string {
	_, failures, _ := strings.Cut(e.error.Error(), "`:")
	return strings.Join(slices.Compact(strings.Split(strings.TrimSpace(failures), "\n\t")), "; ")
}

// writerMark ends the application_name of a writing transaction.
const writerMark = " (towline writer)"

// writingSettings evict a writer that froze between statements, and wait only briefly for a lock, since the waiter
// holds locks of its own. Every statement of ours has an index to go by, but a table that is being loaded has no
// statistics that would tell the planner so.
var writingSettings = setLocal(
	fmt.Sprint("idle_in_transaction_session_timeout=", db.EvictAfter.Milliseconds()),
	"lock_timeout=1s", "enable_seqscan=off", "jit=off",
) + ",set_config('application_name',left(current_setting('application_name'),40)||'" + writerMark + "',true)"

// evictFrozen ends the account's writers that froze in the middle of an upload or a result, where no
// timeout of the server's reaches them.
var evictFrozen = fmt.Sprintf(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
	WHERE datname = current_database() AND usename = current_user AND application_name LIKE '%%%s'
	AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite')
	AND query_start < clock_timestamp() - interval '%d ms'`, writerMark, db.EvictAfter.Milliseconds())

// StartTx has nothing to abort with, since the driver cancels a statement whose context has ended.
func (d *dialect) StartTx(ctx context.Context, tx *db.Tx) (func(context.Context), error) {
	return nil, tx.Raw(ctx, func(raw driver.Conn) error {
		c := raw.(*conn)
		if d.blocked.Swap(false) {
			_, _ = c.run(ctx, evictFrozen) // an account that may not do so waits
		}
		return c.begin(ctx, "ISOLATION LEVEL READ COMMITTED; SET CONSTRAINTS ALL IMMEDIATE;"+writingSettings)
	})
}

const (
	firstVersion = 15
	// maxStatement keeps well below the gigabyte that a server takes.
	maxStatement = 512 << 20
)

// askServer tells a server from its standbys and its copies, which share its identifier, by when it started.
const askServer = `SELECT current_setting('server_version_num')::int / 10000, current_schema(),
	concat_ws(':', system_identifier, (SELECT oid FROM pg_database WHERE datname = current_database()),
		extract(epoch FROM pg_postmaster_start_time()))
	FROM pg_control_system()`

func (d *dialect) AskServer(ctx context.Context) (db.Server, error) {
	s := db.Server{MaxStatement: maxStatement, ReadCommitted: true}
	var version int
	var schema *string
	if err := d.db.QueryRowContext(ctx, askServer).Scan(&version, &schema, &s.Identity); err != nil {
		return s, err
	}
	if version < firstVersion {
		return s, fmt.Errorf("it is version %d, and Towline needs PostgreSQL %d or later; upgrade the server",
			version, firstVersion)
	}
	if schema != nil { // with none, names that have their own still work
		s.Schema = *schema
	}
	s.Identity += "/" + s.Schema
	return s, nil
}
