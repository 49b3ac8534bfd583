package job

import "github.com/towline/towline/internal/row"

// Question asks a writer about the target. Answering one changes nothing, so any writer may, any
// number of times.
type Question struct {
	Kind  QuestionKind `json:"kind"`
	Table Table        `json:"table"`
	// Empty has rows compared with no rows at all, as in the table that a replace fills.
	Empty bool `json:"empty,omitempty"`
	// Exact has each row's fate told as a write would find it. Without it, a row that is not sure
	// to be unchanged may count as changed.
	Exact  bool   `json:"exact,omitempty"`
	Column int    `json:"column,omitempty"`
	After  []byte `json:"after,omitempty"` // an Answer's Next
	Data   []byte `json:"-"`
}

// QuestionKind says what a Question asks.
type QuestionKind string

// The kinds of question.
const (
	AskOrder  QuestionKind = "order"  // gives Order
	AskCount  QuestionKind = "count"  // gives the Count of the scope's rows
	AskFates  QuestionKind = "fates"  // Data holds rows; gives their Fates, Examples, and the values to create
	AskWeight QuestionKind = "weight" // Data lists texts of Column; gives a list of their collation weights
	AskKeys   QuestionKind = "keys"   // gives a list of the scope's keys that come After, and Next
	AskStored QuestionKind = "stored" // Data lists keys; gives a list of the equal keys that the table has
	// AskCascades gives the other tables in which a delete has rows Deleted, or references Cleared.
	AskCascades QuestionKind = "cascades"
	// AskResolved's Data lists keys with looked-up values. It gives a list of the keys that they may be stored as, and
	// the Count of those that have too many.
	AskResolved QuestionKind = "resolved"
	// AskPresent's Data lists rows. It gives their Fates, New or Unchanged, by a unique index that they fill, if any.
	AskPresent QuestionKind = "present"
)

// Answer answers a Question.
type Answer struct {
	Order    Order     `json:"order,omitzero"`
	Count    int64     `json:"count,omitempty"`
	Fates    []Fate    `json:"fates,omitempty"`
	Examples []Example `json:"examples,omitempty"` // the first few rows of each fate
	Deleted  []string  `json:"deleted,omitempty"`
	Cleared  []string  `json:"cleared,omitempty"`
	Emptied  []string  `json:"emptied,omitempty"` // the child tables in which some row would lose all its children
	Next     []byte    `json:"next,omitempty"`    // empty after the last page
	Data     []byte    `json:"-"`
}

// Order says how a target tells its rows apart, and whether they may be written in that order.
type Order struct {
	// Parts are the columns of the key or, for a job without one, of a unique index. They come in
	// the order of the index, and without the scope.
	Parts []OrderPart `json:"parts,omitempty"`
	// Fixed says that the order of writing shows, as it does to triggers.
	Fixed bool `json:"fixed,omitempty"`
	// Contested lists the columns of other unique indexes. Rows that fill one can clash.
	Contested []int `json:"contested,omitempty"`
	// Guarded says that the database may refuse a row for reasons that only writing it shows.
	Guarded bool `json:"guarded,omitempty"`
	Empty   bool `json:"empty,omitempty"` // the scope has no rows
}

// OrderPart is one column of an Order. Its values are equal if their bytes are, but for these.
type OrderPart struct {
	Column   int  `json:"column"`
	Weighted bool `json:"weighted,omitempty"` // they are equal if their collation weights are
	Padded   bool `json:"padded,omitempty"`   // trailing spaces do not count
}

// Fate is what writing a row would do.
type Fate uint8

// The fates.
const (
	Unchanged Fate = iota
	New
	Changed
	Unmatched
	Rejected
	Deleted
)

func (f Fate) String() string {
	return [...]string{"unchanged", "new", "changed", "unmatched", "rejected", "deleted"}[f]
}

// MaxExamples is how many rows of each fate are shown.
const MaxExamples = 3

// MaxCompareRejects is how many of the rejects that comparing finds are kept, for a plan that is refused.
const MaxCompareRejects = 1000

// Example is one row of a Question, with what is known of its fate.
type Example struct {
	Row    int       `json:"row"`
	Stored row.Cells `json:"stored,omitempty"` // the row that it would change; a cell that is not known is absent
	Cells  row.Cells `json:"cells,omitempty"`  // what would be written, if that may be more than was asked about
	Reason string    `json:"reason,omitempty"` // why it would be rejected, or how its children would change
}
