package source

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/towline/towline/internal/job"
)

// Prefix stands for the committed records of a file, wherever they are found. Equal records have
// equal prefixes, compressed or not.
type Prefix struct {
	Format  Format
	Records int64
	sum     uint64
}

// PrefixOf returns what a watermark has committed.
func PrefixOf(mark job.Watermark) Prefix {
	sum, _ := hashIn(mark) // that of a query is in no file
	return Prefix{Format: Format(mark.Format), Records: mark.Records, sum: sum}
}

// Index finds which of many watermarks a file leads up to, in one reading of it.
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
		x.prefixes[prefix] = x.prefixes[prefix] || mayGrow(mark)
		x.growing[mark.Records] = x.growing[mark.Records] || mayGrow(mark)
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
func (x *Index) Match(ctx context.Context, s Source, head string) ([]Prefix, error) {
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
		last, err := r.skipTo(ctx, count)
		if err != nil {
			return nil, placed(r.name, err)
		}
		if last.records == 0 {
			break
		}
		whole := Prefix{r.layout.Format, count, r.sumThrough(last)}
		if _, ok := x.prefixes[whole]; ok {
			found = append(found, whole)
		}
		if x.growing[count] {
			for sum := range r.sumsWithin(last) {
				if half := (Prefix{whole.Format, count, sum}); half != whole && x.prefixes[half] {
					found = append(found, half)
				}
			}
		}
	}
	return found, nil
}

// Head returns the Watermark.Head of a file. It is empty if the file has no record.
func Head(ctx context.Context, s Source) (string, error) {
	r, err := s.Open(ctx, job.Watermark{})
	if err != nil {
		return "", err
	}
	defer r.Close()
	first, err := r.Cut(ctx, Limit{Records: 1, Bytes: 1})
	return first.Watermark.Head, err
}

// Vacated reports whether the path at which a watermark was made no longer leads up to it. The
// file there is read as heir is. One that cannot be looked at counts as being there still, and so
// does the member of an archive that is.
func Vacated(ctx context.Context, mark job.Watermark, heir Source) bool {
	info, err := os.Stat(mark.Path)
	if err != nil || !info.Mode().IsRegular() {
		return errors.Is(err, fs.ErrNotExist)
	}
	disk, err := newDiskFile(mark.Path)
	if err != nil {
		return false
	}
	like := heir.(*file)
	old := &file{kind: like.kind, options: like.options, origin: disk}
	old.kind.compressed = false
	r, err := old.Open(ctx, mark)
	if err == nil {
		_ = r.Close()
	}
	_, grown := errors.AsType[*GrownError](err)
	return errors.Is(err, ErrChanged) && !grown
}

// rotation matches the number or date, and the compression, that a rotated file's name has gained.
var rotation = regexp.MustCompile(`(?i)[-._]\d[-._\dT]*(\.(gz|gzip|zst|zstd))?$`)

// Series returns the name that a file had before its rotation: app.log for app.log.2.gz, and for
// app-2026-01-31.log.
func Series(name string) string {
	if before := rotation.ReplaceAllString(name, ""); before != name {
		return before
	}
	if slices.Contains(compressions, extensionOf(name)) {
		name = strings.TrimSuffix(name, path.Ext(name))
	}
	return rotation.ReplaceAllString(strings.TrimSuffix(name, path.Ext(name)), "") + path.Ext(name)
}

// readRotatedAlike gives a file such as events.jsonl.1 the format that it had before its rotation.
// A job of nothing but lines stays one.
func (f *finder) readRotatedAlike() {
	if !slices.ContainsFunc(f.found, func(s Source) bool { return s.Format() != Lines }) {
		return
	}
	for _, s := range f.found {
		rotated := s.(*file)
		before := rotation.ReplaceAllString(rotated.id.Name, "")
		k, err := f.options.kindOf(before)
		if err == nil && rotated.id.Path != "" && formatsByExtension[k.extension] != "" {
			rotated.kind.format, rotated.kind.extension = k.format, k.extension
		}
	}
}
