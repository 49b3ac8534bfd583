package document

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
)

// WantedNames are the names that a job looks for, each once. Each has the folded spellings that
// would find a field: all of it and, for a path, its first step.
type WantedNames [][2]string

func NewWantedNames(names []string) WantedNames {
	var wanted WantedNames
	seen := map[string]bool{}
	for _, path := range NewFieldPaths(names) {
		first, _, _ := strings.Cut(path.Steps, ".")
		if whole := record.Fold(path.Steps); !seen[whole] {
			seen[whole] = true
			wanted = append(wanted, [2]string{whole, record.Fold(first)})
		}
	}
	return wanted
}

// Fit counts the names that a branch has as fields.
func (w WantedNames) Fit(b *Branch) int {
	if len(w) == 0 {
		return 0
	}
	count, has := 0, b.foldedNames()
	for _, name := range w {
		if has[name[0]] || has[name[1]] {
			count++
		}
	}
	return count
}

// IsMost reports whether a fit is most of the names. One name alone, such as id, proves nothing.
func (w WantedNames) IsMost(fit int) bool { return fit > 1 && 2*fit > len(w) }

// FitsFarBetter reports whether one fit is so much better than another that the other can be ruled out.
func FitsFarBetter(fit, other int) bool { return fit > 2*other }

// Ranked returns branches by their fit, the best first.
func (w WantedNames) Ranked(branches []*Branch) []*Branch {
	fits := map[*Branch]int{}
	for _, b := range branches {
		fits[b] = w.Fit(b)
	}
	byFit := func(a, b *Branch) int { return cmp.Compare(fits[b], fits[a]) }
	return slices.SortedStableFunc(slices.Values(branches), byFit)
}

// Choose returns the list that the names clearly mean, or nil.
func (w WantedNames) Choose(lists []*Branch) *Branch {
	if len(lists) == 0 {
		return nil
	}
	lists = w.Ranked(lists)
	fit := w.Fit(lists[0])
	if !w.IsMost(fit) || len(lists) > 1 && !FitsFarBetter(fit, w.Fit(lists[1])) {
		return nil
	}
	return lists[0]
}

// BetterInside returns the lists inside of records that fit better than those do, as the products
// in categories may. Whether the lists of all records belong in one table is for the user to say.
func (w WantedNames) BetterInside(records *Branch) []*Branch {
	var better []*Branch
	own := w.Fit(records)
	for b := range records.Below() {
		if b.Repeats && b.Fields && w.Fit(b) > own {
			better = append(better, b)
		}
	}
	return better
}

// RecordShape is what the first records of a document look like.
type RecordShape struct {
	*Branch
	Fields map[string]bool // by folded path
	Fit    int
}

func NewRecordShape(records *Branch, wanted WantedNames) *RecordShape {
	shape := &RecordShape{Branch: records, Fields: map[string]bool{}, Fit: wanted.Fit(records)}
	for _, path := range records.fieldPaths() {
		shape.Fields[record.Fold(path)] = true
	}
	return shape
}

// Compare returns how many fields another branch has, and how many of them the records have too.
func (s *RecordShape) Compare(other *Branch) (width, shared int) {
	paths := other.fieldPaths()
	for _, path := range paths {
		if s.Fields[record.Fold(path)] {
			shared++
		}
	}
	return len(paths), shared
}

// Resembles reports whether another branch and a usual record share over two thirds of their fields.
func (s *RecordShape) Resembles(other *Branch) bool {
	width, shared := s.Compare(other)
	usual := min(len(s.Fields), s.Values/max(s.Count, 1))
	return other.Fields && 3*shared > 2*max(width, usual)
}

// Unread returns the outermost branches inside b that are neither records nor a mere header: lists,
// and whatever else notable accepts.
func (b *Branch) Unread(notable func(*Branch) bool) []*Branch {
	var found []*Branch
	for _, child := range b.Children {
		switch {
		case child.Records:
		case !child.Encloses && (child.Repeats || notable(child)):
			found = append(found, child)
		default:
			found = append(found, child.Unread(notable)...)
		}
	}
	return found
}

// UnreadNote returns what the receipt says of branches that were left out, if there are any.
// form spells a count and a path.
func UnreadNote(file, form string, unread []*Branch) []string {
	if len(unread) == 0 {
		return nil
	}
	var parts source.Choices
	for _, b := range unread {
		parts.Add(fmt.Sprintf(form, b.Count, strings.TrimPrefix(b.Path, "/")))
	}
	return []string{fmt.Sprintf("%s:%d: not read, as they are outside of the records: %s; --record names other records",
		file, unread[0].Line, source.ListOf(parts))}
}
