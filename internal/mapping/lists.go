package mapping

import (
	"bytes"
	"errors"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/json"
)

// list reads the elements of a child's field.
type list struct {
	job.Child
	own string // the field of an element that is a bare value
	// spellings are the source's. That of a field inside the list is under innerName.
	spellings map[string]record.Spelling

	parser   *json.Elements
	fallback record.Spelling // with which parser was made
}

// innerName is what a source's spellings and messages call a field of the elements.
func (l *list) innerName(name string) string { return l.Field + "." + name }

// elements returns the records in one value of the field. They hold until the next call. An error reads well after
// the field's name.
func (l *list) elements(v record.Value, field *record.Field) ([]record.Record, error) {
	text := bytes.TrimSpace(v.Data)
	if len(text) == 0 {
		return nil, nil
	}
	if text[0] != '[' && text[0] != '{' {
		return nil, errors.New(column.Show(v.Data) + " is not a list: make one of it with --set and split()")
	}
	if l.parser == nil || l.fallback != field.Spelling {
		l.fallback = field.Spelling
		l.parser = json.NewElements(l.layout(), l.own)
	}
	return l.parser.Parse(text)
}

func (l *list) layout() source.Layout {
	layout := source.Layout{Spellings: map[string]record.Spelling{"": l.fallback}}
	for name, spelling := range l.spellings {
		if inner, inside := strings.CutPrefix(name, l.innerName("")); inside && inner != "" {
			layout.Spellings[inner] = spelling
		}
	}
	if spelling, settled := layout.Spellings[record.OwnText]; settled {
		layout.Spellings[l.own] = spelling
	}
	for _, pair := range l.Map {
		layout.Paths = append(layout.Paths, pair.Value)
	}
	return layout
}

// listSpellings follows the fields inside a list for Spellings.
type listSpellings struct {
	list
	seen   Spellings
	header *record.Header
	width  int // of header, when field was found in it
	field  int
}

// NewSpellings returns Spellings that also follow the fields inside the children's lists. What is known stands.
func NewSpellings(children []job.Child, known map[string]record.Spelling) *Spellings {
	s := &Spellings{byName: map[string]*evidence{}}
	for _, child := range children {
		l := &listSpellings{list: list{Child: child, own: record.OwnText, spellings: known}}
		l.seen = Spellings{byName: s.byName, prefix: l.innerName("")}
		s.lists = append(s.lists, l)
	}
	return s
}

func (l *listSpellings) add(r *record.Record) {
	if l.header != r.Header || l.width != len(r.Header.Fields) {
		l.header, l.width = r.Header, len(r.Header.Fields)
		l.field, _ = newFieldNames(r.Header.Fields).field(l.Field)
	}
	if l.field < 0 {
		return
	}
	elements, _ := l.elements(r.Value(l.field), &r.Header.Fields[l.field]) // a worker rejects what is no list
	for i := range elements {
		l.seen.Add(&elements[i])
	}
}
