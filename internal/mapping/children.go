package mapping

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/function/formula"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
)

// child turns a record's list into the rows of a child table.
type child struct {
	list
	mapper  *Mapper
	formula *formula.Formula // nil without --set
	key     []int            // the columns by which the rows of one list must differ
	// clears says that a record without the field has an empty list, as in XML.
	clears bool
	path   string // Field, with dots between its steps
	file   string
	met    *metFields // nil unless the fields are being checked

	rows, encoded row.List
	cells         []row.Cell
	named         []bool // for each column, whether it is NULL in an element that lacks it
	keys          map[string]int64
	scratch       row.Cells
}

// addOthers readies the slots of looked-up columns and of child tables.
func (m *Mapper) addOthers() error {
	for _, l := range m.table.Lookups {
		m.slots[l.At].lookedUp = true
	}
	if b := m.table.Backfill; b != nil && b.Checked && m.table.LooksUpKey() {
		return job.Usagef("the query reads the table that it writes, so its rows must be found by the key as " +
			"that is stored: leave the key's columns out of --lookup")
	}
	for i, table := range m.table.Children {
		c, err := newChild(m.spec, m.spec.Children[i], table)
		if err != nil {
			return fmt.Errorf("%s: %w", m.spec.Children[i], err)
		}
		s := &m.slots[m.table.Width()+i]
		s.child, s.mapped = c, c.Field
		m.children = append(m.children, c)
	}
	return nil
}

// isUnknownValue reports whether a sound record has a value for a looked-up column, whose cell was refused.
func (m *Mapper) isUnknownValue(p *plan, r *record.Record, i int) bool {
	return m.slots[i].lookedUp && r.Reject == "" && p.sources[i] >= 0 && !column.Blank(r.Value(p.sources[i]).Data)
}

func newChild(target job.Target, spec job.Child, table job.ChildTable) (c *child, err error) {
	c = &child{list: list{Child: spec}, keys: map[string]int64{}}
	table.Columns = slices.Clone(table.Columns)
	for _, at := range table.Foreign {
		table.Columns[at].Generated = true // the writer fills them
	}
	c.key = slices.DeleteFunc(slices.Clone(table.Key), func(at int) bool { return slices.Contains(table.Foreign, at) })
	c.path = strings.ReplaceAll(spec.Field, "/", ".")
	c.own = spec.Field[strings.LastIndexAny(spec.Field, "./")+1:]
	if c.mapper, err = New(job.Target{Mode: job.Append, Map: spec.Map}, table.Table); err != nil {
		return nil, err
	}
	if len(spec.Set) > 0 {
		if c.formula, err = compileChild(target, spec); err != nil {
			return nil, err
		}
	}
	for _, set := range spec.Set {
		if i := c.mapper.names.one(set.Column); i >= 0 {
			c.mapper.slots[i].required = false // an expression's nil is refused all the same
		}
	}
	c.nameBareValues()
	return c, nil
}

// compileChild compiles a child's --set, which knows the job's constants.
func compileChild(target job.Target, spec job.Child) (*formula.Formula, error) {
	return formula.Compile("", spec.Set, job.Target{Scope: target.Scope, Vars: target.Vars, Map: spec.Map})
}

// nameBareValues has elements that are bare values fill the one column that needs a field, unless the list's own
// name has a use.
func (c *child) nameBareValues() {
	isOwn := func(name string) bool { return record.Fold(name) == record.Fold(c.own) }
	var needy []string
	for _, s := range c.mapper.slots {
		if isOwn(s.Name) || isOwn(s.mapped) {
			return
		}
		if s.required && s.mapped == "" {
			needy = append(needy, s.Name)
		}
	}
	if len(needy) == 1 && !slices.ContainsFunc(c.reads(), isOwn) {
		c.own = needy[0]
	}
}

// reads returns the names by which the child's --set uses fields.
func (c *child) reads() []string {
	if c.formula == nil {
		return nil
	}
	return c.formula.Reads()
}

// ChildReads returns the names by which the children's --set uses fields, which may be the record's own.
func ChildReads(spec job.Target) (names []string) {
	for _, child := range spec.Children {
		if f, err := compileChild(spec, child); err == nil { // New reports it
			names = append(names, f.Reads()...)
		}
	}
	return names
}

// SetSource says where the next records come from. spellings are those of the fields inside lists. With repeats,
// a list is an element that repeats, so a record without one has an empty list.
func (m *Mapper) SetSource(name string, spellings map[string]record.Spelling, repeats bool) {
	for _, c := range m.children {
		c.file, c.spellings, c.clears, c.parser = name, spellings, repeats, nil
	}
}

// cell returns the rows in a field of r, which is -1 if its header lacks it. They hold until the next call.
func (c *child) cell(r *record.Record, field int) (row.Cell, error) {
	if c.clears && field >= 0 && r.Value(field).Kind == record.Absent {
		field = c.respelled(r)
	}
	if field < 0 || r.Value(field).Kind == record.Absent {
		if c.clears {
			return row.Cell{State: row.Present}, nil
		}
		return row.Cell{}, nil
	}
	f := &r.Header.Fields[field]
	elements, err := c.elements(r.Values[field], f)
	if err != nil {
		return row.Cell{}, fmt.Errorf("%s %w", f.Name, err)
	}
	c.rows, c.named = c.rows[:0], c.named[:0]
	for _, s := range c.mapper.slots {
		c.named = append(c.named, s.mapped != "")
	}
	clear(c.keys)
	for i := range elements {
		if err := c.add(r, &elements[i], len(elements) > 1); err != nil {
			return row.Cell{}, fmt.Errorf("%s, element %d: %w", f.Name, elements[i].Line, err)
		}
	}
	return row.Cell{State: row.Present, Data: c.withNulls()}, nil
}

// respelled returns the field of r that is the list in another spelling, or -1. XML gives a path such as tiers/tier
// a field of that name only where the element's own, tiers.tier, does not hold all that it leads to.
func (c *child) respelled(r *record.Record) int {
	for i, v := range r.Values {
		if v.Kind != record.Absent && strings.EqualFold(r.Header.Fields[i].Name, c.path) {
			return i
		}
	}
	return -1
}

// add adds an element's row to c.rows.
func (c *child) add(parent, element *record.Record, several bool) error {
	if element.Reject != "" {
		return errors.New(element.Reject)
	}
	place := element.Line
	if c.formula != nil {
		c.formula.Begin(c.file, parent)
		extended, err := c.formula.Extend(element)
		if err != nil {
			return err
		}
		element = &extended
	}
	p, err := c.mapper.plan(element.Header)
	if err == nil {
		err = c.mapper.encode(p, element)
	}
	if err != nil {
		return err
	}
	c.rows, c.cells = c.rows.Append(c.mapper.cells), c.mapper.cells.Split(c.cells[:0])
	for at, cell := range c.cells {
		c.named[at] = c.named[at] || cell.State != row.Absent
	}
	if several && len(c.key) > 0 {
		return c.checkKey(place)
	}
	return nil
}

// checkKey refuses an element whose key, in c.cells, an earlier one has.
func (c *child) checkKey(place int64) error {
	c.scratch = c.scratch[:0]
	for _, at := range c.key {
		if c.cells[at].State != row.Present {
			return nil
		}
		c.scratch = c.scratch.Append(c.cells[at])
	}
	if earlier, repeated := c.keys[string(c.scratch)]; repeated {
		var names []string
		for _, at := range c.key {
			names = append(names, c.mapper.slots[at].Name)
		}
		return fmt.Errorf("it has the same %s as element %d, which a unique index of %s forbids",
			strings.Join(names, " and "), earlier, c.mapper.table.Label)
	}
	c.keys[string(c.scratch)] = place
	return nil
}

// withNulls returns c.rows, with NULL where an element lacks a field that the list has or --map names. A new row
// would hold NULL there, and so a stored one must too.
func (c *child) withNulls() row.List {
	c.encoded = c.encoded[:0]
	for rest := c.rows; len(rest) > 0; {
		var cells row.Cells
		cells, rest = rest.Next()
		c.scratch = c.scratch[:0]
		for at := range c.named {
			var cell row.Cell
			cell, cells = cells.Next()
			if s := &c.mapper.slots[at]; cell.State == row.Absent && c.named[at] && s.Nullable && !s.Default {
				cell.State = row.Null
			}
			c.scratch = c.scratch.Append(cell)
		}
		c.encoded = c.encoded.Append(c.scratch)
	}
	return c.encoded
}

// unused returns the elements' fields with no column that were met since the last call.
func (c *child) unused() (names []string) {
	for _, name := range c.mapper.Unused() {
		isRead := func(read string) bool { return record.Fold(read) == record.Fold(name) }
		holds := func(f record.Field) bool { return strings.HasPrefix(f.Name, name+".") }
		if !slices.ContainsFunc(c.reads(), isRead) && !slices.ContainsFunc(c.mapper.last.header.Fields, holds) {
			names = append(names, c.innerName(name))
		}
	}
	return names
}
