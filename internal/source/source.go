// Package source says what a source and a format are. The streamer opens a Source and cuts it into
// runs of records, as bytes; workers turn those into records with a Parser.
//
// Each format is a folder here, and package formats lists them. Package files finds and opens files,
// streams and URLs, and package query reads a database. This one may import job, record and column.
package source

import (
	"context"
	"errors"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
)

// MaxRecord is the size of the largest record, in bytes. It keeps a file with no line ends, or
// a quote that never closes, from taking the machine's memory.
const MaxRecord = 64 << 20

// MaxFields is the most fields that a record may have, which is as many as a MySQL table may.
const MaxFields = 4096

// ErrChanged means that a source cannot go on from a watermark: it no longer holds what was
// committed, or nothing can show that it does. The error that wraps it says which.
var ErrChanged = errors.New("cannot go on from where it was")

// Source is a file, standard input, a URL or a query.
type Source interface {
	ID() job.Source
	// Traits are those of its format, and are known before it is opened.
	Traits() Traits
	// Size is the total that Cut.Progress counts towards, or -1. Opening may make it known.
	Size() int64
	// Keep makes sure that the source can be opened more than once, by spooling to disk what
	// can be read only once. It always works before the first Cut, also while a Reader is open.
	// Unless the format is Plain, it also works during the first few hundred megabytes.
	Keep(ctx context.Context) error
	// Open reads from a watermark, after checking that the source still leads up to it.
	Open(ctx context.Context, from job.Watermark) (Reader, error)
	// Close removes what the source spooled, and ends its connections.
	Close() error
}

// Reader cuts one source. One goroutine uses it.
type Reader interface {
	Layout() Layout
	// Sample returns some of the next records without using them up. It is called before Cut.
	Sample(ctx context.Context) (Cut, error)
	// Cut returns the next records: at least one, and otherwise within the limit. From a slow
	// source it returns what has come instead of waiting for more. The last cut has
	// Watermark.Done set, and only that one may be empty. It returns when ctx ends.
	Cut(ctx context.Context, limit Limit) (Cut, error)
	Close() error
}

// Limit bounds a cut.
type Limit struct{ Records, Bytes int }

// SampleLimit bounds the records from which fields and spellings are first judged.
var SampleLimit = Limit{Records: 1000, Bytes: 256 << 10}

// Cut is a run of records, as bytes.
type Cut struct {
	Data    []byte // owned by the caller
	Line    int64  // where Data starts
	Records int    // exactly as many as a Parser finds in Data
	// Watermark is where the source stands after these records. Its Source, Format and Spellings are
	// left to the caller.
	Watermark job.Watermark
	Progress  int64    // towards Source.Size
	Notes     []string // for the receipt; on the last cut only
	// Unterminated says, on the last cut only, that the source ends in a record with no line end.
	// That record is the last of Data, unless the reader was opened after it. It is false for JSON
	// documents, XML and workbooks, which show by themselves that they were cut short.
	Unterminated bool
	// HeldBack says, on the last cut only, that such a record was left for a later run, as it is
	// when the reader was opened at a Terminated watermark.
	HeldBack bool
	// LeftOut holds, on the last cut only, the rows that were taken for titles, units or totals. That
	// is a guess, so a sync must spare their keys.
	LeftOut []record.Record
}

// Parser turns cuts into records. One goroutine uses it.
type Parser interface {
	// Parse returns the records in data, which starts at line. They hold until the next call, and
	// may point into data, which is not changed. A bad record has its Reject set; an error stops
	// the job.
	Parse(data []byte, line int64) ([]record.Record, error)
}
