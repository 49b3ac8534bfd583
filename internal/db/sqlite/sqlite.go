// Package sqlite is the dialect of SQLite. It may import db, column, job, record and row.
package sqlite

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/towline/towline/internal/db"
)

type dialect struct {
	db.Usual
	db *db.DB
}

var _ db.Untyped = (*dialect)(nil)

var syntax = db.Syntax{
	NameQuote: "`", // SQLite never takes it for a string
	Now:       "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
	Serial:    "INTEGER", // the rowid

	ByIndex:     "%[1]s",
	UnionPart:   "%s",
	Bytewise:    "%s COLLATE BINARY",
	AddUnique:   "CREATE UNIQUE INDEX %[2]s ON %[1]s (%[3]s)",
	Retype:      "MODIFY %s %s", // it has none, so a table made from first answers takes any number
	OnDuplicate: " ON CONFLICT (%s) DO UPDATE SET %s",
	Inserted:    "excluded.%s",

	AskTablesLike: "SELECT name FROM sqlite_schema WHERE type = 'table' AND name LIKE ?2 ESCAPE '!'",
	AskViewText:   "SELECT sql FROM sqlite_schema WHERE type = 'view' AND name = ?2 COLLATE NOCASE",
	AskReferrers: `SELECT '', s.name, f.on_delete FROM sqlite_schema s, pragma_foreign_key_list(s.name) f
		WHERE s.type = 'table' AND f."table" = ?2 COLLATE NOCASE`,

	MaxArguments: 400, // the driver takes quadratic time to bind them, and there are no round trips to save
	MaxListed:    100, // a chain of ORs stays far from the limit on depth

	TupleRanges:      true,
	StacksSavepoints: true,

	Tokens: regexp.MustCompile(`(?s)(\s+|--[^\n]*|/\*.*?\*/)|` +
		`'(?:[^']|'')*'|"(?:[^"]|"")*"|\[[^\]]*\]|\?\d+|[:@]\w+|` + "`(?:[^`]|``)*`" + `|[\w$[:^ascii:]]+|.`),
	NameQuotes:     "`\"[",
	ParameterSigns: "?:@$",
	NullSafeEqual:  "IS",
}

func (*dialect) Meaning(err error) *db.Error {
	e, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return nil
	}
	words := strings.TrimPrefix(e.Error(), "constraint failed: ")
	meaning := &db.Error{Kind: db.Failed, Message: strings.TrimSuffix(words, fmt.Sprintf(" (%d)", e.Code()))}
	switch e.Code() & 0xFF {
	case sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL:
		meaning.Kind = db.Transient
	case sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH:
		meaning.Kind = db.Refused
	case sqlite3.SQLITE_TOOBIG:
		meaning.Kind = db.TooLarge
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR:
		meaning.Step = db.StepMakeRoom
	case sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY:
		meaning.Step = "check the path, and the permissions of the file and its folder"
	case sqlite3.SQLITE_NOTADB:
		meaning.Step = "name an SQLite file, or a server by its URL"
	}
	switch e.Code() {
	case sqlite3.SQLITE_CONSTRAINT_UNIQUE, sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY, sqlite3.SQLITE_CONSTRAINT_ROWID:
		meaning.Kind = db.Duplicate
	case sqlite3.SQLITE_ERROR:
		if strings.Contains(words, "no such table") {
			meaning.Kind = db.MissingTable
		}
	}
	return meaning
}
