package json

import (
	"fmt"
	"strings"

	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/cutter"
	"github.com/towline/towline/internal/source/document"
)

// maxWalkDepth bounds the recursion outside of records. A deeper value is passed over whole.
const maxWalkDepth = 100

// walker frames the records of a series of JSON documents, and accounts for all that lies around them.
type walker struct {
	scanner
	recordPath
	text   cutter.TextCheck
	out    *cutter.Framer
	around *document.Outline // of all but the insides of records

	arrays  int              // how many of records were read
	first   *document.Branch // the first of them
	offPath bool             // that one is inside an array that the path does not name
}

func newWalker(s scanner, records recordPath, text cutter.TextCheck) *walker {
	return &walker{scanner: s, recordPath: records, text: text, around: document.NewOutline(document.JoinPath)}
}

func (w *walker) walk(out *cutter.Framer) error {
	w.out = out
	for documents := 0; ; documents++ {
		c, ok, err := w.next()
		before, line := w.arrays, w.Line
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
			err = w.descend(w.around.Root, 0, false)
		}
		if err != nil {
			return err
		}
		if w.guessed && w.arrays == before {
			return source.ErrorAt(line,
				"this value has no %q, which looked like the records; name their array with --record",
				w.path)
		}
	}
}

// descend uses up the value at the cursor, which belongs to b. offPath says that it is inside an
// array that the records' path does not name.
func (w *walker) descend(b *document.Branch, depth int, offPath bool) error {
	switch c := w.Data()[0]; {
	case c != '[' && c != '{' || depth >= maxWalkDepth:
		for above := b; above != nil; above = above.Parent {
			above.Values++
		}
		value, err := w.value()
		w.Advance(len(value))
		return err
	case w.at(b.Path):
		if w.first == nil {
			w.first, w.offPath = b, offPath
		}
		if offPath != w.offPath && !w.anywhere {
			return twoArrays(w.Line, w.first.Path, b.Path, w.path)
		}
		b.MarkRecords()
		return w.records()
	case c == '{':
		return w.object(b, func(child *document.Branch) error { return w.descend(child, depth+1, offPath) })
	}
	offPath = offPath || b.Path != "" && !strings.HasPrefix(w.path, b.Path+".")
	return w.each(']', func() error {
		b.Repeats = b.Repeats || w.Data()[0] == '{'
		return w.descend(b, depth+1, offPath)
	})
}

// object counts the object at the cursor, and calls visit at each of its values.
func (w *walker) object(b *document.Branch, visit func(child *document.Branch) error) error {
	b.Count++
	b.Fields = true
	return w.members(func(name []byte) error { return visit(w.around.Child(b, name, w.Line)) })
}

// records frames each element of the array at the cursor, or the object there.
func (w *walker) records() error {
	w.arrays++
	if w.Data()[0] == '[' {
		return w.each(']', w.record)
	}
	return w.record()
}

func (w *walker) record() error {
	value, err := w.value()
	if err != nil {
		return err
	}
	if err := w.text.Check(value, w.Line); err != nil {
		return err
	}
	err = w.out.Write(w.Line, value)
	w.Advance(len(value))
	return err
}

// finish judges the whole document, once it has been read.
func (w *walker) finish() error {
	switch {
	case w.guessed && w.around.Full():
		return fmt.Errorf("much of the JSON lies outside of %q, which looked like its records; "+
			"name their array with --record", w.path)
	case w.guessed:
		return w.verify(w.around)
	case w.arrays > 0:
		return nil
	}
	var arrays source.Choices
	for b := range w.around.Root.Below() {
		if b.Repeats {
			arrays.Add(b.Path)
		}
	}
	return fmt.Errorf("there is no %q in the JSON; check --record (arrays: %s)", w.path, source.ListOf(arrays))
}

// notes says what was not read.
func (w *walker) notes(file string) []string {
	alike := func(b *document.Branch) bool { return w.guessed && w.shape.Resembles(b) }
	return document.UnreadNote(file, "%d in %q", w.around.Root.Unread(alike))
}
