package formula

import (
	"fmt"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/phrase"
	"github.com/towline/towline/internal/record"
)

// reference is one use of a field's name.
type reference struct {
	name     string
	alias    string      // the field that --map gives this name to
	fallback *expression // for --where: the --set of this name, used if no field has it
	scope    value       // of the --scope of this name, used if the record lacks the field
	quoted   bool        // written as field("name"), which may be one that comes later
	computed bool        // it means the result of --set, where a field has the same name
	places   [2]place    // in the row, and in the record that it came from
}

// place remembers where a header has a field.
type place struct {
	header *record.Header
	length int
	index  int // -1 if it has none
	err    error
}

func (c *compiler) identifier(name string) step {
	f := c.Formula
	if variable := c.variables[name]; variable != nil {
		return func() value { return *variable }
	}
	switch name {
	case "null", "NULL":
		return constant(value{})
	case record.FileField:
		f.placed = true
		return func() value { return ofText(f.file) }
	case record.LineField:
		f.placed = true
		return func() value { return ofNumber(integer(f.from.Line)) }
	}
	if name[0] == '#' {
		return c.refuse("%s is not supported", name)
	}
	if name == oldName && c.check != nil {
		return c.oldRow()
	}
	if cell := c.newColumn(name); cell != nil {
		return cell
	}
	r := &reference{name: name, fallback: f.set(name), computed: c.check != nil}
	if set := r.fallback; set != nil && c.of != f.where {
		return func() value { return f.evaluate(set) }
	}
	// A source that gains a field must not thereby change what the user has stated.
	if v, found := constantOf(f.target.Vars, name); found {
		f.varies = true
		return constant(v)
	}
	r.scope, _ = constantOf(f.target.Scope, name)
	if i := slices.IndexFunc(f.target.Map, func(p job.Pair) bool { return sameName(p.Column, name) }); i >= 0 {
		r.alias = f.target.Map[i].Value
	}
	return c.field(r)
}

// namedField compiles field("name"), which never means a --set or a constant.
func (c *compiler) namedField(name ast.Node) step {
	literal, ok := name.(*ast.StringNode)
	if !ok {
		return c.refuse(`a field's name goes in quotes: field("Order No.")`)
	}
	if cell := c.newColumn(literal.Value); cell != nil {
		return cell
	}
	return c.field(&reference{name: literal.Value, quoted: true})
}

func (c *compiler) field(r *reference) step {
	f := c.Formula
	c.of.references = append(c.of.references, r)
	if c.check != nil {
		return c.check.carried(len(c.of.references)-1, r.name)
	}
	return func() value {
		if v, spelling := f.valueOf(r); v.Kind != record.Absent || f.err != nil {
			return f.load(v, spelling)
		}
		unknown := r.places[0].index < 0 && r.places[1].index < 0
		if r.fallback != nil && unknown {
			return f.evaluate(r.fallback)
		}
		if r.scope.kind != null && (unknown || !f.strict) {
			return r.scope
		}
		if f.strict {
			return f.fail(fmt.Errorf("the record lacks %s", r.name))
		}
		return value{}
	}
}

// valueOf returns a field of the current row, or else of the record that it came from.
func (f *Formula) valueOf(r *reference) (record.Value, *record.Spelling) {
	for i, in := range [...]*record.Record{f.row, f.from} {
		p := &r.places[i]
		if p.header != in.Header || p.length != len(in.Header.Fields) {
			*p = r.find(in.Header)
		}
		if p.err != nil {
			f.fail(p.err)
			break
		}
		if p.index < 0 {
			continue
		}
		if v := in.Value(p.index); v.Kind != record.Absent {
			return v, &in.Header.Fields[p.index].Spelling
		}
	}
	return record.Value{}, nil
}

func sameName(a, b string) bool { return record.Fold(a) == record.Fold(b) }

// find prefers the alias to the name, and an exact spelling to a folded one.
func (r *reference) find(h *record.Header) place {
	p := place{header: h, length: len(h.Fields), index: -1}
	if r.computed {
		p.index = slices.IndexFunc(h.Fields, func(f record.Field) bool {
			return f.Computed && sameName(f.Name, r.name)
		})
		if p.index >= 0 {
			return p
		}
	}
	for _, name := range []string{r.alias, r.name} {
		if name == "" {
			continue
		}
		if p.index = slices.IndexFunc(h.Fields, func(f record.Field) bool { return f.Name == name }); p.index >= 0 {
			return p
		}
		for i, field := range h.Fields {
			if !sameName(field.Name, name) {
				continue
			}
			if p.index >= 0 {
				p.err = fmt.Errorf("%s could be %q or %q: write field(%[3]q)", name, h.Fields[p.index].Name, field.Name)
			}
			p.index = i
		}
		if p.index >= 0 {
			break
		}
	}
	return p
}

// Reads returns the names of the fields that the expressions use, as they spell them.
func (f *Formula) Reads() (names []string) {
	for _, e := range append([]*expression{f.where}, f.sets...) {
		for _, r := range e.references {
			names = append(names, r.name)
		}
	}
	return names
}

// Check returns a usage error for the first name that is ambiguous, or that no header has.
// With open, more fields may come, and field("name") may name one of those.
func (f *Formula) Check(open bool, headers ...*record.Header) error {
	for _, e := range append([]*expression{f.where}, f.sets...) {
		for _, r := range e.references {
			found := r.fallback != nil || r.scope.kind != null || open && r.quoted
			var names []string
			for _, h := range headers {
				p := r.find(h)
				if p.err != nil {
					return job.Usagef("%s: %v", e.label, p.err)
				}
				found = found || p.index >= 0
				for _, field := range h.Fields {
					names = append(names, field.Name)
				}
			}
			if !found && open {
				return job.Usagef("%s: the first records have no field %s (text goes in quotes; "+
					"if later ones have it, write field(%[2]q)); their fields are %s",
					e.label, r.name, phrase.List(names))
			}
			if !found {
				return job.Usagef("%s: there is no field %s (text goes in quotes); the fields are %s",
					e.label, r.name, phrase.List(names))
			}
		}
	}
	return nil
}
