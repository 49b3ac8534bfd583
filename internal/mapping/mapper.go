// Package mapping decides which field fills which column, turns records into rows, and works out
// from a source's values how it spells them and what table would hold them. It does no I/O, and
// may import job, record, column, row, formula, phrase, source and json, as which any format holds a list.
package mapping

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/function/formula"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/phrase"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
)

// Mapper turns records into the rows of one target. One goroutine uses it.
type Mapper struct {
	spec   job.Target
	table  job.Table
	slots  []slot // one for each column
	names  names  // of the columns
	scoped []int  // the columns that --scope fills
	shards *pattern
	strict bool

	children []*child
	check    *formula.RowCheck // nil without --check

	plans  map[*record.Header]*plan
	last   *plan
	named  map[string]bool // unused fields that were already reported
	unused []string

	from   *record.Record // whose rows are being encoded
	value  []byte
	cells  row.Cells
	read   row.Cells
	fields row.Cells

	useful bool // a backfill's first row was checked for a result with no column
}

// slot is a column, with what the job says about it.
type slot struct {
	column.Column
	mapped   string   // the field that --map names
	scope    row.Cell // the value that --scope gives, if Present
	key      bool     // rows are told apart by it, and --scope does not fill it
	required bool     // every row must name it
	lookedUp bool     // empty text is no value
	child    *child   // set if the slot is a child table's
}

func (s *slot) scoped() bool { return s.scope.State == row.Present }

// New checks --map and --scope against the table.
func New(spec job.Target, table job.Table) (*Mapper, error) {
	m := &Mapper{spec: spec, table: table, plans: map[*record.Header]*plan{}, named: map[string]bool{}}
	if spec.Discard || len(table.Columns) == 0 {
		return m, nil
	}
	inserts := !spec.Mode.Matches()
	for i, c := range table.Columns {
		m.names.add(c.Name)
		key := (!inserts || len(spec.Key) > 0) && slices.Contains(table.Key, i) && !c.Generated
		m.slots = append(m.slots, slot{Column: c, key: key, required: key || inserts && c.Required()})
	}
	for _, pair := range spec.Scope {
		if err := m.fillScope(pair); err != nil {
			return nil, err
		}
	}
	for _, pair := range spec.Map {
		s, err := m.claim("--map", pair)
		if err != nil {
			return nil, err
		}
		s.mapped = pair.Value
	}
	var err error
	if err := m.addOthers(); err != nil {
		return nil, err
	}
	if m.check, err = formula.CompileCheck(spec, table.Stored()); err != nil {
		return nil, err
	}
	if spec.Sharded() {
		m.shards, err = parsePattern(spec.Table)
	}
	return m, err
}

// claim returns the column that a flag fills.
func (m *Mapper) claim(flag string, pair job.Pair) (*slot, error) {
	i := m.names.one(pair.Column)
	if i < 0 {
		return nil, job.Usagef("%s %s=%s: %s has no column %q; it has %s",
			flag, pair.Column, pair.Value, m.table.Label, pair.Column, phrase.List(m.names.all))
	}
	s := &m.slots[i]
	switch {
	case s.Generated:
		return nil, job.Usagef("%s %s=%s: the database computes column %s", flag, pair.Column, pair.Value, s.Name)
	case s.mapped != "" || flag == "--scope" && s.scoped():
		return nil, job.Usagef("%s %s=%s: another %[1]s already fills column %[4]s",
			flag, pair.Column, pair.Value, s.Name)
	}
	return s, nil
}

// Check reports whether records with this header can fill the table, and returns the fields that
// have no column. Unused does not report those again.
func (m *Mapper) Check(h *record.Header) (unused []string, err error) {
	if len(m.slots) == 0 {
		return nil, nil
	}
	p, err := m.plan(h)
	if err != nil {
		return nil, err
	}
	for i, s := range m.slots {
		switch {
		case p.sources[i] >= 0, s.child != nil: // CheckLists sees to that
		case s.mapped != "":
			return nil, job.Usagef("--map %s=%s: there is no field %q; the fields are %s",
				s.Name, s.mapped, s.mapped, fieldList(h))
		case s.key:
			return nil, job.Usagef("no field fills the key column %s: name one with --map %s; the fields are %s",
				s.Name, phrase.ShellWord(s.Name+"=FIELD"), fieldList(h))
		case s.required:
			return nil, job.Usagef("no field fills column %s, which is NOT NULL and has no default: "+
				"add --map %s or --set %s; the fields are %s",
				s.Name, phrase.ShellWord(s.Name+"=FIELD"), phrase.ShellWord(s.Name+"=VALUE"), fieldList(h))
		}
	}
	if slices.Max(p.sources) < 0 {
		return nil, m.noMatch(h)
	}
	for i, from := range p.shards {
		if from.field < 0 && from.scope == nil {
			return nil, job.Usagef("--table %s: there is no field %q; the fields are %s", m.spec.Table,
				m.shards.fields[i], fieldList(h))
		}
	}
	m.unused = nil
	return p.unused, m.checkUseful(p, p.unused, h)
}

// CheckFields returns a usage error if --check names what is no column, and no field of any header. With open,
// more fields may come.
func (m *Mapper) CheckFields(open bool, headers ...*record.Header) error {
	if m.check == nil {
		return nil
	}
	return m.check.CheckFields(open, headers...)
}

func (m *Mapper) noMatch(h *record.Header) error {
	return job.Usagef("no field matches a column of %s: pair them with --map COLUMN=FIELD; the fields are %s, "+
		"and the columns %s",
		m.table.Label, fieldList(h), phrase.List(m.names.all))
}

// Unused returns the fields with no column that were met since the last call.
func (m *Mapper) Unused() []string {
	unused := m.unused
	m.unused = nil
	for _, c := range m.children {
		unused = append(unused, c.unused()...)
	}
	return unused
}

// Append encodes all the rows of one record at the end of dst, or none of them and says why.
// An error stops the job, and may be a *column.UnsettledError.
func (m *Mapper) Append(dst []byte, from *record.Record, rows []record.Record) (out []byte, reject string, err error) {
	if m.spec.Discard {
		return dst, "", nil
	}
	out, m.from = dst, from
	for i := range rows {
		r := &rows[i]
		p, err := m.plan(r.Header)
		if err != nil {
			return dst, "", err
		}
		if m.strict && len(p.unused) > 0 {
			if err := m.newField(p, r); err != nil {
				return dst, "", err
			}
		}
		encoded := row.Row{Line: from.Line, More: i > 0}
		if err = m.encode(p, r); err == nil && m.shards != nil {
			encoded.Shard, err = m.shard(p, r)
		}
		if err == nil && m.check != nil {
			m.fields, err = m.check.AppendFields(m.fields[:0], from, r)
			encoded.Fields = m.fields
		}
		if isUnsettled(err) || errors.Is(err, errOutgrown) || err != nil && job.IsUsage(err) {
			return dst, "", err
		}
		if err != nil {
			return dst, err.Error(), nil //nolint:nilerr // a bad value costs only its record
		}
		if m.table.Backfill != nil {
			if err := m.checkBackfill(p); err != nil {
				return dst, "", err
			}
			encoded.Read = m.asRead(from)
		}
		encoded.Cells = m.cells
		out = row.Append(out, &encoded)
	}
	return out, "", nil
}

func isUnsettled(err error) bool {
	_, unsettled := errors.AsType[*column.UnsettledError](err)
	return unsettled
}

// encode leaves a row's cells in m.cells.
func (m *Mapper) encode(p *plan, r *record.Record) error {
	if err := m.checkScope(p, r); err != nil {
		return err
	}
	cells, filled := m.cells[:0], false
	emptyKey, keyed := -1, false
	for i := range m.slots {
		cell, err := m.cell(p, r, i)
		if err != nil {
			return err
		}
		switch {
		case !m.slots[i].key:
		case len(cell.Data) > 0:
			keyed = true
		default:
			emptyKey = i
		}
		filled = filled || cell.State != row.Absent && !m.slots[i].scoped()
		cells = cells.Append(cell)
	}
	m.cells = cells
	switch {
	case emptyKey >= 0 && !keyed: // one part of a longer key may be empty text
		return fmt.Errorf("the key %s is empty", p.fieldName(emptyKey))
	case !filled:
		return fmt.Errorf("none of its fields matches a column of %s", m.table.Label)
	}
	return nil
}

// cell returns the cell of column i. It holds until the next call.
func (m *Mapper) cell(p *plan, r *record.Record, i int) (row.Cell, error) {
	s, field := &m.slots[i], p.sources[i]
	if s.child != nil {
		return s.child.cell(r, field)
	}
	if field < 0 || s.scoped() || field >= len(r.Values) || r.Values[field].Kind == record.Absent {
		switch {
		case s.key:
			return row.Cell{}, fmt.Errorf("the key %s is missing", s.Name)
		case s.required:
			return row.Cell{}, fmt.Errorf("%s is missing, and its column is NOT NULL and has no default", s.Name)
		}
		return s.scope, nil
	}
	data, null, err := column.AppendCell(m.value[:0], &s.Type, r.Values[field], &r.Header.Fields[field].Spelling)
	if err != nil {
		if spelling, ok := m.echoed(err, r, field); ok {
			data, null, err = column.AppendCell(data, &s.Type, r.Values[field], &spelling)
		}
	}
	// A query's text is as its table has it.
	if f := &r.Header.Fields[field]; err == nil && s.key && !f.Computed && !f.Spelling.HasNull {
		err = column.CheckCode(data)
	}
	m.value = data
	switch {
	case err != nil:
		if m.strict && s.Type.Kind == column.Integer && r.Values[field].Kind == record.Number {
			return row.Cell{}, m.outgrown(s, err)
		}
		return row.Cell{}, explain(err, r.Header.Fields[field], s.Name)
	case !null && (!s.lookedUp || len(bytes.TrimSpace(data)) > 0):
		return row.Cell{State: row.Present, Data: data}, nil
	case s.key:
		return row.Cell{}, fmt.Errorf("the key %s is empty", p.fieldName(i))
	case s.AutoIncrement:
		return row.Cell{}, nil
	case !s.Nullable:
		return row.Cell{}, fmt.Errorf("%s has no value, and its column is NOT NULL", p.fieldName(i))
	}
	return row.Cell{State: row.Null}, nil
}

// Key returns the cells of Table.Key for a rejected record, or nil if they cannot be read. Where a
// function makes the key, pass the row that it answered. A record that could not be parsed has
// only the values that cannot have slipped. One of another scope, or with a value that no lookup
// table could hold, has a key that no row has.
// A nil Mapper, as a job has before its table exists, knows no key.
func (m *Mapper) Key(from *record.Record) row.Cells {
	if m == nil || from.Header == nil {
		return nil
	}
	p, err := m.match(from.Header)
	if err != nil {
		return nil
	}
	var key row.Cells
	if err := m.checkScope(p, from); isUnsettled(err) {
		return nil
	} else if err != nil {
		return key.Append(row.Cell{State: row.Null})
	}
	empty := true
	for _, i := range m.table.Key {
		cell, err := m.cell(p, from, i)
		if err != nil && !isUnsettled(err) && m.isUnknownValue(p, from, i) {
			return row.Cells{}.Append(row.Cell{State: row.Null})
		}
		if err != nil || cell.State != row.Present {
			return nil
		}
		empty = empty && (len(cell.Data) == 0 || m.slots[i].scoped())
		key = key.Append(cell)
	}
	if empty {
		return nil
	}
	return key
}
