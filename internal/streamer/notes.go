package streamer

import (
	"fmt"
	"slices"
	"sync"

	"github.com/rs/zerolog"
)

// maxNotes bounds what a source with endless new fields can make a run say.
const maxNotes = 40

// notes collects what a run tells its user, in the receipt or the log. Each text is said once. It is safe for
// concurrent use.
type notes struct {
	log zerolog.Logger

	mu      sync.Mutex
	said    map[string]bool
	kept    []string
	dropped int // past maxNotes
}

// once reports whether a text is yet to be said, and counts it as said.
func (n *notes) once(text string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	said := n.said[text]
	n.said[text] = true
	return !said
}

// add keeps texts for the receipt.
func (n *notes) add(texts ...string) {
	for _, text := range texts {
		if n.once(text) {
			n.keep(text)
		}
	}
}

// warn logs a text that the receipt need not have.
func (n *notes) warn(text string) {
	if n.once(text) {
		n.log.Warn().Msg(text)
	}
}

// caution keeps a text for the receipt and also logs it, since the user may want to stop the job for it.
func (n *notes) caution(text string) {
	if n.once(text) {
		n.log.Warn().Msg(text)
		n.keep(text)
	}
}

func (n *notes) keep(text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.kept = append(n.kept, text)
	if len(n.kept) > maxNotes {
		n.dropped++
		n.kept = slices.Delete(n.kept, maxNotes/2, maxNotes/2+1) // the last ones tell how the run ended
	}
}

// all returns the receipt's notes so far.
func (n *notes) all() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	all := slices.Clone(n.kept)
	if n.dropped > 0 {
		all = slices.Insert(all, maxNotes/2, fmt.Sprintf("(%d more notes are left out)", n.dropped))
	}
	return all
}
