package mapping

import (
	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/record"
)

// maxSpelled bounds the fields followed, for a source that uses data as names. No table has more columns.
const maxSpelled = 4096

// Spellings works out from a source's values how each field writes numbers and dates. The zero
// value is ready. What a header already says about a field stands.
type Spellings struct {
	Semicolons bool // they separate the source's fields

	byName map[string]*evidence
	header *record.Header
	fields []*evidence // by position in header; nil past maxSpelled

	lists  []*listSpellings
	prefix string // of the names, inside a list
}

// Add takes a record's values into account.
func (s *Spellings) Add(r *record.Record) {
	if r.Reject != "" || r.Header == nil {
		return
	}
	if s.header != r.Header {
		s.header, s.fields = r.Header, s.fields[:0]
	}
	for _, f := range r.Header.Fields[len(s.fields):] {
		if s.byName == nil {
			s.byName = map[string]*evidence{}
		}
		name := s.prefix + f.Name
		if s.byName[name] == nil && len(s.byName) < maxSpelled {
			s.byName[name] = &evidence{Given: f.Spelling}
		}
		s.fields = append(s.fields, s.byName[name])
	}
	for _, l := range s.lists {
		l.add(r)
	}
	for i, e := range s.fields {
		if v := r.Value(i); e != nil && v.Kind == record.Text && !column.Blank(v.Data) {
			look := column.Inspect(v.Data)
			e.add(v.Data, &look)
			e.addCurrency(look.Shows.Currency)
		}
	}
}

// Settled returns what the values so far have shown, by field.
func (s *Spellings) Settled() map[string]record.Spelling {
	return s.collect((*evidence).settled)
}

// FoundCurrency reports whether some field of numbers has a currency that its header did not give.
func (s *Spellings) FoundCurrency() bool {
	for _, e := range s.byName {
		if !e.wordy() && e.Given.Currency == "" && len(e.currencies) > 0 {
			return true
		}
	}
	return false
}

// Unsettled reports whether some field of numbers or dates has values that read two ways, and
// nothing that says which.
func (s *Spellings) Unsettled() bool {
	for _, e := range s.byName {
		if !e.wordy() && e.open(e.settled()) {
			return true
		}
	}
	return false
}

// Final returns Settled with the defaults that are safe once a whole source was seen.
func (s *Spellings) Final() map[string]record.Spelling {
	around := conventions{semicolons: s.Semicolons}
	for _, e := range s.byName {
		around.note(e)
	}
	return s.collect(func(e *evidence) record.Spelling { return e.final(around) })
}

func (s *Spellings) collect(decide func(*evidence) record.Spelling) map[string]record.Spelling {
	spellings := map[string]record.Spelling{}
	for name, e := range s.byName {
		// In a Layout the empty name stands for all other fields, so it cannot be one's own.
		if spelling := decide(e); spelling != (record.Spelling{}) && name != "" {
			spellings[name] = spelling
		}
	}
	return spellings
}
