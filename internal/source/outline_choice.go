package source

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/record"
)

// wantedNames are the names that a job looks for, each once. Each has the folded spellings that
// would find a field: all of it and, for a path, its first step.
type wantedNames [][2]string

func newWantedNames(names []string) wantedNames {
	var wanted wantedNames
	seen := map[string]bool{}
	for _, path := range newFieldPaths(names) {
		first, _, _ := strings.Cut(path.steps, ".")
		if whole := record.Fold(path.steps); !seen[whole] {
			seen[whole] = true
			wanted = append(wanted, [2]string{whole, record.Fold(first)})
		}
	}
	return wanted
}

// fit counts the names that a branch has as fields.
func (w wantedNames) fit(b *branch) int {
	if len(w) == 0 {
		return 0
	}
	count, has := 0, b.spellings()
	for _, name := range w {
		if has[name[0]] || has[name[1]] {
			count++
		}
	}
	return count
}

// convincing reports whether a fit is most of the names. One name alone, such as id, proves nothing.
func (w wantedNames) convincing(fit int) bool { return fit > 1 && 2*fit > len(w) }

// outfits reports whether one fit is so much better than another that the other is no choice.
func outfits(fit, other int) bool { return fit > 2*other }

// ranked returns branches by their fit, the best first.
func (w wantedNames) ranked(branches []*branch) []*branch {
	fits := map[*branch]int{}
	for _, b := range branches {
		fits[b] = w.fit(b)
	}
	byFit := func(a, b *branch) int { return cmp.Compare(fits[b], fits[a]) }
	return slices.SortedStableFunc(slices.Values(branches), byFit)
}

// choose returns the list that the names clearly mean, or nil.
func (w wantedNames) choose(lists []*branch) *branch {
	if len(lists) == 0 {
		return nil
	}
	lists = w.ranked(lists)
	fit := w.fit(lists[0])
	if !w.convincing(fit) || len(lists) > 1 && !outfits(fit, w.fit(lists[1])) {
		return nil
	}
	return lists[0]
}

// betterInside returns the lists inside of records that fit better than those do, as the products
// in categories may. Whether the lists of all records belong in one table is for the user to say.
func (w wantedNames) betterInside(records *branch) []*branch {
	var better []*branch
	own := w.fit(records)
	for b := range records.below() {
		if b.repeats && b.fields && w.fit(b) > own {
			better = append(better, b)
		}
	}
	return better
}

// recordShape is what the first records of a document look like.
type recordShape struct {
	*branch
	fields map[string]bool // by folded path
	fit    int
}

func newRecordShape(records *branch, wanted wantedNames) *recordShape {
	shape := &recordShape{branch: records, fields: map[string]bool{}, fit: wanted.fit(records)}
	for _, path := range records.fieldPaths() {
		shape.fields[record.Fold(path)] = true
	}
	return shape
}

// compare returns how many fields another branch has, and how many of them the records have too.
func (s *recordShape) compare(other *branch) (width, shared int) {
	paths := other.fieldPaths()
	for _, path := range paths {
		if s.fields[record.Fold(path)] {
			shared++
		}
	}
	return len(paths), shared
}

// resembles reports whether another branch and a usual record share over two thirds of their fields.
func (s *recordShape) resembles(other *branch) bool {
	width, shared := s.compare(other)
	usual := min(len(s.fields), s.values/max(s.count, 1))
	return other.fields && 3*shared > 2*max(width, usual)
}

// unread returns the outermost branches inside b that are neither records nor a mere header: lists,
// and whatever else notable accepts.
func (b *branch) unread(notable func(*branch) bool) []*branch {
	var found []*branch
	for _, child := range b.children {
		switch {
		case child.records:
		case !child.encloses && (child.repeats || notable(child)):
			found = append(found, child)
		default:
			found = append(found, child.unread(notable)...)
		}
	}
	return found
}

// unreadNote returns what the receipt says of branches that were left out, if there are any.
// form spells a count and a path.
func unreadNote(source, form string, unread []*branch) []string {
	if len(unread) == 0 {
		return nil
	}
	var parts choices
	for _, b := range unread {
		parts.add(fmt.Sprintf(form, b.count, strings.TrimPrefix(b.path, "/")))
	}
	return []string{fmt.Sprintf("%s:%d: not read, as they are outside of the records: %s; --record names other records",
		source, unread[0].line, listOf(parts))}
}
