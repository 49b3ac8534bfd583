package source

import (
	"fmt"
	"strings"
)

// maxJSONWalk bounds the recursion outside of records. A deeper value is passed over whole.
const maxJSONWalk = 100

// jsonWalker frames the records of a series of JSON documents, and accounts for all that lies around them.
type jsonWalker struct {
	jsonScanner
	jsonRecords
	text   textCheck
	out    *framer
	around *outline // of all but the insides of records

	arrays  int     // how many of records were read
	first   *branch // the first of them
	offPath bool    // that one is inside an array that the path does not name
}

func newJSONWalker(s jsonScanner, records jsonRecords, text textCheck) *jsonWalker {
	return &jsonWalker{jsonScanner: s, jsonRecords: records, text: text, around: newOutline(joinPath)}
}

func (w *jsonWalker) walk(out *framer) error {
	w.out = out
	for documents := 0; ; documents++ {
		c, ok, err := w.next()
		before, line := w.arrays, w.line
		switch {
		case err != nil:
		case !ok && documents == 0:
			return nil
		case !ok:
			return w.finish()
		case c != '{' && c != '[':
			err = w.unexpected(c, "an object or an array")
		case w.path == wholeDocument:
			err = w.records()
		default:
			err = w.descend(w.around.root, 0, false)
		}
		if err != nil {
			return err
		}
		if w.guessed && w.arrays == before {
			return errorAt(line, "this value has no %q, which looked like the records; name their array with --record",
				w.path)
		}
	}
}

// descend uses up the value at the cursor, which belongs to b. offPath says that it is inside an
// array that the records' path does not name.
func (w *jsonWalker) descend(b *branch, depth int, offPath bool) error {
	switch c := w.data()[0]; {
	case c != '[' && c != '{' || depth >= maxJSONWalk:
		for above := b; above != nil; above = above.parent {
			above.values++
		}
		value, err := w.value()
		w.advance(len(value))
		return err
	case w.at(b.path):
		if w.first == nil {
			w.first, w.offPath = b, offPath
		}
		if offPath != w.offPath && !w.anywhere {
			return twoArrays(w.line, w.first.path, b.path, w.path)
		}
		b.markRecords()
		return w.records()
	case c == '{':
		return w.object(b, func(child *branch) error { return w.descend(child, depth+1, offPath) })
	}
	offPath = offPath || b.path != "" && !strings.HasPrefix(w.path, b.path+".")
	return w.each(']', func() error {
		b.repeats = b.repeats || w.data()[0] == '{'
		return w.descend(b, depth+1, offPath)
	})
}

// object counts the object at the cursor, and calls visit at each of its values.
func (w *jsonWalker) object(b *branch, visit func(child *branch) error) error {
	b.count++
	b.fields = true
	return w.members(func(name []byte) error { return visit(w.around.child(b, name, w.line)) })
}

// records frames each element of the array at the cursor, or the object there.
func (w *jsonWalker) records() error {
	w.arrays++
	if w.data()[0] == '[' {
		return w.each(']', w.record)
	}
	return w.record()
}

func (w *jsonWalker) record() error {
	value, err := w.value()
	if err != nil {
		return err
	}
	if err := w.text.check(value, w.line); err != nil {
		return err
	}
	err = w.out.write(w.line, value)
	w.advance(len(value))
	return err
}

// finish judges the whole document, once it has been read.
func (w *jsonWalker) finish() error {
	switch {
	case w.guessed && w.around.full():
		return fmt.Errorf("much of the JSON lies outside of %q, which looked like its records; "+
			"name their array with --record", w.path)
	case w.guessed:
		return w.verify(w.around)
	case w.arrays > 0:
		return nil
	}
	var arrays choices
	for b := range w.around.root.below() {
		if b.repeats {
			arrays.add(b.path)
		}
	}
	return fmt.Errorf("there is no %q in the JSON; check --record (arrays: %s)", w.path, listOf(arrays))
}

// notes says what was not read.
func (w *jsonWalker) notes(source string) []string {
	alike := func(b *branch) bool { return w.guessed && w.shape.resembles(b) }
	return unreadNote(source, "%d in %q", w.around.root.unread(alike))
}
