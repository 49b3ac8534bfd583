// Package moved works out which of an append's files were rotated, compressed or moved since its last run, and
// whose watermark each goes on from. It reads the files, and changes nothing.
//
// It may import files, job and source.
package moved

import (
	"context"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/files"
)

// File is one of a job's files, with records that the watermark of its path does not cover. Another watermark may.
type File struct {
	Source     source.Source
	Position   int // among the job's sources
	Name, Path string
	Stored     *job.Watermark // what the ledger has for its path
	KnownHead  string         // the Head of the watermark that the run would go on from
	Displaced  bool           // it does not lead up to Stored

	// From is set by Match, to the source whose watermark the file goes on from. That may be its own.
	From string

	head      string // its Watermark.Head, as it is now
	successor *File  // the other file that got the watermark of its path
}

func (f *File) isNew() bool { return f.Stored.Records == 0 && !f.Stored.Done }

// Search returns the ledger's watermarks that fit a search, of files that the job does not name.
type Search func(job.Search) ([]job.Watermark, error)

// Match gives files the orphaned watermarks that they lead up to. An orphan is one whose own file has changed, or is
// not among the job's.
func Match(ctx context.Context, candidates []*File, search Search) (err error) {
	var query job.Search
	query.Folder, _ = job.RealPath(".") // without it fewer old watermarks are placed
	var orphans []watermark
	for _, f := range candidates {
		f.head = f.KnownHead
		if f.Displaced || f.head == "" {
			if f.head, err = files.Head(ctx, f.Source); err != nil {
				return err
			}
		}
		query.Heads = append(query.Heads, f.head)
		if f.Displaced {
			orphans = append(orphans, ownWatermark(f))
		}
	}
	found, err := search(query)
	if err != nil {
		return err
	}
	for _, mark := range found {
		orphans = append(orphans, watermark{mark: mark})
	}
	return assign(ctx, candidates, orphans)
}

// Among returns those of the matched files that are not the sources which the ledger has at their paths. If a changed
// file shows no sign of being another one, it may have been edited, and is returned instead, unless the job restarts.
// wereEmpty holds the paths whose files had no records when they were last read.
func Among(matched []*File, wereEmpty []string, restart bool) (moved []*File, edited *File) {
	// A log that is rotated twice between two runs passes its watermark on, unless that is empty.
	// The file in between was never seen, and what was in its place may be deleted by now.
	rotated := map[string]bool{}
	for _, f := range matched {
		if f.successor != nil {
			rotated[files.Series(f.successor.Path)] = true
		}
	}
	for _, path := range wereEmpty {
		rotated[path] = true
	}
	for _, f := range matched {
		switch {
		case f.From != "" && f.From != f.Name, f.successor != nil:
			moved = append(moved, f)
		case !f.Displaced || restart:
		case rotated[files.Series(f.Path)] && f.head != f.KnownHead:
			moved = append(moved, f)
		default:
			return nil, f
		}
	}
	return moved, nil
}
