package db

import (
	"context"
	"database/sql/driver"
	"regexp"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
)

// Dialect is what one kind of database does in its own way. The tests of this package hold each to its contract.
// It embeds Usual, and may also be an Upserter, a Lister, a Foreseer, a Restricter or a Replicator, and Deferring,
// Hiding, Zoned, Expanding or Untyped.
type Dialect interface {
	Connection
	Catalog
	Schema
	Writer
	Reader
}

// Connection is the part of a dialect that every statement uses.
type Connection interface {
	// AskServer connects, and refuses a server that is too old.
	AskServer(ctx context.Context) (Server, error)
	// StartTx starts a transaction on the connection of tx. If abort is not nil, it makes the server end
	// a statement whose connection was closed.
	StartTx(ctx context.Context, tx *Tx) (abort func(context.Context), err error)
	// Placeholders respells the ? of a statement that has arguments.
	Placeholders(query string) string
	// Meaning reads an error of the driver. It returns nil for one that it does not know.
	Meaning(err error) *Error
}

// Catalog reads what a database says of its tables. DB.Server must have succeeded, as for all that follows.
type Catalog interface {
	// ReadTable describes a table. One that the user may not see does not exist.
	ReadTable(ctx context.Context, q Querier, name Name) (Description, error)
	// AskDefinitions returns a query for schemas, tables and texts that change whenever the columns, unique indexes,
	// constraints or triggers of those tables do. Each name has its schema. It may tell of other tables too.
	AskDefinitions(names []Name) (query string, args []any)
	// CheckPrivileges returns a Denied error if the user may not read the table and do these things to it.
	// It changes nothing. column is one that can be written.
	CheckPrivileges(ctx context.Context, name Name, column string, needs Privileges) error
}

// Privileges is what a job does to its table beside reading it.
type Privileges struct{ Insert, Update, Delete, Swap bool }

// Schema creates and swaps tables.
type Schema interface {
	// Design returns the statement that creates a table, and its columns as they had to be fitted.
	Design(ctx context.Context, t NewTable) (statement string, columns []column.Column, err error)
	// DesignLike returns the statements that create a table with the columns, indexes and checks of another.
	DesignLike(ctx context.Context, name, model Name) ([]string, error)
	// DesignOwn returns the statement that creates one of Towline's tables, given as name (columns) in the
	// types of MySQL. Its text must compare by its bytes.
	DesignOwn(definition string) string
	// Alter runs statements that create, rename or drop tables, without holding others up for long.
	Alter(ctx context.Context, statements ...string) error
	// Swap gives a table the rows of another in one step, and may be repeated. Unless it fails before, it
	// calls commit once, which runs last in the transaction that records the swap.
	Swap(ctx context.Context, s Swap, commit func(last func(*Tx) (oldRows int64, err error)) error) error
	// SwappedIndexes describes those of a table's indexes that Swap would replace with the other table's.
	SwappedIndexes(ctx context.Context, q Querier, name Name) ([]string, error)
}

// Swap names the tables of one swap. If Retired is left, it has the old rows and shows that the swap has happened.
type Swap struct{ Table, Staged, Retired Name }

// Writer turns cells into SQL and back, and writes rows in bulk.
type Writer interface {
	// Adapt fills in a table's Readers, and its Screen if it needs one.
	Adapt(t *Table)
	// AddValue adds a column's cell to a statement. An absent one is NULL.
	AddValue(s *Statement, at int, cell row.Cell)
	// AddPlace adds a value that the column's reader gave, so that it compares as ORDER BY sorts it.
	AddPlace(s *Statement, at int, value driver.Value)
	// Argument returns a cell as an argument for a statement on q.
	Argument(q Querier, t column.Type, data []byte) (any, error)
	// Insert writes new rows, and returns how many it skipped. Update changes stored ones by their keys. The error of
	// each has the outcome Reject if the database refused or altered any other row.
	Insert(ctx context.Context, s *Statement, w Write) (skipped int64, err error)
	Update(ctx context.Context, s *Statement, w Write) error
	// Collation says how a key's column of text is compared: by weights or by bytes, and whether trailing
	// spaces are ignored.
	Collation(ctx context.Context, s *Statement, t *Table, k *Key, at int) (weighted, padded bool, err error)
	// Weigh returns the weights of texts, which are equal where a weighted column holds the texts equal.
	Weigh(ctx context.Context, s *Statement, t *Table, at int, texts []row.Cells) (row.List, error)
}

// Upserter is a dialect that can insert or update rows without reading them first. The table must be Upsertable.
type Upserter interface {
	// Overwrite writes rows in their order, and reports whether each of them changed a stored row.
	Overwrite(ctx context.Context, s *Statement, w Write) (allChanged bool, err error)
	// Merge writes rows of distinct keys, but for those that are not Newer than their stored rows, which it
	// counts. It asks for no warnings. After a Reject outcome none of the rows is written.
	Merge(ctx context.Context, s *Statement, w Write) (stale int64, err error)
}

// Lister is a dialect that has a faster way than IN to ask for many keys.
type Lister interface {
	// AddList adds the condition that some parts of an index have the values of one of keys.
	AddList(s *Statement, k *Key, parts []int, keys []row.Cells)
}

// Deferring is a dialect that cannot be made to check every constraint at the end of its statement.
type Deferring interface {
	// Violation returns what COMMIT would refuse.
	Violation(conn driver.Conn) error
}

// Reader runs users' queries.
type Reader interface {
	// StartSession readies a new connection.
	StartSession(ctx context.Context, q Querier, zone Zone) error
	// Fields describes a query's result without running it. Two fields of one name are a RepeatedError.
	Fields(ctx context.Context, s *Session, query string, args []driver.Value) ([]Field, error)
	// Refine completes a field with what the catalog says of the column that it seems to be.
	Refine(f *Field, from Origin)
	// Compare returns the condition that ref, which is the field, is = or > a value, as ORDER BY would have it.
	// The value is not NULL. If it is to be an argument, the condition has one ?.
	Compare(f *Field, ref, operator string, v record.Value) (condition string, takesValue bool)
	// CheckResult fails if the database cut short the result of the session's last query. It returns the
	// first of any other warnings.
	CheckResult(ctx context.Context, s *Session, query string) (warning string, err error)
}

// Syntax is the differences between dialects that need no code.
type Syntax struct {
	NameQuote string // stands around an identifier
	Now       string // the clock, in milliseconds since 1970
	Serial    string // declares a new table's primary key, which the database numbers
	// ForUpdate ends a SELECT that locks its rows, and SkipLocked one that passes by those of others.
	ForUpdate, SkipLocked string
	// NullsFirst and NullsLast follow a term of ORDER BY, where NULL is not the lowest value anyway. No
	// ordinary index then gives the order.
	NullsFirst, NullsLast string

	// These are formats for fmt.Sprintf.
	ByIndex   string // a table, to be read by an index
	UnionPart string // a SELECT within a UNION, which may lock
	Bytewise  string // a text, to be compared by its bytes
	AddUnique string // the statement that gives a table an index of some name on some columns
	Retype    string // the clause of ALTER TABLE that gives a column a type
	// OnDuplicate follows an INSERT: a key's columns, and assignments for a row that has the key.
	// In those, Inserted is a column's new value.
	OnDuplicate, Inserted string

	// These queries take a schema and a table's name. The schema may be empty only where SearchesPath is set.
	AskTablesLike string // the tables that match the name as a pattern of LIKE, whose escape is !
	AskViewText   string // the text of a view, which is empty if the user may not see it
	AskReferrers  string // the schema and the table of each foreign key to it, and the words after its ON DELETE

	MaxArguments int // in one statement
	MaxListed    int // keys in one statement's condition
	MaxNameBytes int // in a table's name, where that may be fewer than column.MaxName

	TupleLists       bool // (a, b) IN (…) uses an index
	TupleRanges      bool // (a, b) > (…) uses an index
	MultiTableUpdate bool // UPDATE a, b SET …
	// UndoesStatements says that a statement which fails leaves its transaction as it was before.
	UndoesStatements bool
	// StacksSavepoints says that a savepoint does not replace an earlier one of its name.
	StacksSavepoints bool
	// LowersNames says that a name without quotes stands for its lower case.
	LowersNames bool
	// SearchesPath says that a name with no schema may stand for a table of another than Server.Schema.
	SearchesPath bool

	// Tokens splits a user's query. Its first group is what the database skips.
	Tokens *regexp.Regexp
	// NameQuotes holds the signs that are sure to start a name, and ParameterSigns those that start a named parameter.
	NameQuotes, ParameterSigns string
	// NullSafeEqual is the = that also matches NULL.
	NullSafeEqual string
}

// Restricter is a dialect whose Swap copies the staged rows, and so could be refused when all are loaded.
type Restricter interface {
	// Restrict makes a staging table refuse the rows that its target would. It is safe to repeat.
	Restrict(ctx context.Context, staged, target Name) error
}

// Foreseer is a dialect that can apply a table's rules to rows without writing them.
type Foreseer interface {
	// Checks returns the conditions of a table's CHECK constraints.
	Checks(ctx context.Context, q Querier, t *Table) ([]string, error)
	// AddNumbered adds a table n that holds some columns of rows, and their numbers from 1 in towline_place. It may
	// leave out a column that it cannot carry.
	AddNumbered(s *Statement, columns []int, rows []row.Cells)
}

// Usual gives a dialect those methods in which most databases agree.
type Usual struct{}

func (Usual) Placeholders(query string) string                                { return query }
func (Usual) SwappedIndexes(context.Context, Querier, Name) ([]string, error) { return nil, nil }
func (Usual) StartSession(context.Context, Querier, Zone) error               { return nil }
func (Usual) CheckResult(context.Context, *Session, string) (string, error)   { return "", nil }

func (Usual) Compare(_ *Field, ref, operator string, _ record.Value) (string, bool) {
	return ref + " " + operator + " ?", true
}
