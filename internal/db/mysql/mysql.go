// Package mysql is the dialect of MySQL and MariaDB. It may import db, column, job, record, row and trust.
package mysql

import (
	"database/sql"
	"regexp"
	"sync/atomic"

	"github.com/towline/towline/internal/db"
)

type dialect struct {
	db.Usual
	db       *db.DB
	pool     *sql.DB
	readOnly bool

	server      atomic.Pointer[server]
	loadsData   atomic.Bool   // the server takes LOAD DATA LOCAL, and no proxy has refused it since it said so
	writersMade atomic.Uint64 // how many writing connections were opened
	wasWritable atomic.Bool   // some server that answered was not read-only
}

var _ interface {
	db.Upserter
	db.Replicator
	db.Zoned
	db.Hiding
	db.Foreseer
} = (*dialect)(nil)

var syntax = db.Syntax{
	NameQuote: "`", // it means the same in every sql_mode
	// NOW() is ambiguous when clocks go back.
	Now:        "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000)",
	Serial:     "BIGINT NOT NULL AUTO_INCREMENT",
	ForUpdate:  " FOR UPDATE",
	SkipLocked: " FOR UPDATE SKIP LOCKED",

	ByIndex:     "%s FORCE INDEX (%s)",
	UnionPart:   "(%s)",
	Bytewise:    "CAST(CONVERT(%s USING utf8mb4) AS BINARY)",
	AddUnique:   "ALTER TABLE %[1]s ADD UNIQUE (%[3]s)",
	Retype:      "MODIFY %s %s",
	OnDuplicate: " ON DUPLICATE KEY UPDATE %[2]s",
	Inserted:    "VALUES(%s)",

	AskTablesLike: "SELECT TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = ? AND TABLE_NAME LIKE ? " +
		"ESCAPE '!'",
	AskViewText: "SELECT COALESCE(VIEW_DEFINITION, '') FROM information_schema.VIEWS" + ofTable,
	AskReferrers: `SELECT CONSTRAINT_SCHEMA, TABLE_NAME, DELETE_RULE FROM information_schema.REFERENTIAL_CONSTRAINTS
		WHERE UNIQUE_CONSTRAINT_SCHEMA = ? AND REFERENCED_TABLE_NAME = ?`, // it reads the whole catalog

	MaxArguments: 20_000,
	MaxListed:    4000, // each list takes a round trip

	TupleLists:       true,
	MultiTableUpdate: true,
	UndoesStatements: true,

	// A server runs what is in /*! */, so that is a token.
	Tokens: regexp.MustCompile(`(?s)/\*M?!.*?\*/|(\s+|#[^\n]*|--(?:[ \t\r][^\n]*|\n|$)|/\*.*?\*/)|` +
		`'(?:[^'\\]|\\.|'')*'|"(?:[^"\\]|\\.|"")*"|` + "`(?:[^`]|``)*`" + `|[\w$[:^ascii:]]+|.`),
	NameQuotes:    "`",
	NullSafeEqual: "<=>",
}
