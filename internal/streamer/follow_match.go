package streamer

import (
	"cmp"
	"context"
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source/files"
)

// heir is a file with records that its own watermark does not cover, and that another may.
type heir struct {
	*input
	position  int    // among the job's sources
	displaced bool   // it does not lead up to the watermark of its path
	head      string // its Watermark.Head

	inherits  string // the source whose watermark it goes on from, which may be its own
	successor *heir  // the other file that got the watermark of its path
}

// estate is a watermark that a file may inherit.
type estate struct {
	mark  job.Watermark
	owner *heir // the job's file at its path, if there is one
}

func estateOf(f *heir) estate {
	mark := f.stored.Watermark
	if mark.Records == 1 && !mark.Terminated {
		mark.Head = "" // its first record may have grown
	}
	return estate{mark, f}
}

// inPlace reports whether the file at the watermark's path still leads up to it.
func (e estate) inPlace() bool { return e.owner != nil && !e.owner.displaced }

// inherit gives each orphaned watermark to one file that starts with its records, if its own path
// no longer does. A file is read once, and only if its first record is that of some orphan.
func inherit(ctx context.Context, heirs []*heir, orphans []estate) error {
	// Where logs start alike, a file may lead up to the short watermark of its path by chance, and
	// be the heir of a longer one. The short one is then for another file.
	estates, index := orphans, indexOf(orphans)
	var contenders []*heir
	for _, f := range heirs {
		covered := f.stored.Watermark.Records
		if f.displaced {
			covered = 0
		}
		if f.head == "" || index.Reach(f.head) <= covered {
			continue
		}
		contenders = append(contenders, f)
		if covered > 0 {
			estates = append(estates, estateOf(f))
		}
	}

	// Of several files that fit, the one at a new path is more likely the old content than a fresh log.
	slices.SortStableFunc(contenders, func(a, b *heir) int { return trueFirst(a.isNew(), b.isNew()) })
	index = indexOf(estates)
	startWith := map[files.Prefix][]*heir{}
	for _, f := range contenders {
		prefixes, err := index.Match(ctx, f.source, f.head)
		if err != nil {
			return err
		}
		for _, prefix := range prefixes {
			startWith[prefix] = append(startWith[prefix], f)
		}
	}

	slices.SortFunc(estates, longestFirst)
	for _, e := range estates {
		if e.inPlace() && e.owner.inherits == "" {
			e.owner.inherits = e.mark.Source
			continue
		}
		prefix := files.PrefixOf(e.mark)
		waiting := startWith[prefix]
		for len(waiting) > 0 && waiting[0].inherits != "" {
			waiting = waiting[1:]
		}
		startWith[prefix] = waiting
		if len(waiting) == 0 || !e.vacated(ctx, waiting[0]) {
			continue
		}
		waiting[0].inherits = e.mark.Source
		if e.owner != nil {
			e.owner.successor = waiting[0]
		}
	}
	return ctx.Err()
}

// vacated reports whether the watermark's records have left the path where they were committed.
// If they have not, the file that also starts with them is a copy, and lands as any new file does.
func (e estate) vacated(ctx context.Context, twin *heir) bool {
	if e.owner != nil && cmp.Or(e.mark.Path, e.owner.id.Path) == e.owner.id.Path {
		return true
	}
	return files.Vacated(ctx, e.mark, twin.source)
}

// longestFirst is the order in which watermarks choose. A file that fits a long one fits all the
// shorter ones that start as it does, so this leaves the fewest without a file.
func longestFirst(a, b estate) int {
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

func indexOf(estates []estate) *files.Index {
	marks := make([]job.Watermark, len(estates))
	for i, e := range estates {
		marks[i] = e.mark
	}
	return files.NewIndex(marks)
}
