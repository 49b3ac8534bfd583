package mapping

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/phrase"
	"github.com/towline/towline/internal/record"
)

// metFields is what the rows so far show of a child's list.
type metFields struct {
	found  bool                      // some row has the field
	inner  record.Header             // the fields of its elements
	outer  record.Header             // and of the rows
	rivals map[string]*record.Header // the fields of the rows' other lists
	nested map[string]*record.Header // and of the lists inside an object that the field holds
	other  list                      // reads both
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

// SeeLists notes the fields of a row's lists, for CheckLists. It shows visit each element, with its child's place.
func (m *Mapper) SeeLists(r *record.Record, visit func(child int, element *record.Record)) error {
	p, err := m.match(r.Header)
	if err != nil {
		return err
	}
	for i, c := range m.children {
		if c.met == nil {
			c.met = &metFields{rivals: map[string]*record.Header{}, nested: map[string]*record.Header{}}
			c.met.other = list{Child: c.Child, own: c.own}
		}
		addFields(&c.met.outer, r)
		if field := p.sources[m.table.Width()+i]; field >= 0 && r.Value(field).Kind != record.Absent {
			c.met.found = true
			elements, _ := c.elements(r.Values[field], &r.Header.Fields[field]) // a worker rejects what is no list
			for n := range elements {
				addFields(&c.met.inner, &elements[n])
				visit(i, &elements[n])
			}
			if len(elements) == 1 && (c.clears || r.Values[field].Data[0] == '{') {
				c.seeOtherLists(c.met.nested, &elements[0], "[{", nil)
			}
		}
		if !c.met.found {
			c.seeOtherLists(c.met.rivals, r, "[", p.used)
		}
	}
	return nil
}

// seeOtherLists notes the elements' fields of each value that starts with one of some brackets, unless it is used.
func (c *child) seeOtherLists(lists map[string]*record.Header, r *record.Record, brackets string, used []bool) {
	for field, v := range r.Values {
		if v.Kind != record.JSON || strings.IndexByte(brackets, v.Data[0]) < 0 || used != nil && used[field] {
			continue
		}
		f := &r.Header.Fields[field]
		if lists[f.Name] == nil {
			if len(lists) >= maxMet {
				continue
			}
			lists[f.Name] = &record.Header{}
		}
		elements, _ := c.met.other.elements(v, f)
		for i := range elements {
			addFields(lists[f.Name], &elements[i])
		}
	}
}

// ListFills returns what fills each column of a child table, as Explain says it, given the elements that SeeLists has
// met. It also returns the field of an element that is a bare value.
func (m *Mapper) ListFills(child int) (fills []string, own string, err error) {
	c := m.children[child]
	fills, err = c.mapper.Explain(c.extended(&c.met.inner))
	return fills, c.own, err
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
			if err := c.checkUnwrapped(); err != nil {
				return nil, err
			}
			if err := c.check(&c.met.inner); err != nil {
				return nil, fmt.Errorf("%s, in the elements: %w", c.Child, err)
			}
		case !c.met.found && !open:
			return nil, job.Usagef("%s: there is no field %q; the fields are %s", c.Child, c.Field,
				fieldList(&c.met.outer))
		case !c.met.found:
			lacking = append(lacking, c.Child)
			if fitting := c.fitting(c.met.rivals); fitting != nil {
				misnamed = fmt.Errorf("%s: no record has the field %q, and the list %s would fit: %w",
					c.Child, c.Field, phrase.List(fitting), ErrOtherList)
			}
		}
	}
	return lacking, misnamed
}

// checkUnwrapped names the list that was meant, where the child's field holds nothing else, or does not fit.
func (c *child) checkUnwrapped() error {
	inner := c.fitting(c.met.nested)
	isBeside := func(f record.Field) bool { return !strings.HasPrefix(f.Name+".", inner[0]+".") }
	if inner == nil || slices.ContainsFunc(c.met.inner.Fields, isBeside) && c.check(&c.met.inner) == nil {
		return nil
	}
	meant := job.Child{Table: c.Table, Field: c.innerName(inner[0])}
	if c.clears { // XML finds an element at any depth
		meant.Field = inner[0]
	}
	return job.Usagef("%s: %q only wraps the list whose elements fit that table: use %s", c.Child, c.Field, meant)
}

// fitting returns the names of the lists whose elements could fill the table.
func (c *child) fitting(lists map[string]*record.Header) (names []string) {
	for name, header := range lists {
		if len(header.Fields) > 0 && c.check(header) == nil && c.mapper.Matches(header) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// check reports whether elements with some fields can fill the table.
func (c *child) check(fields *record.Header) error {
	if c.formula != nil {
		if err := c.formula.Check(true, fields, &c.met.outer); err != nil {
			return err
		}
	}
	if _, err := c.mapper.Check(c.extended(fields)); err != nil {
		return fmt.Errorf("%w\nFlags name a column of that table as %s.COLUMN", err, c.Table)
	}
	return nil
}

// extended returns the elements' fields with those that the child's --set adds.
func (c *child) extended(fields *record.Header) *record.Header {
	header := &record.Header{Fields: slices.Clone(fields.Fields)}
	if c.formula == nil {
		return header
	}
	return c.formula.Header(header)
}
