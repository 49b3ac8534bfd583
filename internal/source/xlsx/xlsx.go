// Package xlsx reads a sheet of an Excel workbook as a table. Cells refer to texts and styles elsewhere in
// the file, so the streamer reads their values. Each frame is a record of the Rows format whose first value
// says why the row is rejected, or is empty. It may import job, record, source, cutter, header and workbook.
//
// It does not use excelize, whose row iterator takes about ten times as long and allocates sixteen times as
// much (BenchmarkFormats and BenchmarkLibraries, in formats).
package xlsx

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/cutter"
	"github.com/towline/towline/internal/source/header"
	"github.com/towline/towline/internal/source/xlsx/workbook"
)

// oleMagic starts an .xls file, and a workbook that has a password.
const oleMagic = "\xd0\xcf\x11\xe0"

// Format is --format xlsx.
type Format struct{}

func (Format) Traits() source.Traits {
	return source.Traits{
		Name: "xlsx", Label: "xlsx", Extensions: []string{".xlsx", ".xlsm"}, Headed: true,
		Flags: []string{"--sheet", "--columns", "--header-line"},
		Signatures: []source.Signature{{
			What: "a workbook or a zip archive", Advice: "add --format xlsx, or name it .zip",
			Matches: source.MagicAt(0, source.ZipMagic),
		}, {
			What: "an old .xls workbook, or an Office file with a password", Advice: "save it as .xlsx or .csv",
			Matches: source.MagicAt(0, oleMagic),
		}},
	}
}

// CheckFlags refuses a --sheet whose rows would be read twice.
func (Format) CheckFlags(flags job.Reading) error {
	for i, name := range flags.Sheets {
		if slices.ContainsFunc(flags.Sheets[:i], func(other string) bool { return sameSheet(name, other) }) {
			return job.Usagef("--sheet names %q twice", name)
		}
	}
	return nil
}

func (Format) Open(ctx context.Context, file *source.File) (source.FileReader, error) {
	return cutter.Open(ctx, file, start)
}

func (Format) NewParser(layout source.Layout) (source.Parser, error) {
	return &parser{header: layout.HeaderOf(layout.Fields)}, nil
}

func openWorkbook(ctx context.Context, r *cutter.Reader) (*workbook.Workbook, error) {
	if r.Buffer.StartsWith(oleMagic) {
		return nil, errors.New("this is an old .xls workbook, or one with a password; save it as .xlsx without one")
	}
	content, err := r.File.RandomAccess(ctx)
	if err != nil {
		return nil, err
	}
	r.Own(content)
	archive, err := source.OpenZip(content)
	if err != nil {
		return nil, err
	}
	return workbook.Open(archive)
}

func start(ctx context.Context, r *cutter.Reader) error {
	file := r.File
	book, err := openWorkbook(ctx, r)
	if err != nil {
		return err
	}
	r.Own(book)
	sheet, head, err := pickSheet(r, book)
	if err != nil {
		return err
	}
	t, err := header.Find(head, file)
	if err != nil {
		return err
	}
	r.Found.Format = "xlsx"
	t.Describe(&r.Found, fmt.Sprintf("xlsx, sheet %q", sheet.Name))
	r.Found.Export = export(t.Fields)
	content, err := sheet.Open()
	if err != nil {
		return err
	}
	counted, scale := &source.Counter{From: content}, float64(file.Size())/float64(max(sheet.Size(), 1))
	r.Progress = func(waiting int64) int64 { return int64(math.Round(scale * float64(counted.Count()-waiting))) }
	_, _ = fmt.Fprintf(&r.Hash, "%q", t.Fields)

	frames := &rowFramer{table: t, leftOut: header.LeftOut{Source: file.ID.Name, Table: &t}}
	r.OnRecords = func(records []byte) { frames.leftOut.Last = lastRow(records) }
	r.OnEnd = frames.leftOut.Report
	rows, from := book.Rows(counted), file.Flags.HeaderLine
	if t.Skipped > 0 {
		from = head[t.Skipped-1].Line + 1
	}
	r.StartFrames(int(min(sheet.Size(), source.ReadSize)), false, func(out *cutter.Framer) (err error) {
		frames.out = out
		frames.merges, err = merges(file, sheet)
		if err == nil {
			err = frames.run(rows, from)
		}
		return errors.Join(err, content.Close())
	})
	return nil
}

// noMerges in a file's Cache says that its sheet has no merged cells.
type noMerges struct{}

// merges returns a sheet's merged cells. One that has none is looked through only once in a job.
func merges(file *source.File, sheet workbook.Sheet) (workbook.Merges, error) {
	if file.Cache.Load() == (noMerges{}) {
		return workbook.Merges{}, nil
	}
	found, err := sheet.Merges()
	if err == nil && !found.Any() {
		file.Cache.Store(noMerges{})
	}
	return found, err
}
