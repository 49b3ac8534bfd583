package source

import (
	"context"
	"io"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/towline/towline/internal/job"
)

// Format is a way of writing records in a file.
type Format interface {
	Traits() Traits
	// CheckFlags refuses wrong values in the flags that the format uses, before any file is opened.
	CheckFlags(reading job.Reading) error
	// Open finds out how a file is laid out, and passes over the records below file.From. Its errors,
	// and those of the reader, leave out the file's name.
	Open(ctx context.Context, file *File) (FileReader, error)
	// NewParser returns a parser for the cuts of a reader that has this layout.
	NewParser(layout Layout) (Parser, error)
}

// Traits is what the rest of Towline may know of a format.
type Traits struct {
	Name       string      // as --format and watermarks spell it
	Label      string      // as a sentence does
	Extensions []string    // of its files, in lower case
	Signatures []Signature // by which its files are known under another name
	Flags      []string    // the flags that it uses, and that some other format does not

	// Plain records are one text each, with no header and no numbers or dates to interpret.
	Plain bool
	// Headed files name their fields in a header row, or else need --columns.
	Headed bool
	// OwnFields says that each record names its fields, so that any may bring a new one.
	OwnFields bool
	// Repeats says that a list is written by repeating a field, so a list of one looks like a single
	// value. Layout.Lists and Layout.Arrays tell them apart.
	Repeats bool
	// Columnar files are read in large parts and not from their start, so a server is asked for ranges.
	Columnar bool
}

// Uses reports whether a flag is one of Flags.
func (t Traits) Uses(flag string) bool { return slices.Contains(t.Flags, flag) }

// File is what a format is given to read: a file on disk, a member of an archive, a pipe or a download.
type File struct {
	ID        job.Source
	Extension string // in lower case, and without that of the compression
	From      job.Watermark
	Flags     job.Reading
	Sheet     string // the one of Flags.Sheets that this source stands for
	Evidence  Evidence

	// Bytes is the content from its start, decompressed.
	Bytes *Buffer
	// RandomAccess returns the same content for reading in any order. It makes a temporary copy if it
	// must, which uses up Bytes.
	RandomAccess func(ctx context.Context) (Content, error)
	// Size is that of the file as it is stored, or -1. Consumed is how much of that Bytes has taken.
	Size     func() int64
	Consumed func() int64
	// Version, unless it is empty, is another one whenever the content is.
	Version string
	// Slow says that a read may wait without end, as on a pipe.
	Slow bool
	// Appendable says that its last line may be half written, as that of a compressed file cannot.
	Appendable bool
	// Cache holds what the format found out in an earlier reading of this file, during this job.
	Cache *atomic.Value
}

// Content is the bytes of a file, to be read in any order. A read fails if the file has changed.
type Content interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// FileReader is the Reader of a File.
type FileReader interface {
	Reader
	// HashesAt passes over the records before the one of this number, and yields the hash that a
	// watermark would have after that one. With partial, it goes on with the hashes for each way in
	// which that record could have been half written. It yields nothing if the file ends sooner.
	HashesAt(ctx context.Context, number int64, partial bool) (iter.Seq[uint64], error)
}

// Evidence is what a job knows of a file before it opens it. It settles which sheet, element or
// row holds the table, where the file alone leaves that open.
type Evidence struct {
	// Names holds the target's columns and the fields that flags name. It has no columns while the
	// table is missing.
	Names []string
	// Scalars are those of Names that only fill a column for a single value, rather than for JSON.
	Scalars []string
	// Part is the Layout.Part of the last good run, if there was one.
	Part string
	// Unused, if set, returns those of a source's fields that the job has no use for. They need no values.
	Unused func(fields []string) []string
}
