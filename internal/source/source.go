// Package source reads sources. The streamer opens them and cuts them at record boundaries;
// workers parse the cuts into records. It may import job, record, column, spool, markup, remote
// and workbook.
package source

import (
	"context"
	"errors"

	"github.com/towline/towline/internal/column"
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
	// Format is known before the source is opened.
	Format() Format
	// Size is the total that Cut.Progress counts towards, or -1. Opening may make it known.
	Size() int64
	// Keep makes sure that the source can be opened more than once, by spooling to disk what
	// can be read only once. It works until the first Cut, also while a Reader is open, and
	// for fields a good way beyond.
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

// Format is a way of writing records.
type Format string

// The formats, as --format spells them. Rows is that of queries.
const (
	Lines Format = "lines"
	CSV   Format = "csv"
	JSONL Format = "jsonl"
	JSON  Format = "json"
	XML   Format = "xml"
	XLSX  Format = "xlsx"
	Rows  Format = "rows"
)

// Layout is all that a worker needs to parse a source's cuts. It travels with each item.
type Layout struct {
	Format Format `json:"format"`
	// Fields holds the header's names or, where records name their own, those of the first ones.
	Fields    []string `json:"fields,omitempty"`
	Delimiter string   `json:"delimiter,omitempty"`
	// LoneCR marks a CSV file whose rows end with \r alone.
	LoneCR bool `json:"loneCR,omitempty"`
	// Width is how many fields a CSV row has, with the empty ones after a trailing separator.
	Width int `json:"width,omitempty"`
	// Margin is how many empty columns stand left of a table.
	Margin int `json:"margin,omitempty"`
	// Padded marks a CSV file that has spaces after its separators, which are not part of values.
	Padded bool `json:"padded,omitempty"`
	// Picks holds the position of each of Fields in a table's row. Without it they are the first ones.
	Picks []int `json:"picks,omitempty"`
	// Header holds the cells of a CSV file's header. A row that repeats them is no record.
	Header []string `json:"header,omitempty"`
	// Unquoted marks a CSV file whose quotes are text, and Backslash one with backslash escapes.
	Unquoted  bool `json:"unquoted,omitempty"`
	Backslash bool `json:"backslash,omitempty"`
	// Paths are fields to look for inside the values of JSON and XML records.
	Paths []string `json:"paths,omitempty"`
	// Lists are the paths of XML elements that repeat. One that stands alone is an array as well.
	Lists []string `json:"lists,omitempty"`
	// Arrays names the fields of XML records that fill JSON columns, and so are arrays whether or
	// not the first records repeat them. The streamer fills it in.
	Arrays []string `json:"arrays,omitempty"`
	// Spellings is what is settled about each field, by name. The spelling under the empty name
	// is that of all other fields. The streamer fills it in.
	Spellings map[string]record.Spelling `json:"spellings,omitempty"`

	Columns []column.Column `json:"-"` // a query's own types, for a created table
	Key     []string        `json:"-"` // a query's unique key, if it has one
	Part    string          `json:"-"` // the sheet, or the path of the records, if Towline chose it
	Summary string          `json:"-"` // what was found, for people: `csv, separator ";", header on line 3`
	Hints   []string        `json:"-"` // what the user should hear before the job starts, without the source's name
	Doubt   string          `json:"-"` // says so if nothing in the file shows that its header is one
}

// Parser turns cuts into records. One goroutine uses it.
type Parser interface {
	// Parse returns the records in data, which starts at line. They hold until the next call, and
	// may point into data, which is not changed. A bad record has its Reject set; an error stops
	// the job.
	Parse(data []byte, line int64) ([]record.Record, error)
}
