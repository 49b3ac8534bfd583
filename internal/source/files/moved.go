package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
)

// Prefix identifies the committed records of a file by their hash, whatever its path. Equal records have
// equal prefixes, compressed or not.
type Prefix struct {
	Format  string
	Records int64
	sum     uint64
}

// PrefixOf returns what a watermark has committed.
func PrefixOf(mark job.Watermark) Prefix {
	sum, _ := source.HashOf(mark) // that of a query is in no file
	return Prefix{Format: mark.Format, Records: mark.Records, sum: sum}
}

// Index finds, in one reading of a file, the watermarks whose committed records the file starts with.
type Index struct {
	prefixes map[Prefix]bool  // true where the last record may have grown
	counts   []int64          // their numbers of records, in order
	growing  map[int64]bool   // those at which one may have
	longest  map[string]int64 // the most records, by Watermark.Head
}

// NewIndex returns an index of watermarks. One with no Head is looked for in every file.
func NewIndex(marks []job.Watermark) *Index {
	x := &Index{prefixes: map[Prefix]bool{}, growing: map[int64]bool{}, longest: map[string]int64{}}
	for _, mark := range marks {
		prefix := PrefixOf(mark)
		x.prefixes[prefix] = x.prefixes[prefix] || source.MayHaveGrown(mark)
		x.growing[mark.Records] = x.growing[mark.Records] || source.MayHaveGrown(mark)
		x.longest[mark.Head] = max(x.longest[mark.Head], mark.Records)
		x.counts = append(x.counts, mark.Records)
	}
	slices.Sort(x.counts)
	x.counts = slices.Compact(x.counts)
	return x
}

// Reach returns how many records of a file with this head Match reads at most.
func (x *Index) Reach(head string) int64 { return max(x.longest[head], x.longest[""]) }

// Match returns the prefixes that a file starts with. head is its Head.
func (x *Index) Match(ctx context.Context, s source.Source, head string) ([]Prefix, error) {
	r, err := s.(*file).open(ctx, job.Watermark{})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	var found []Prefix
	for _, count := range x.counts {
		if count > x.Reach(head) {
			break
		}
		sums, err := r.HashesAt(ctx, count, x.growing[count])
		if err != nil {
			return nil, source.WithName(s.ID().Name, err)
		}
		whole := true // the first hash is that of the whole record
		for sum := range sums {
			prefix := Prefix{r.Layout().Format, count, sum}
			if grown, known := x.prefixes[prefix]; known && (whole || grown && !slices.Contains(found, prefix)) {
				found = append(found, prefix)
			}
			whole = false
		}
	}
	return found, nil
}

// Head returns the Watermark.Head of a file. It is empty if the file has no record.
func Head(ctx context.Context, s source.Source) (string, error) {
	r, err := s.Open(ctx, job.Watermark{})
	if err != nil {
		return "", err
	}
	defer r.Close()
	first, err := r.Cut(ctx, source.Limit{Records: 1, Bytes: 1})
	return first.Watermark.Head, err
}

// Vacated reports whether the file at a watermark's path is gone, or no longer starts with the committed records.
// It is read with the format and flags of heir.
// A path that cannot be examined counts as not vacated, and so does a member of an archive that still exists.
func Vacated(ctx context.Context, mark job.Watermark, heir source.Source) bool {
	info, err := os.Stat(mark.Path)
	if err != nil || !info.Mode().IsRegular() {
		return errors.Is(err, fs.ErrNotExist)
	}
	disk, err := newDiskFile(mark.Path)
	if err != nil {
		return false
	}
	old := &file{treatment: new(*heir.(*file).treatment), origin: disk}
	old.fileType.compressed = false
	r, err := old.Open(ctx, mark)
	if err == nil {
		_ = r.Close()
	}
	_, grown := errors.AsType[*source.GrownError](err)
	return errors.Is(err, source.ErrChanged) && !grown
}
