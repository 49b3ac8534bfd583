// Package job holds the words that every part shares: what a job is, how far it has come and
// what became of its records. It does no I/O, and may import only record, column, phrase, row and secret.
package job

import (
	"errors"
	"strings"
	"time"

	"github.com/towline/towline/internal/record"
)

// Spec is a job as its user stated it.
type Spec struct {
	Name          string // --name
	Restart       bool
	RetryRejects  bool
	DryRun        bool
	AcceptChanges bool
	Limit         int64   // records after which the run stops; 0 is none
	Rate          float64 // records a second; 0 is unlimited
	Reading       Reading
	Function      Function
	Target        Target
}

// Reading says what the sources are and how to read them. It may hold passwords, and never
// leaves the streamer.
type Reading struct {
	Sources    []string // files, folders, globs, URLs or "-"
	Format     string   // --format; empty leaves it to the extension
	Fields     bool     // a flag speaks of fields, so an unknown extension means CSV
	Encoding   string
	Delimiter  string
	Record     string
	Sheets     []string
	Quote      string // --quote: "none" or "always"
	Escape     string // --escape: "backslash"
	HeaderLine int64
	Columns    string          // --columns as typed: "a,b,c" or "sku=1,price=7"
	Paths      []string        // the fields that --map names, which may be paths
	Spelling   record.Spelling // --decimal, --date-order, --currency and --years-from
	Database   string          // the path of the job's own SQLite file, which is no source
	Newest     bool            // of the files that an argument names, only the latest is read
	MaxAge     time.Duration   // since a file was last modified; 0 is any
	Remote     Remote
	Query      Query
}

// ErrStale means that a source is older than Reading.MaxAge.
var ErrStale = errors.New("the source is stale")

// DescribesTable reports whether a flag says how to read a table's rows.
func (r Reading) DescribesTable() bool {
	return r.Columns+r.Delimiter+r.Quote+r.Escape != "" || r.HeaderLine != 0
}

// Remote holds the options of HTTP and SFTP sources.
type Remote struct {
	Headers    []string // --header, each "Name: value"
	SSHKey     string   // --ssh-key, a path
	KnownHosts string   // --known-hosts, a path
}

// Query is a source that is a query.
type Query struct {
	From     string // a database's URL or path
	SQL      string
	By       []string
	Each     string
	PerGroup bool
	Args     []string
	Since    string
	Overlap  time.Duration
	// Target is --db, if this process has it. A backfill from a replica reads changed rows again there.
	Target struct{ URL, PasswordFile string }
}

// Pair is a flag's COLUMN=VALUE.
type Pair struct {
	Column string `json:"column"`
	Value  string `json:"value"`
}

// Function says what workers do to each record.
type Function struct {
	Set   []Pair `json:"set,omitempty"`
	Where string `json:"where,omitempty"`

	// The rest is for the user's code.
	Code         Code            `json:"code,omitzero"`
	Scripts      string          `json:"scripts,omitempty"`      // a digest of those that it names, if they are known
	PerGroup     bool            `json:"perGroup,omitempty"`     // an item is one whole group
	InFlight     int             `json:"inFlight,omitempty"`     // records; 0 leaves it to Towline
	Batch        int             `json:"batch,omitempty"`        // records; 0 gives each by itself
	Retries      int             `json:"retries,omitempty"`      // of a record, while others succeed
	Remember     bool            `json:"remember,omitempty"`     // answers outlast the job
	Timeout      time.Duration   `json:"timeout,omitempty"`      // for one record or batch
	RestartAfter int64           `json:"restartAfter,omitempty"` // records; 0 is never
	MaxMemory    int64           `json:"maxMemory,omitempty"`    // bytes; 0 picks the default
	Spelling     record.Spelling `json:"spelling,omitzero"`      // as in Reading, for its answers
}

// Mode says how rows meet those that the target already has.
type Mode string

// The modes, as --mode spells them.
const (
	Append  Mode = "append"
	Upsert  Mode = "upsert"
	Update  Mode = "update"
	Sync    Mode = "sync"
	Replace Mode = "replace"
)

// Matches reports whether rows are matched by key with those that the target already has.
func (m Mode) Matches() bool { return m == Upsert || m == Update || m == Sync }

// Whole reports whether a job's sources are all that its table or scope is to hold.
func (m Mode) Whole() bool { return m == Sync || m == Replace }

// Target says where rows land, and how.
type Target struct {
	Table      string   `json:"table"` // t, db.t, or a pattern such as inventory_{day}; empty with Discard
	Like       string   `json:"like,omitempty"`
	Mode       Mode     `json:"mode"`
	Key        []string `json:"key,omitempty"` // as typed; empty in a keyed mode means the primary key
	Scope      []Pair   `json:"scope,omitempty"`
	Map        []Pair   `json:"map,omitempty"`
	Version    string   `json:"version,omitempty"` // a row replaces another only if this column is higher
	ByLine     bool     `json:"byLine,omitempty"`  // a row for each line, in order, keyed by file and line
	Guessed    bool     `json:"guessed,omitempty"` // the columns to create come from a program's first answers
	Discard    bool     `json:"discard,omitempty"`
	MaxDelete  Limit    `json:"maxDelete,omitzero"`
	MaxRejects Limit    `json:"maxRejects,omitzero"`
	Lookups    []Lookup `json:"lookups,omitempty"`
	Children   []Child  `json:"children,omitempty"`

	Vars      []Pair    `json:"vars,omitempty"`
	Check     string    `json:"check,omitempty"`
	OnMissing []Pair    `json:"onMissing,omitempty"`
	Changes   ChangeLog `json:"changes,omitzero"`
}

// Sharded reports whether each row's table depends on a field.
func (t Target) Sharded() bool { return strings.Contains(t.Table, "{") }

// IsOwnTable reports whether a table's name starts as Towline's own do. Data must never choose one.
func IsOwnTable(name string) bool { return strings.HasPrefix(strings.ToLower(name), "towline_") }

// Keyed reports whether a row takes the place of an earlier one with its key.
func (t Target) Keyed() bool { return t.Mode.Matches() || t.Mode == Replace && len(t.Key) > 0 }
