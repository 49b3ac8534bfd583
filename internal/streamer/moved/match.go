package moved

import (
	"cmp"
	"context"
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source/files"
)

// watermark is one that a file may go on from.
type watermark struct {
	mark   job.Watermark
	atPath *File // the job's file at its path, if there is one
}

func ownWatermark(f *File) watermark {
	mark := *f.Stored
	if mark.Records == 1 && !mark.Terminated {
		mark.Head = "" // its first record may have grown
	}
	return watermark{mark, f}
}

// inPlace reports whether the file at the watermark's path still leads up to it.
func (w watermark) inPlace() bool { return w.atPath != nil && !w.atPath.Displaced }

// assign gives each orphaned watermark to one file that starts with its records, if its own path
// no longer does. A file is read once, and only if its first record is that of some orphan.
func assign(ctx context.Context, candidates []*File, orphans []watermark) error {
	// Where logs start alike, a file may lead up to the short watermark of its path by chance, and
	// really go on from a longer one. The short one is then for another file.
	offered, index := orphans, indexOf(orphans)
	var contenders []*File
	for _, f := range candidates {
		covered := f.Stored.Records
		if f.Displaced {
			covered = 0
		}
		if f.head == "" || index.Reach(f.head) <= covered {
			continue
		}
		contenders = append(contenders, f)
		if covered > 0 {
			offered = append(offered, ownWatermark(f))
		}
	}

	// Of several files that fit, the one at a new path is more likely the old content than a fresh log.
	slices.SortStableFunc(contenders, func(a, b *File) int { return trueFirst(a.isNew(), b.isNew()) })
	index = indexOf(offered)
	startWith := map[files.Prefix][]*File{}
	for _, f := range contenders {
		prefixes, err := index.Match(ctx, f.Source, f.head)
		if err != nil {
			return err
		}
		for _, prefix := range prefixes {
			startWith[prefix] = append(startWith[prefix], f)
		}
	}

	slices.SortFunc(offered, longestFirst)
	for _, w := range offered {
		if w.inPlace() && w.atPath.From == "" {
			w.atPath.From = w.mark.Source
			continue
		}
		prefix := files.PrefixOf(w.mark)
		waiting := startWith[prefix]
		for len(waiting) > 0 && waiting[0].From != "" {
			waiting = waiting[1:]
		}
		startWith[prefix] = waiting
		if len(waiting) == 0 || !w.vacated(ctx, waiting[0]) {
			continue
		}
		waiting[0].From = w.mark.Source
		if w.atPath != nil {
			w.atPath.successor = waiting[0]
		}
	}
	return ctx.Err()
}

// vacated reports whether the watermark's records have left the path where they were committed.
// If they have not, the file that also starts with them is a copy, and lands as any new file does.
func (w watermark) vacated(ctx context.Context, other *File) bool {
	if w.atPath != nil && cmp.Or(w.mark.Path, w.atPath.Path) == w.atPath.Path {
		return true
	}
	return files.Vacated(ctx, w.mark, other.Source)
}

// longestFirst is the order in which watermarks choose. A file that fits a long one fits all the
// shorter ones that start as it does, so this leaves the fewest without a file.
func longestFirst(a, b watermark) int {
	return cmp.Or(
		cmp.Compare(b.mark.Records, a.mark.Records),
		trueFirst(a.inPlace(), b.inPlace()),
		cmp.Compare(a.mark.Path, b.mark.Path),
	)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func indexOf(offered []watermark) *files.Index {
	marks := make([]job.Watermark, len(offered))
	for i, w := range offered {
		marks[i] = w.mark
	}
	return files.NewIndex(marks)
}
