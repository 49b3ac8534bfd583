package testkit

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	_ "modernc.org/sqlite" // registers the driver
)

// The kinds of database that tests run against.
const (
	MySQL       = "mysql"        // MySQL 9 with local_infile on
	MySQLInsert = "mysql-insert" // MySQL 8.4 as it comes, with local_infile off
	MariaDB     = "mariadb"
	SQLite      = "sqlite"
	Postgres    = "postgres"    // PostgreSQL 18 with pgvector
	Postgres15  = "postgres-15" // only for StartServer
)

var everyKind = []string{MySQL, MySQLInsert, MariaDB, Postgres, SQLite}

// sharedServers names the variable that holds each kind's server URL.
var sharedServers = map[string]string{
	MySQL:       "TOWLINE_TEST_MYSQL",
	MySQLInsert: "TOWLINE_TEST_MYSQL_INSERT",
	MariaDB:     "TOWLINE_TEST_MARIADB",
	Postgres:    "TOWLINE_TEST_POSTGRES",
}

// Database is one database and a pool of connections to it, whose sessions
// use UTC and utf8mb4. On PostgreSQL they also take the usual words of MySQL:
// see inPostgres.
type Database struct {
	Kind string
	URL  string // what --db takes
	Name string // the schema; empty for SQLite
	*sql.DB
}

// NewDatabase returns an empty database of the given kind, on that kind's
// shared server. It is dropped when the test ends.
func NewDatabase(t TB, kind string) Database {
	t.Helper()
	if kind == SQLite {
		return OpenSQLite(t, filepath.Join(t.TempDir(), "test.db"))
	}
	Need(t, kind)
	variable, ok := sharedServers[kind]
	if !ok {
		t.Fatalf("testkit: no kind of database is called %q", kind)
	}
	server, err := url.Parse(os.Getenv(variable))
	if err != nil || server.Host == "" {
		t.Fatalf("testkit: %s does not name a server; run the tests with scripts/test, which starts one", variable)
	}
	db := createDatabase(t, kind, server)
	t.Cleanup(func() {
		// The test's own pool may hold locks, so it goes first.
		_ = db.Close()
		admin := connect(t, server, "")
		defer admin.Close()
		drop := "DROP DATABASE IF EXISTS " + db.Name
		if kind == Postgres {
			drop += " WITH (FORCE)"
		}
		if _, err := admin.Exec(drop); err != nil {
			t.Fatalf("testkit: dropping %s: %v", db.Name, err)
		}
	})
	return db
}

// OpenSQLite opens the SQLite file at path, which need not exist yet, until
// the test ends.
func OpenSQLite(t TB, path string) Database {
	t.Helper()
	db, err := sql.Open("sqlite", fmt.Sprintf("%s?_pragma=busy_timeout(%d)", path, Patience.Milliseconds()))
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return Database{Kind: SQLite, URL: path, DB: db}
}

// EachDatabase runs f as a subtest on a new database of every kind.
func EachDatabase(t *testing.T, f func(t *testing.T, db Database)) {
	t.Helper()
	each(t, f, everyKind...)
}

// EachDatabaseBut is EachDatabase without one kind.
func EachDatabaseBut(t *testing.T, kind string, f func(t *testing.T, db Database)) {
	t.Helper()
	each(t, f, slices.DeleteFunc(slices.Clone(everyKind), func(other string) bool { return other == kind })...)
}

// EachServer is EachDatabase without SQLite.
func EachServer(t *testing.T, f func(t *testing.T, db Database)) {
	t.Helper()
	EachDatabaseBut(t, SQLite, f)
}

// EachMySQL is EachServer for what only MySQL and MariaDB have.
func EachMySQL(t *testing.T, f func(t *testing.T, db Database)) {
	t.Helper()
	each(t, f, MySQL, MySQLInsert, MariaDB)
}

// IsMySQL reports whether a kind is MySQL or MariaDB.
func IsMySQL(kind string) bool { return kind == MySQL || kind == MySQLInsert || kind == MariaDB }

func each(t *testing.T, f func(*testing.T, Database), kinds ...string) {
	t.Helper()
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) { f(t, NewDatabase(t, kind)) })
	}
}

// Run executes the statements in order and fails the test at the first error.
// They need not share a session.
func (d Database) Run(t TB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		if _, err := d.Exec(statement); err != nil {
			t.Fatalf("%.500s: %v", statement, err)
		}
	}
}

// Rows returns a query's result as text, with NULL as "NULL".
func (d Database) Rows(t TB, query string) [][]string {
	t.Helper()
	result, err := d.rows(query)
	if err != nil {
		t.Fatalf("%.500s: %v", query, err)
	}
	return result
}

// Value returns the one cell that a query gives.
func (d Database) Value(t TB, query string) string {
	t.Helper()
	rows := d.Rows(t, query)
	if len(rows) != 1 || len(rows[0]) != 1 {
		t.Fatalf("%.500s: want one cell, got %q", query, rows)
	}
	return rows[0][0]
}

func (d Database) rows(query string) ([][]string, error) {
	if d.Kind == Postgres {
		return d.postgresRows(query)
	}
	rows, err := d.Query(query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	if d.Kind == SQLite && slices.ContainsFunc(types, isMoment) {
		_ = rows.Close()
		return d.rows(withoutTypes(query, len(types)))
	}
	cells := make([]sql.NullString, len(types))
	pointers := make([]any, len(types))
	for i := range cells {
		pointers[i] = &cells[i]
	}
	var result [][]string
	for rows.Next() {
		if err := rows.Scan(pointers...); err != nil {
			return nil, err
		}
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = "NULL"
			if cell.Valid {
				row[i] = cell.String
			}
		}
		result = append(result, row)
	}
	return result, rows.Err()
}

func isMoment(column *sql.ColumnType) bool {
	return slices.Contains([]string{"DATE", "DATETIME", "TIMESTAMP"}, column.DatabaseTypeName())
}

// withoutTypes wraps an SQLite query so that its columns have no declared
// type. The driver would otherwise respell the text in a column of dates.
func withoutTypes(query string, columns int) string {
	names := make([]string, columns)
	for i := range names {
		names[i] = fmt.Sprint("c", i)
	}
	return fmt.Sprintf("WITH typed(%s) AS (%s) SELECT +%s FROM typed",
		strings.Join(names, ","), query, strings.Join(names, ",+"))
}

// createDatabase makes a database with a random name on a server.
func createDatabase(t TB, kind string, server *url.URL) Database {
	t.Helper()
	name := "test_" + strings.ToLower(rand.Text()[:12])
	admin := connect(t, server, "")
	defer admin.Close()
	create := "CREATE DATABASE " + name + " CHARACTER SET utf8mb4"
	if kind == Postgres {
		create = "CREATE DATABASE " + name + " STRATEGY FILE_COPY"
	}
	if _, err := admin.Exec(create); err != nil {
		t.Fatalf("testkit: creating a database on %s: %v", server.Host, err)
	}
	db := openDatabase(t, kind, server, name)
	if kind == Postgres { // a schema of the database's name, so that name.table means what it does in MySQL
		Database{DB: admin}.Run(t, "ALTER DATABASE "+name+" SET search_path = "+name+", public")
		db.Run(t, "CREATE SCHEMA "+name)
	}
	return db
}

func openDatabase(t TB, kind string, server *url.URL, name string) Database {
	t.Helper()
	address := *server
	address.Path = "/" + name
	db := Database{Kind: kind, URL: address.String(), Name: name, DB: connect(t, server, name)}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func connect(t TB, server *url.URL, name string) *sql.DB {
	t.Helper()
	if server.Scheme == Postgres {
		return connectPostgres(t, server, name)
	}
	config := mysql.NewConfig()
	config.Net, config.Addr, config.DBName = "tcp", server.Host, name
	config.User = server.User.Username()
	config.Passwd, _ = server.User.Password()
	config.Timeout = Patience
	config.Logger = &mysql.NopLogger{} // tests break connections on purpose
	config.Params = map[string]string{
		"time_zone": "'+00:00'",
		// A transaction that a test leaves open fails the DROP, not hangs it.
		"lock_wait_timeout": fmt.Sprint(int(Patience.Seconds())),
	}
	connector, err := mysql.NewConnector(config)
	check(t, err)
	return sql.OpenDB(connector)
}
