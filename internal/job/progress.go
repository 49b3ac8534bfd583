package job

import (
	"context"
	"encoding/json"

	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
)

// Counts says what became of records and rows. Where each record gives one row,
// Read = Resumed + Filtered + Rejected + Written + Unchanged + Unmatched.
type Counts struct {
	Read      int64 `json:"read"`      // records, with the resumed ones
	Resumed   int64 `json:"resumed"`   // records that earlier runs committed
	Filtered  int64 `json:"filtered"`  // records that gave no row
	Rejected  int64 `json:"rejected"`  // records
	Written   int64 `json:"written"`   // rows
	Unchanged int64 `json:"unchanged"` // rows that the table already held
	Unmatched int64 `json:"unmatched"` // rows that an update found no key for
	Deleted   int64 `json:"deleted"`   // rows

	New      int64 `json:"new"`                // the written rows that the table lacked
	Changed  int64 `json:"changed"`            // the other written rows
	Repeated int64 `json:"repeated,omitempty"` // records whose key an earlier one has, if the run was planned
	Retried  int64 `json:"retried,omitempty"`  // the records of Read that were stored rejects
	Created  int64 `json:"created,omitempty"`  // rows that --create-missing added to lookup tables
	// SkippedDeletes counts the rows that a sync's source lacks, and that stayed because any of them
	// may be a rejected record's.
	SkippedDeletes int64 `json:"skipped_deletes,omitempty"`
}

// Plus returns the sum of two counts.
func (c Counts) Plus(d Counts) Counts {
	return Counts{
		Read: c.Read + d.Read, Resumed: c.Resumed + d.Resumed,
		Filtered: c.Filtered + d.Filtered, Rejected: c.Rejected + d.Rejected,
		Written: c.Written + d.Written, Unchanged: c.Unchanged + d.Unchanged,
		Unmatched: c.Unmatched + d.Unmatched, Deleted: c.Deleted + d.Deleted,
		New: c.New + d.New, Changed: c.Changed + d.Changed,
		Retried: c.Retried + d.Retried, Created: c.Created + d.Created,
		Repeated: c.Repeated + d.Repeated, SkippedDeletes: c.SkippedDeletes + d.SkippedDeletes,
	}
}

// Position says how far a run is committed. Its batches are numbered from 1.
type Position struct {
	Batch  int64  `json:"batch"`
	Counts Counts `json:"counts"` // of this run, up to and with Batch
}

// Source identifies a source in the ledger. Two are the same if either part is.
type Source struct {
	Name string `json:"name"` // as typed and cleaned; a URL's may hold a secret in its path
	Path string `json:"path"` // a file's absolute path with links resolved; else empty
}

// Watermark says how far a source is committed. The zero Watermark is its start.
type Watermark struct {
	Source  string          `json:"source"`            // the source's name
	Records int64           `json:"records,omitempty"` // committed so far
	Format  string          `json:"format,omitempty"`  // how they were read
	Columns string          `json:"columns,omitempty"` // a digest of those that they may have filled
	Done    bool            `json:"done,omitempty"`    // the source ended here
	State   json.RawMessage `json:"state,omitempty"`   // whatever lets this kind of source go on
	// Table is a digest of the table with which its rejects were found. Export, a source.Export, makes a
	// file of them.
	Table  string          `json:"table,omitempty"`
	Export json.RawMessage `json:"export,omitempty"`
	// Path is where a file was, and Head a hash up to the end of its first record. By them it is
	// found again once it has Moved from the place that its name stands for.
	Path  string `json:"path,omitempty"`
	Head  string `json:"head,omitempty"`
	Moved bool   `json:"moved,omitempty"`
	// Terminated says that the source ended with a line end when it was last read to its end.
	Terminated bool `json:"terminated,omitempty"`
	// Kept is something large that a source needs in order to resume, such as its list of
	// groups. It is sent once; the ledger holds it until another replaces it.
	Kept []byte `json:"kept,omitempty"`
	// Spellings is what was settled about each field, by name.
	Spellings map[string]record.Spelling `json:"spellings,omitempty"`
	// LeftOutKeys holds, at a source's end, the keys of the rows that were taken for titles or totals.
	// A sync counts them as seen, so that no such guess deletes a stored row.
	LeftOutKeys []row.Cells `json:"spared,omitempty"`
	// Plan is set while records are written out of source order: on the first source of a planned job,
	// or on the source that an append has sorted.
	Plan PlanMark `json:"plan,omitzero"`
	// Retried holds the lines of the batch's records, if they are stored rejects. The source then stays
	// where it is, and the other fields mean nothing.
	Retried []int64 `json:"retried,omitempty"`
	// Redone is set if the batch's records are a backfill's stale ones. The ledger does not keep it.
	Redone Redone `json:"redone,omitzero"`
}

// Reached returns how far a source has been read. A plan leaves the watermark itself where it was.
func (w Watermark) Reached() Watermark {
	if w.Plan.End != nil {
		return *w.Plan.End
	}
	return w
}

// PlanMark says how far a plan is committed. The plan covers what follows the sources' watermarks.
type PlanMark struct {
	Digest  string `json:"digest"` // of the records and their order
	Records int64  `json:"records"`
	Until   int64  `json:"until,omitempty"` // in an append, the source's last record that it covers
	// End is how far the plan of a keyed job has read this source. Each of the job's sources has one.
	End *Watermark `json:"end,omitempty"`
}

// MaxRejectText bounds the stored text of a rejected record. The source still has all of it.
const MaxRejectText = 64 << 10

// Reject is a record that could not become a row.
type Reject struct {
	Source string `json:"source"`
	Line   int64  `json:"line"`
	Text   []byte `json:"text,omitempty"`
	Reason string `json:"reason"`
	// Key holds the cells of Table.Key, so that a sync keeps the record's row. It is nil
	// if the key could not be read.
	Key row.Cells `json:"key,omitempty"`
	// Presumed says that Key is the record's own, which holds only if the job's program keeps keys.
	Presumed bool `json:"presumed,omitempty"`
}

// Batch is consecutive items' results, to be written in one transaction.
type Batch struct {
	Number  int64
	Counts  Counts // of the records that were read, and of those that need no writing
	Rekeyed bool   // a program answered a record with other keys than its own
	// Planned is the number of records in the run's plan, if it has one. Rejects are judged against
	// it, and the ledger need not keep a sync's keys.
	Planned    int64
	Distinct   bool        // no two of the run's rows have one key
	Rows       []row.Row   // in source order
	Rejects    []Reject    // found by workers, in source order
	Watermarks []Watermark // one for each source that the batch touched
	// FillTexts, if set, gives rejects that the database found their records' Text.
	FillTexts func(ctx context.Context, rejects []Reject) error
}
