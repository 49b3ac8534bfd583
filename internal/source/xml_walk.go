package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/towline/towline/internal/source/markup"
)

// xmlWalker frames the records of an XML document, and accounts for all that lies around them.
type xmlWalker struct {
	xmlScanner
	xmlRecords
	text   textCheck
	around *xmlOutline // of all but the insides of records

	firstTag string // the first record's attributes
	nested   int64  // the line of the first record that holds another
}

func (w *xmlWalker) walk(out *framer) error {
	for {
		token, ok, err := w.next()
		switch {
		case err != nil:
		case !ok:
			return w.finish()
		case (token.Kind == markup.Start || token.Kind == markup.Empty) && w.at(w.place):
			err = w.record(token, out)
		default:
			if closed := w.around.add(token, w.line); closed != nil {
				err = w.checkName(closed)
			}
		}
		if err != nil {
			return err
		}
		w.pass(token)
	}
}

// record frames the element that token starts, and makes token stand for all of it.
func (w *xmlWalker) record(token *markup.Token, out *framer) error {
	read := w.around.count(token.Name, w.line)
	if !read.records {
		read.markRecords()
	}
	if w.standard != nil && w.standard.oneTable {
		if w.shape == nil {
			w.firstTag = string(token.Body)
		} else if w.firstTag != string(token.Body) {
			return errorAt(w.line, "the rows of another table start here; export one table to a file")
		}
	}
	size, nests, err := w.element(token)
	if err != nil {
		return err
	}
	element := w.data()[:size]
	if err := w.text.check(element, w.line); err != nil {
		return err
	}
	if w.shape == nil {
		first, _ := outlineXML(xmlScanner{cursor: &cursor{buffer: &buffer{buf: element, err: io.EOF}, line: 1}})
		w.shape = newRecordShape(first.root.children[0], nil)
	}
	if nests && w.nested == 0 && holdsRecord(element) {
		w.nested = w.line
		if w.names != nil {
			return errorAt(w.line, "this <%s> has another right inside it; mend the file, "+
				"or give --record %[1]s to read the inner one as fields of the outer", read.name)
		}
	}
	token.Kind, token.Size = markup.Empty, size
	return out.write(w.line, element)
}

// holdsRecord reports whether an element has a child with its own name and its own first field, as
// where an end tag has slipped past the next record.
func holdsRecord(element []byte) bool {
	var start, token markup.Token
	start.Read(element)
	own := firstField(&start, element[start.Size:])
	for rest, depth := element[start.Size:], 0; len(own) > 0; {
		token.Read(rest)
		rest = rest[token.Size:]
		opens := token.Kind == markup.Start || token.Kind == markup.Empty
		switch {
		case token.Kind == markup.Short:
			return false
		case opens && depth == 0 && bytes.Equal(token.Name, start.Name) && bytes.Equal(firstField(&token, rest), own):
			return true
		case token.Kind == markup.Start:
			depth++
		case token.Kind == markup.End:
			depth--
		}
	}
	return false
}

// firstField returns the name of an element's first attribute or child, given what follows its start tag.
func firstField(start *markup.Token, rest []byte) []byte {
	if name, _, _, _ := markup.Attribute(start.Body); name != nil || start.Kind == markup.Empty {
		return name
	}
	var token markup.Token
	token.Read(markup.TrimSpace(rest))
	if token.Kind == markup.End || bytes.Equal(token.Name, start.Name) {
		return nil
	}
	return token.Name
}

// finish judges the whole document, once it has been read.
func (w *xmlWalker) finish() error {
	document := w.around.root
	switch {
	case len(document.children) == 0:
		return nil
	case w.path == "":
		if late, err := guessElement(document, nil, nil); late != nil || err != nil {
			return errors.New("found no records near the start of the XML; name their element with --record")
		}
		return nil
	case w.around.full() && w.names != nil:
		return fmt.Errorf("much of the XML lies outside of %s, which looked like its records; "+
			"name their element with --record", w.label())
	case w.shape != nil || w.standard != nil:
		return w.verify(w.around.outline)
	}
	var others choices
	for b := range document.below() {
		if b.parent != document {
			others.add(b.name)
		}
	}
	if len(others) == 0 {
		return nil
	}
	return fmt.Errorf("there is no <%s> in the XML; check --record (elements: %s)", w.label(), listOf(others))
}

// notes says what was not read.
func (w *xmlWalker) notes(source string) []string {
	name := w.path[strings.LastIndexByte(w.path, '/')+1:]
	notes := unreadNote(source, "%d of %s", w.around.root.unread(func(b *branch) bool {
		return w.shape != nil && (strings.EqualFold(b.name, name) && b.fields || w.shape.resembles(b))
	}))
	for b := range w.around.root.below() {
		if b.encloses && b.hasText() {
			notes = append(notes, fmt.Sprintf("%s:%d: text between the records is not read", source, b.textLine))
			break
		}
	}
	if w.nested > 0 {
		notes = append(notes, fmt.Sprintf("%s:%d: a record right inside another is read as fields of the outer one",
			source, w.nested))
	}
	return notes
}
