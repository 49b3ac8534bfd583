package mapping

import (
	"errors"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/phrase"
	"github.com/towline/towline/internal/record"
)

// plan says which field of one header fills each column.
type plan struct {
	header   *record.Header
	width    int    // of the header, when the plan was made
	sources  []int  // for each column, a field or -1; in the scope it is only checked
	guessed  []bool // for each column, whether only the last part of a path matched
	used     []bool // for each field
	unused   []string
	shards   []shardSource
	reported bool
}

func (p *plan) fieldName(column int) string { return p.header.Fields[p.sources[column]].Name }

const (
	// maxPlans bounds the headers remembered. Each source has one or two, and old ones are not met again.
	maxPlans = 64
	// maxUnused bounds the unused fields reported, for a source that uses data as names.
	maxUnused = 1000
)

// plan returns the plan for a header whose records become rows.
func (m *Mapper) plan(h *record.Header) (*plan, error) {
	if p := m.last; p != nil && p.header == h && p.width == len(h.Fields) {
		return p, nil
	}
	p, err := m.match(h)
	if err != nil {
		return nil, err
	}
	for _, name := range p.unused {
		if !m.strict && !p.reported && !m.named[name] && len(m.named) < maxUnused {
			m.named[name] = true
			m.unused = append(m.unused, name)
		}
	}
	p.reported, m.last = true, p
	return p, nil
}

// match pairs a header's fields with the columns, or remembers how it did.
func (m *Mapper) match(h *record.Header) (*plan, error) {
	before := m.plans[h]
	if before != nil && before.width == len(h.Fields) {
		return before, nil
	}
	if len(m.slots) == 0 {
		return nil, errors.New("there are rows, but no table to hold them yet")
	}
	p := &plan{
		header: h, width: len(h.Fields), used: make([]bool, len(h.Fields)),
		sources: slices.Repeat([]int{-1}, len(m.slots)), guessed: make([]bool, len(m.slots)),
	}
	fields := newFieldNames(h.Fields)
	if err := errors.Join(m.matchMapped(p, fields), m.matchNames(p)); err != nil {
		return nil, err
	}
	m.matchPaths(p)
	m.matchShards(p, fields)
	for i, f := range h.Fields {
		if !p.used[i] && !isPlace(f.Name) && !m.keepsElsewhere(p, f.Name) && !m.wrapsList(h, f.Name) {
			p.unused = append(p.unused, f.Name)
		}
	}
	for i, s := range m.slots {
		if s.Type.Kind == column.Unknown && p.sources[i] >= 0 {
			return nil, job.Usagef("column %s has the type %s, which Towline does not know, so %q cannot fill it: "+
				"give the field a column of another type with --map", s.Name, s.Type.Declared, p.fieldName(i))
		}
		if before != nil && before.guessed[i] && before.sources[i] != p.sources[i] {
			return nil, job.Usagef("column %s was filled from %q, and a later record has another field that fits it: "+
				"choose with --map %s",
				s.Name, before.fieldName(i), phrase.ShellWord(s.Name+"=FIELD"))
		}
	}
	if len(m.plans) >= maxPlans {
		clear(m.plans)
	}
	m.plans[h] = p
	return p, nil
}

// keepsElsewhere reports whether a path's value lands all the same: inside a JSON column or a list,
// or under the end of the path, as --map and --child may name it.
func (m *Mapper) keepsElsewhere(p *plan, path string) bool {
	if lastPart(path) == "" {
		return false
	}
	for i, field := range p.sources {
		if field < 0 || p.header.Fields[field].Computed {
			continue
		}
		name, s := p.header.Fields[field].Name, &m.slots[i]
		inDocument := s.Type.Kind == column.JSON && strings.HasPrefix(path, name+".")
		if inDocument || s.mapped != "" && strings.HasSuffix(path, "."+name) {
			return true
		}
	}
	return m.isInList(path)
}

// isPlace reports whether a field is one that Towline adds for functions, and a program may echo.
func isPlace(name string) bool { return name == record.FileField || name == record.LineField }

func (m *Mapper) matchMapped(p *plan, fields *fieldNames) error {
	for i, s := range m.slots {
		if s.mapped == "" {
			continue
		}
		field, several := fields.field(s.mapped)
		if several {
			return job.Usagef("--map %s=%s: several fields have that name; the fields are %s",
				s.Name, s.mapped, phrase.List(fields.all))
		}
		if p.sources[i] = field; field >= 0 {
			p.used[field] = true
		}
	}
	return nil
}

// matchNames gives each field that --map left alone the column of its name.
func (m *Mapper) matchNames(p *plan) error {
	for _, computed := range []bool{true, false} {
		for field, f := range p.header.Fields {
			if f.Computed != computed || p.used[field] {
				continue
			}
			found := m.names.find(columnName(f.Name))
			if isPlace(f.Name) && (len(found) != 1 || m.slots[found[0]].Name != f.Name) {
				continue
			}
			if len(found) > 1 && !slices.ContainsFunc(found, func(i int) bool { return m.open(p, i) }) {
				continue
			}
			if len(found) > 1 {
				return job.Usagef("the field %q fits both column %s and column %s: choose with --map %s",
					f.Name, m.slots[found[0]].Name, m.slots[found[1]].Name, phrase.ShellWord("COLUMN="+f.Name))
			}
			if len(found) == 1 {
				if err := m.offer(p, field, found[0]); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// offer lets a field take the column of its name, unless something with a better right has it.
func (m *Mapper) offer(p *plan, field, i int) error {
	s, f, holder := &m.slots[i], p.header.Fields[field], p.sources[i]
	switch {
	case f.Computed && s.Generated:
		return job.Usagef("--set %s: the database computes column %s", f.Name, s.Name)
	case m.open(p, i), f.Computed && (holder < 0 || !p.header.Fields[holder].Computed):
		p.sources[i], p.used[field] = field, true
	case holder >= 0 && p.header.Fields[holder].Computed && !f.Computed:
		p.used[field] = true
	case holder >= 0 && s.mapped == "":
		return job.Usagef("the fields %q and %q both match column %s: choose with --map %s",
			p.fieldName(i), f.Name, s.Name, phrase.ShellWord(s.Name+"="+f.Name))
	}
	return nil
}

// open reports whether column i is still free for a field of its name.
func (m *Mapper) open(p *plan, i int) bool {
	s := &m.slots[i]
	return p.sources[i] < 0 && s.mapped == "" && !s.Generated
}

// matchPaths gives a column that is still free to the one path that ends in its name. An id that
// the database numbers is not the id of something nested, and a list's fields are its child table's.
func (m *Mapper) matchPaths(p *plan) {
	rivals := map[int][]int{}
	for field, f := range p.header.Fields {
		if part := lastPart(f.Name); part != "" && !p.used[field] && !m.isInList(f.Name) {
			if i := m.names.one(part); i >= 0 && m.open(p, i) && !m.slots[i].AutoIncrement {
				rivals[i] = append(rivals[i], field)
			}
		}
	}
	for i, fields := range rivals {
		if len(fields) == 1 {
			p.sources[i], p.guessed[i], p.used[fields[0]] = fields[0], true, true
		}
	}
}

// isInList reports whether a path leads to or into the list of a child table.
func (m *Mapper) isInList(path string) bool {
	return slices.ContainsFunc(m.children, func(c *child) bool {
		return strings.EqualFold(path, c.path) ||
			strings.Contains(strings.ToLower("."+path), strings.ToLower("."+c.path+"."))
	})
}

// wrapsList reports whether a field is an element around the list of a child table. An empty one is a field.
func (m *Mapper) wrapsList(h *record.Header, name string) bool {
	return len(m.children) > 0 && slices.ContainsFunc(h.Fields, func(f record.Field) bool {
		return strings.HasPrefix(f.Name, name) && strings.HasPrefix(f.Name[len(name):], ".") && m.isInList(f.Name)
	})
}
