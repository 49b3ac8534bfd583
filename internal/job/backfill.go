package job

import "github.com/towline/towline/internal/row"

// MaxTries is how often a backfill reads and computes a row that others keep changing. Each try may
// be a paid call.
const MaxTries = 5

// Backfill relates a job's records to its table, if its query reads that table.
type Backfill struct {
	// Fields gives, for each column, the field that holds it as it was read, or -1.
	Fields []int `json:"fields"`
	// Fixed lists the columns that decide when the query reads a row. A row must leave them as they are.
	Fixed []int `json:"fixed,omitempty"`
	// Stamps lists columns that the database sets at each update, and that must keep the value that was read.
	Stamps []int `json:"stamps,omitempty"`
	// Checked says that a record's rows land only if its stored row is still as it was read.
	Checked bool `json:"checked,omitempty"`
}

// Stale is a record of a backfill that did not land, since its row had changed.
type Stale struct {
	Line int64     `json:"line"`
	Key  row.Cells `json:"key"` // the cells of Table.Key, in the form of row.Row's Read
}

// StalePage is the first of the stale records that wait in the ledger.
type StalePage struct {
	Tries   int     `json:"tries,omitempty"`   // how often each has been tried
	Records []Stale `json:"records,omitempty"` // by line
	Waiting int64   `json:"waiting,omitempty"` // of all pages; counted only before the run has begun
}

// Redone says that a batch settles the stale records with so many tries, up to a line.
type Redone struct {
	Tries int   `json:"tries"`
	Line  int64 `json:"line"`
}
