package xml

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/cutter"
	"github.com/towline/towline/internal/source/document"
	"github.com/towline/towline/internal/source/xmltoken"
)

// walker frames the records of an XML document, and accounts for all that lies around them.
type walker struct {
	scanner
	recordPath
	text   cutter.TextCheck
	around *outliner // of all but the insides of records

	firstTag string // the first record's attributes
	nested   int64  // the line of the first record that holds another
}

func (w *walker) walk(out *cutter.Framer) error {
	for {
		token, ok, err := w.next()
		switch {
		case err != nil:
		case !ok:
			return w.finish()
		case (token.Kind == xmltoken.Start || token.Kind == xmltoken.Empty) && w.at(w.place):
			err = w.record(token, out)
		default:
			if closed := w.around.add(token, w.Line); closed != nil {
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
func (w *walker) record(token *xmltoken.Token, out *cutter.Framer) error {
	read := w.around.count(token.Name, w.Line)
	if !read.Records {
		read.MarkRecords()
	}
	if w.standard != nil && w.standard.oneTable {
		if w.shape == nil {
			w.firstTag = string(token.Body)
		} else if w.firstTag != string(token.Body) {
			return source.ErrorAt(w.Line, "the rows of another table start here; export one table to a file")
		}
	}
	size, nests, err := w.element(token)
	if err != nil {
		return err
	}
	element := w.Data()[:size]
	if err := w.text.Check(element, w.Line); err != nil {
		return err
	}
	if w.shape == nil {
		first, _ := outlineStart(scanner{Cursor: document.NewCursor(source.BufferOf(element, io.EOF))})
		w.shape = document.NewRecordShape(first.Root.Children[0], nil)
	}
	if nests && w.nested == 0 && holdsRecord(element) {
		w.nested = w.Line
		if w.names != nil {
			return source.ErrorAt(w.Line, "this <%s> has another right inside it; mend the file, "+
				"or give --record %[1]s to read the inner one as fields of the outer", read.Name)
		}
	}
	token.Kind, token.Size = xmltoken.Empty, size
	return out.Write(w.Line, element)
}

// holdsRecord reports whether an element has a child with its own name and its own first field, as
// where an end tag has slipped past the next record.
func holdsRecord(element []byte) bool {
	var start, token xmltoken.Token
	start.Read(element)
	own := firstField(&start, element[start.Size:])
	for rest, depth := element[start.Size:], 0; len(own) > 0; {
		token.Read(rest)
		rest = rest[token.Size:]
		opens := token.Kind == xmltoken.Start || token.Kind == xmltoken.Empty
		switch {
		case token.Kind == xmltoken.Short:
			return false
		case opens && depth == 0 && bytes.Equal(token.Name, start.Name) && bytes.Equal(firstField(&token, rest), own):
			return true
		case token.Kind == xmltoken.Start:
			depth++
		case token.Kind == xmltoken.End:
			depth--
		}
	}
	return false
}

// firstField returns the name of an element's first attribute or child, given what follows its start tag.
func firstField(start *xmltoken.Token, rest []byte) []byte {
	if name, _, _, _ := xmltoken.Attribute(start.Body); name != nil || start.Kind == xmltoken.Empty {
		return name
	}
	var token xmltoken.Token
	token.Read(xmltoken.TrimSpace(rest))
	if token.Kind == xmltoken.End || bytes.Equal(token.Name, start.Name) {
		return nil
	}
	return token.Name
}

// finish judges the whole document, once it has been read.
func (w *walker) finish() error {
	root := w.around.Root
	switch {
	case len(root.Children) == 0:
		return nil
	case w.path == "":
		if late, err := guessElement(root, nil, nil); late != nil || err != nil {
			return errors.New("found no records near the start of the XML; name their element with --record")
		}
		return nil
	case w.around.Full() && w.names != nil:
		return fmt.Errorf("much of the XML lies outside of %s, which looked like its records; "+
			"name their element with --record", w.label())
	case w.shape != nil || w.standard != nil:
		return w.verify(w.around.Outline)
	}
	var others source.Choices
	for b := range root.Below() {
		if b.Parent != root {
			others.Add(b.Name)
		}
	}
	if len(others) == 0 {
		return nil
	}
	return fmt.Errorf("there is no <%s> in the XML; check --record (elements: %s)", w.label(), source.ListOf(others))
}

// notes says what was not read.
func (w *walker) notes(file string) []string {
	name := w.path[strings.LastIndexByte(w.path, '/')+1:]
	notes := document.UnreadNote(file, "%d of %s", w.around.Root.Unread(func(b *document.Branch) bool {
		return w.shape != nil && (strings.EqualFold(b.Name, name) && b.Fields || w.shape.Resembles(b))
	}))
	for b := range w.around.Root.Below() {
		if b.Encloses && b.HasText() {
			notes = append(notes, fmt.Sprintf("%s:%d: text between the records is not read", file, b.TextLine))
			break
		}
	}
	if w.nested > 0 {
		notes = append(notes, fmt.Sprintf("%s:%d: a record right inside another is read as fields of the outer one",
			file, w.nested))
	}
	return notes
}
