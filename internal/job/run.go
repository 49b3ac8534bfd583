package job

import (
	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/secret"
)

// Run identifies one attempt at a job to the ledger.
type Run struct {
	Job  string `json:"job"`  // 16 hex digits, from the target, the scope and the sources' names
	ID   string `json:"id"`   // 16 random hex digits
	Name string `json:"name"` // --name; a source has its own watermark under each name
	// Series is shared by the runs whose files should be alike, though their names may differ.
	Series string `json:"series"`
	Target Target `json:"target"`
	DryRun bool   `json:"dryRun,omitempty"` // nothing may be written, not even the ledger
	// Retry says that it tries stored rejects again. It is known only once the run has opened its job.
	Retry bool `json:"retry,omitempty"`
	// Secrets are those within the target, the expressions and the sources' names. Members are sent those
	// texts anyway, and must know what to mask.
	Secrets secret.Set `json:"secrets,omitempty"`
}

// Table is a target as its database describes it. A sharded target is described by its
// --like table, and so is a missing one.
type Table struct {
	Label   string          `json:"label"`             // for people: shop.weights
	Columns []column.Column `json:"columns,omitempty"` // empty if there is nothing to describe yet
	Key     []int           `json:"key,omitempty"`     // scope and key, as positions in Columns
	Exists  bool            `json:"exists,omitempty"`
	Guessed bool            `json:"guessed,omitempty"` // it was made from a program's first answers
	// Alter words the advice for such a table.
	Alter AlterSyntax `json:"alter,omitzero"`
	// Digest changes with its columns and unique indexes, and with whether it has constraints or triggers.
	Digest string `json:"digest,omitempty"`
	// Rows is a number of rows that it had at least when the run opened it.
	Rows int64 `json:"rows,omitempty"`
	// Marks has one for each pair of Target.OnMissing.
	Marks []Mark `json:"marks,omitempty"`
	// Backfill is set by the streamer, for workers and writers.
	Backfill *Backfill `json:"backfill,omitempty"`
	// With Lookups or Children, Columns describes rows as they travel, and Stored gives the database's own.
	Lookups  []LookedUp   `json:"lookups,omitempty"`
	Children []ChildTable `json:"children,omitempty"` // in the order of Target.Children
}

// AlterSyntax is how a table's database spells a change to it.
type AlterSyntax struct {
	Table  string `json:"table"`  // its name, as SQL
	Quote  string `json:"quote"`  // stands around a column's name
	Retype string `json:"retype"` // a format for the clause that gives a column another type
}

// State is where a job stands.
type State string

// The states of a job.
const (
	Running     State = "running"
	Done        State = "done"
	Failed      State = "failed"
	Interrupted State = "interrupted"
	Limited     State = "limited" // it stopped at --limit
	Stopped     State = "stopped" // a feed's run that streamer control ended; it waits for its schedule
)

// Open asks the ledger to make a run the only one of its job, and of its sources, that may write.
type Open struct {
	Label   string        `json:"label"` // the sources, for people
	Sources Pages[Source] `json:"sources"`
	// Previous is the run that this one takes over from. Naming it keeps a late copy of this
	// message from taking the job back from a later run.
	Previous string `json:"previous,omitempty"`
	// Moves are for a run that has opened its job and not begun. It gives up the sources that it
	// had for these files, and the moves are stored when it begins.
	Moves []Move `json:"moves,omitempty"`
}

// Opened is what the ledger knows of a job.
type Opened struct {
	// Holder is the job's run now. If it is not the asking one, nothing else is filled in:
	// ask again with it as Previous. A dry run holds nothing, and is answered as if it did.
	Holder   string          `json:"holder"`
	Finished bool            `json:"finished,omitempty"` // the last run that began also finished
	Emptied  bool            `json:"emptied,omitempty"`  // rows were written, and the table is gone or empty
	Sources  Pages[Progress] `json:"sources,omitempty"`  // in the order of Open.Sources
	Table    Table           `json:"table"`
	// Others says that an append has a new file, and that the ledger has files which it does not name.
	Others bool   `json:"others,omitempty"`
	Shape  *Shape `json:"shape,omitempty"` // that of the last good run
}

// Progress is what the ledger knows of a source.
type Progress struct {
	// Watermark.Source is the name that the source goes by: the stored one, if it was found by path.
	Watermark Watermark `json:"watermark"`
	Recipe    string    `json:"recipe,omitempty"` // Begin.Recipe of the run whose rows the table may hold
	// Exceeded says that the last run failed on this one's --max-rejects or --max-delete, and
	// that what is committed had a part in it.
	Exceeded bool `json:"exceeded,omitempty"`
	// LastReject is the line of the last stored reject, if the source ended with no line end.
	LastReject int64 `json:"lastReject,omitempty"`

	// Finished is the watermark that a finished job of another mode than append has left. Only a retry
	// goes on from it.
	Finished *Watermark `json:"finished,omitempty"`
	Rejects  int64      `json:"rejects,omitempty"` // stored below the one or the other
	// Doubted says that some record was filtered, or given another key by a program.
	Doubted bool `json:"doubted,omitempty"`
	// Rejected holds, in a mark of --since, a hash of the key of each row that its run rejected.
	Rejected []uint64 `json:"rejected,omitempty"`
}

// Begin readies the target and the ledger for a run's first batch. Repeating it changes nothing.
type Begin struct {
	Recipe string `json:"recipe"` // a digest of the function and of how sources are read
	// Afresh forgets the sources' watermarks and rejects. In a weights table it also removes
	// their rows.
	Afresh  bool  `json:"afresh,omitempty"`
	Resumed int64 `json:"resumed,omitempty"` // records below the watermarks
	// Sources has the names under which a weights table holds their rows. The ledger may know them only masked.
	Sources []string `json:"sources,omitempty"`
	// Restated replace the stored watermarks of their sources. Only those that are Retracted too
	// have other records below them.
	Restated  []Watermark  `json:"restated,omitempty"`
	Retracted []Retraction `json:"retracted,omitempty"`
}

// Created is the answer to a request that a missing table be made.
type Created struct {
	Table Table  `json:"table"`
	DDL   string `json:"ddl,omitempty"` // what was run, or what a dry run would
}

// Finish ends a run whose batches, and deletes, are all committed.
type Finish struct {
	Last           Position  `json:"last"`
	Table          Table     `json:"table"`
	SkippedDeletes int64     `json:"skippedDeletes,omitempty"`
	Shape          *Shape    `json:"shape,omitempty"` // nil leaves the stored one
	Notes          []string  `json:"notes,omitempty"`
	Mark           *Progress `json:"mark,omitempty"` // where the next run by --since begins
}

// MaxUncommittedRejects bounds the bytes that are kept of the rejects which stopped a run.
const MaxUncommittedRejects = 4 << 20

// Stop ends a run early.
type Stop struct {
	State  State    `json:"state"`
	Reason string   `json:"reason,omitempty"`
	Notes  []string `json:"notes,omitempty"`
	// Rejects holds the first of those for which its plan was refused.
	Rejects []Reject `json:"rejects,omitempty"`
	// Sources says how the sources of those were read.
	Sources []Watermark `json:"sources,omitempty"`
	// Exceeded says that it failed on --max-delete, and that what is committed had a part in that.
	Exceeded bool `json:"exceeded,omitempty"`
}

// Finished is the ledger's last word on a run.
type Finished struct {
	Counts Counts `json:"counts"`
	// Rejects counts the run's rejects and those of the runs that it resumed, or whose outcome it repeats.
	Rejects     int64    `json:"rejects,omitempty"`
	Uncommitted int64    `json:"uncommitted,omitempty"` // the kept rejects that stopped the run
	Notes       []string `json:"notes,omitempty"`
}
