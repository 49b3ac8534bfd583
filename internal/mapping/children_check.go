package mapping

import (
	"errors"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/phrase"
	"github.com/towline/towline/internal/record"
)

// metFields is what the rows so far show of a child's list.
type metFields struct {
	found  bool          // some row has the field
	inner  record.Header // the fields of its elements
	outer  record.Header // and of the rows
	rivals map[string]*record.Header
}

// maxMet bounds the fields that are remembered, for a source that uses data as names.
const maxMet = 4096

func addFields(to *record.Header, r *record.Record) {
	for i, v := range r.Values {
		name := r.Header.Fields[i].Name
		known := func(f record.Field) bool { return f.Name == name }
		if v.Kind != record.Absent && len(to.Fields) < maxMet && !slices.ContainsFunc(to.Fields, known) {
			to.Fields = append(to.Fields, r.Header.Fields[i])
		}
	}
}

// SeeLists notes the fields of a row's lists, for CheckLists.
func (m *Mapper) SeeLists(r *record.Record) error {
	p, err := m.match(r.Header)
	if err != nil {
		return err
	}
	for i, c := range m.children {
		if c.met == nil {
			c.met = &metFields{rivals: map[string]*record.Header{}}
		}
		addFields(&c.met.outer, r)
		if field := p.sources[m.table.Width()+i]; field >= 0 && r.Value(field).Kind != record.Absent {
			c.met.found = true
			c.see(r, field, &c.met.inner)
		}
		for field, v := range r.Values {
			name := r.Header.Fields[field].Name
			if c.met.found || v.Kind != record.JSON || v.Data[0] != '[' || p.used[field] {
				continue
			}
			if c.met.rivals[name] == nil && len(c.met.rivals) < maxMet {
				c.met.rivals[name] = &record.Header{}
			}
			if header := c.met.rivals[name]; header != nil {
				c.see(r, field, header)
			}
		}
	}
	return nil
}

func (c *child) see(r *record.Record, field int, header *record.Header) {
	elements, _ := c.elements(r.Values[field], &r.Header.Fields[field]) // a worker rejects what is no list
	for i := range elements {
		addFields(header, &elements[i])
	}
}

// ErrOtherList means that no record has a child's field, while another list would fit its table.
var ErrOtherList = errors.New("name that in --child or, if there are no such rows today, add --accept-changes")

// CheckLists reports whether the elements that SeeLists has met can fill the child tables. It also returns the
// children whose field no row had. With open, records name their own fields, so that is no error.
func (m *Mapper) CheckLists(open bool) (lacking []job.Child, err error) {
	var misnamed error
	for _, c := range m.children {
		switch {
		case c.met == nil:
		case len(c.met.inner.Fields) > 0:
			if err := c.check(&c.met.inner); err != nil {
				return nil, fmt.Errorf("%s, in the elements: %w", c.Child, err)
			}
		case !c.met.found && !open:
			return nil, job.Usagef("%s: there is no field %q; the fields are %s", c.Child, c.Field,
				fieldList(&c.met.outer))
		case !c.met.found:
			lacking = append(lacking, c.Child)
			if fitting := c.fittingRivals(); fitting != nil {
				misnamed = fmt.Errorf("%s: no record has the field %q, and the list %s would fit: %w",
					c.Child, c.Field, phrase.List(fitting), ErrOtherList)
			}
		}
	}
	return lacking, misnamed
}

func (c *child) fittingRivals() (names []string) {
	for name, header := range c.met.rivals {
		if len(header.Fields) > 0 && c.check(header) == nil && c.mapper.Matches(header) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// check reports whether elements with some fields can fill the table.
func (c *child) check(fields *record.Header) error {
	header := &record.Header{Fields: slices.Clone(fields.Fields)}
	if c.formula != nil {
		if err := c.formula.Check(true, header, &c.met.outer); err != nil {
			return err
		}
		header = c.formula.Header(header)
	}
	if _, err := c.mapper.Check(header); err != nil {
		return fmt.Errorf("%w\nFlags name a column of that table as %s.COLUMN", err, c.Table)
	}
	return nil
}
