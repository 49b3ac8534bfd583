package secret

import (
	"cmp"
	"slices"
	"strings"
	"sync"
)

// held is the sets that this process masks. The slice is replaced and never changed.
var held struct {
	sync.RWMutex
	sets []*Set
}

// Hold has the process mask a set's secrets until release is called.
func Hold(set Set) (release func()) {
	held.Lock()
	defer held.Unlock()
	held.sets = append(slices.Clip(held.sets), &set)
	return func() {
		held.Lock()
		defer held.Unlock()
		held.sets = slices.DeleteFunc(slices.Clone(held.sets), func(other *Set) bool { return other == &set })
	}
}

func heldSets() []*Set {
	held.RLock()
	defer held.RUnlock()
	return held.sets
}

// Within returns the held patterns that occur in a text, for another process that is sent that text.
func Within(text string) (set Set) {
	text = lower(text)
	for _, s := range heldSets() {
		for _, p := range *s {
			if strings.Contains(text, p.Text) {
				set = set.with(p)
			}
		}
	}
	return set
}

// Mask returns a message without the secrets that the process holds, and without those that its own
// form gives away, such as a URL's password.
func Mask(message string) string { return Set(nil).Mask(message) }

// Mask is the package's Mask, with this set held too.
func (s Set) Mask(message string) string {
	evident := inPlace(evidentIn(message))
	return replace(message, append(slices.Clip(heldSets()), &s, &evident), false)
}

// MaskRecord returns a user's data without the held secrets that are certain. It makes no guess,
// since a rejected record may be mended and loaded.
func MaskRecord(text string) string { return Set(nil).MaskRecord(text) }

// MaskRecord is the package's MaskRecord, with this set held too.
func (s Set) MaskRecord(text string) string {
	return replace(text, append(slices.Clip(heldSets()), &s), true)
}

// inPlace returns patterns that mask findings in the text that they were found in, however ordinary.
func inPlace(findings []finding) (set Set) {
	for _, f := range findings {
		set = append(set, f.pattern(Stars, false))
	}
	return set
}

// span is a part of a text to mask.
type span struct {
	from, to int
	shown    string
}

// replace masks secrets that overlap as one, so that no end of either is left.
func replace(text string, sets []*Set, record bool) string {
	var spans []span
	folded := lower(text)
	cuts := cutsIn(text)
	for _, set := range sets {
		for _, p := range *set {
			if p.InRecords || !record {
				spans = p.find(spans, folded, cuts)
			}
		}
	}
	if spans == nil {
		return text
	}
	// Of equal spans the one with a name comes first, since $ sorts before *.
	slices.SortFunc(spans, func(a, b span) int {
		return cmp.Or(a.from-b.from, b.to-a.to, cmp.Compare(a.shown, b.shown))
	})
	var out strings.Builder
	done := 0
	for _, s := range spans {
		if s.from >= done {
			out.WriteString(text[done:s.from] + s.shown)
		}
		done = max(done, s.to)
	}
	return out.String() + text[done:]
}

// cutMark ends a value that a message has shortened.
const cutMark = "…"

// minCutSecret is the shortest start of a secret that is masked before a cutMark. Less gives little
// away, and may be any word's end.
const minCutSecret = 6

func cutsIn(text string) (cuts []int) {
	for from := 0; ; from += len(cutMark) {
		at := strings.Index(text[from:], cutMark)
		if at < 0 {
			return cuts
		}
		from += at
		cuts = append(cuts, from)
	}
}

// find appends the places of a pattern in a text, also where one of the cuts has taken its end.
func (p Pattern) find(spans []span, text string, cuts []int) []span {
	if p.From < 0 || p.From >= p.To || p.To > len(p.Text) { // it may have come over the network
		return spans
	}
	for from := 0; ; from++ {
		at := strings.Index(text[from:], p.Text)
		if at < 0 {
			break
		}
		from += at
		spans = append(spans, span{from + p.From, from + p.To, p.Shown})
	}
	for _, cut := range cuts {
		for kept := min(len(p.Text)-1, cut); kept >= p.From+minCutSecret; kept-- {
			if start := cut - kept; text[start:cut] == p.Text[:kept] {
				spans = append(spans, span{start + p.From, min(start+p.To, cut), p.Shown})
				break
			}
		}
	}
	return spans
}
