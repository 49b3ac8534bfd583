package source

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/record"
)

// Layout is all that a worker needs to parse a source's cuts. It travels with each item.
type Layout struct {
	Format string `json:"format"` // a Traits.Name
	// Parsed says that the cuts are not in that format, but as AppendParsed makes them.
	Parsed bool `json:"parsed,omitempty"`
	// Detail is whatever else the format's parser needs. Only the format reads it.
	Detail json.RawMessage `json:"detail,omitempty"`
	// Fields holds the header's names or, where records name their own, those of the first ones.
	Fields []string `json:"fields,omitempty"`
	// Delimiter stands between the fields in a record's text, if anything does.
	Delimiter string `json:"delimiter,omitempty"`
	// Paths are fields to look for inside nested values.
	Paths []string `json:"paths,omitempty"`
	// Lists are the paths of fields that were seen to repeat. They are arrays also where they come once.
	Lists []string `json:"lists,omitempty"`
	// Arrays names the fields that fill JSON columns, and so are arrays whether or not they were seen
	// to repeat. The streamer fills it in.
	Arrays []string `json:"arrays,omitempty"`
	// Spellings is what is settled about each field, by name. The spelling under the empty name
	// is that of all other fields. The streamer fills it in.
	Spellings map[string]record.Spelling `json:"spellings,omitempty"`

	Columns []column.Column `json:"-"` // the types that the source states, for a created table
	Key     []string        `json:"-"` // the source's unique key, if it states one
	Export  Export          `json:"-"`
	Part    string          `json:"-"` // the sheet, or the path of the records, if Towline chose it
	// Positions says, for people, what the file has where --columns takes fields by their position.
	Positions string   `json:"-"`
	Summary   string   `json:"-"` // what was found, for people: `csv, separator ";", header on line 3`
	Hints     []string `json:"-"` // what the user should hear before the job starts, without the source's name
	Doubt     string   `json:"-"` // a warning, if nothing in the file shows that its header is one
}

// Export says how to make a file of the texts of some records, such as the rejected ones, that is read as
// their source was. The zero value puts each on a line.
type Export struct {
	Extension string `json:"extension,omitempty"` // that gives such a file its format
	Head      string `json:"head,omitempty"`      // stands before the first record, as a header does
	Between   string `json:"between,omitempty"`   // stands between two, if that is not just a line end
	Tail      string `json:"tail,omitempty"`      // stands after the last, if that is not just a line end
}

// Before returns what precedes the record at a position, from 0.
func (e Export) Before(position int) string {
	if position == 0 {
		return e.Head
	}
	return cmp.Or(e.Between, "\n")
}

// End returns what follows the last record.
func (e Export) End() string { return cmp.Or(e.Tail, "\n") }

// FieldNamed returns a field with its spelling.
func (l *Layout) FieldNamed(name string) record.Field {
	spelling, ok := l.Spellings[name]
	if !ok {
		spelling = l.Spellings[""]
	}
	return record.Field{Name: name, Spelling: spelling}
}

// HeaderOf returns a header of fields with their spellings.
func (l *Layout) HeaderOf(names []string) *record.Header {
	header := &record.Header{Fields: make([]record.Field, len(names))}
	for i, name := range names {
		header.Fields[i] = l.FieldNamed(name)
	}
	return header
}

// AddLists makes arrays of more fields, as if the first records had repeated them.
func (l *Layout) AddLists(paths []string) {
	l.Lists = slices.Concat(l.Lists, paths)
	l.Fields = slices.DeleteFunc(slices.Clone(l.Fields), func(field string) bool {
		return slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(field, path+".") })
	})
}
