package streamer

import (
	"context"
	"reflect"
	"regexp"

	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/source"
)

// prepared is what the sources that a run has opened so far mean for the next one.
type prepared struct {
	lastLayout  *source.Layout
	hinted      map[string]int // how many had each kind of hint
	openReaders int            // how many had more records after their watermarks
}

// prepare opens a source, settles its spellings and checks its fields against the table.
func (r *run) prepare(ctx context.Context, in *input) error {
	defer r.shareLayout(in)
	if err := r.settle(ctx, in); err != nil || in.checked {
		return err
	}
	in.checked = true
	r.sayHints(in)
	table := r.currentTable()
	if in.source.Traits().Repeats {
		in.layout = new(*in.layout)
		in.layout.Arrays = mapping.Documents(r.spec.Target, table)
	}
	if err := r.checkHeader(ctx, in, table); err != nil {
		return err
	}
	lists, err := r.checkLists(ctx, in, table)
	if err != nil {
		return err
	}
	return r.checkShape(in, table, lists)
}

// shareLayout lets a source use the layout of the one before it, if they are the same. Most of a folder's are.
func (r *run) shareLayout(in *input) {
	if reflect.DeepEqual(r.prepared.lastLayout, in.layout) {
		in.layout = r.prepared.lastLayout
	}
	r.prepared.lastLayout = in.layout
}

// checkAhead prepares the first source and every other file with a header of its own, so that
// one which does not fit stops the job before any write.
func (r *run) checkAhead(ctx context.Context) error {
	first := true
	for _, in := range r.inputs {
		if in.complete || !first && (!in.isFile() || in.source.Traits().Plain) {
			continue
		}
		if err := r.prepare(ctx, in); err != nil {
			return err
		}
		if !first {
			if err := in.closeReader(); err != nil {
				return err
			}
		}
		first = false
	}
	return nil
}

// maxHinted is for how many of a job's sources one kind of hint is shown.
const maxHinted = 3

// sayHints says what was found in a source, unless many before it were the same.
func (r *run) sayHints(in *input) {
	for _, hint := range in.layout.Hints {
		kind := particulars.ReplaceAllString(hint, "")
		switch r.prepared.hinted[kind]++; {
		case r.prepared.hinted[kind] < maxHinted:
			r.notes.caution(in.name + ": " + hint)
		case r.prepared.hinted[kind] == maxHinted:
			r.notes.caution(in.name + ": " + hint + " (not said again of other files)")
		}
	}
}

// particulars matches the numbers and quoted names by which hints of one kind differ.
var particulars = regexp.MustCompile(`\d+|"[^"]*"(, )?`)
