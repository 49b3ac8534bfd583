package streamer

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/record"
)

// hasShape reports whether the job's runs are compared with each other. A query states its own
// shape, and two upserts from a pipe have nothing in common unless they have one name.
func (r *run) hasShape() bool {
	mode := r.spec.Target.Mode
	anonymous := r.streams && r.spec.Name == "" && mode != job.Sync && mode != job.Replace
	return mode != job.Append && r.spec.Reading.Query.SQL == "" && !anonymous
}

func (r *run) guardsShape() bool { return r.hasShape() && !r.spec.AcceptChanges }

// recall takes the shape of the last good run, unless no row can be lost by departing from it.
func (r *run) recall() {
	if r.guardsShape() && r.opened.Table.Exists && !r.opened.Emptied {
		r.remembered = r.opened.Shape
	}
}

// rememberedPart returns the sheet or path that the last good run read in all its files.
func (r *run) rememberedPart() string {
	if r.remembered == nil || len(r.remembered.Parts) != 1 {
		return ""
	}
	return r.remembered.Parts[0]
}

// withRemembered settles what a whole source leaves open as the last good run did. It settles nothing
// if anything shows that another program, or another locale, has written the file.
func (r *run) withRemembered(in *input, found map[string]record.Spelling) map[string]record.Spelling {
	if r.remembered == nil || r.remembered.Summary != in.layout.Summary {
		return found
	}
	merged := map[string]record.Spelling{}
	maps.Copy(merged, found)
	for name, last := range r.remembered.Spellings {
		name = cmp.Or(sameField(in.layout.Fields, name), name)
		s := merged[name]
		if s.PointAssumed && last.Decimal != "" {
			s.Decimal, s.PointAssumed = "", false
		}
		if last.Contradicts(s) {
			return found
		}
		s.Decimal, s.Dates = cmp.Or(s.Decimal, last.Decimal), cmp.Or(s.Dates, last.Dates)
		merged[name] = s
	}
	return merged
}

// sameField returns the one of names that is a field's, however it is spelled, or "".
func sameField(names []string, field string) string {
	if slices.Contains(names, field) {
		return field
	}
	at := slices.IndexFunc(names, func(name string) bool { return record.Fold(name) == record.Fold(field) })
	if at < 0 {
		return ""
	}
	return names[at]
}

// outline is what the first records of one source show.
type outline struct {
	records int
	have    map[string]int    // how many of them have each field, or each path that an expression names
	values  map[string]string // of the fields that name a currency, or "" if they have several
	filled  map[string]string // what fills each column; nil for a program
}

// outline returns nil if the source has no good records.
func (r *run) outline(in *input, table job.Table) (*outline, error) {
	records, _, err := in.parseSample()
	if err != nil {
		return nil, err
	}
	o := newOutline()
	for i := range records {
		r.outlineRecord(o, &records[i])
	}
	if o.records == 0 {
		return nil, nil
	}
	o.filled, err = r.filledColumns(in, table)
	return o, err
}

func newOutline() *outline { return &outline{have: map[string]int{}, values: map[string]string{}} }

func (r *run) outlineRecord(o *outline, each *record.Record) {
	if each.Reject != "" {
		return
	}
	o.records++
	for i, v := range each.Values {
		if v.Kind != record.Absent {
			r.outlineValue(o, each.Header.Fields[i].Name, v)
		}
	}
}

// namesCurrency reports whether a field's values say which currency the amounts beside it have.
func namesCurrency(field string) bool { return strings.HasSuffix(record.Fold(field), "currency") }

func (r *run) outlineValue(o *outline, name string, v record.Value) {
	if o.have[name]++; namesCurrency(name) {
		if o.have[name] == 1 {
			o.values[name] = string(v.Data)
		} else if o.values[name] != string(v.Data) {
			o.values[name] = ""
		}
	}
	var members map[string]json.RawMessage
	if v.Kind != record.JSON || !r.mentions(name+".") || json.Unmarshal(v.Data, &members) != nil {
		return
	}
	for member, data := range members {
		if path := name + "." + member; r.mentions(path) {
			r.outlineValue(o, path, record.Value{Kind: record.JSON, Data: data})
		}
	}
}

// mentions reports whether --where or --set has a text, such as a path.
func (r *run) mentions(text string) bool {
	function := r.spec.Function
	return strings.Contains(function.Where, text) ||
		slices.ContainsFunc(function.Set, func(set job.Pair) bool { return strings.Contains(set.Value, text) })
}

// reads reports whether an expression or a program may use a field.
func (r *run) reads(field string) bool {
	return !r.spec.Function.Pure() || r.coord.read[record.Fold(field)] ||
		strings.Contains(field, ".") && r.mentions(field)
}

// filledColumns returns what fills each column that a source's rows name. It is nil for a program.
func (r *run) filledColumns(in *input, table job.Table) (map[string]string, error) {
	header, err := r.rowHeader(in)
	if err != nil || header == nil || len(table.Columns) == 0 {
		return nil, err
	}
	mapper, err := mapping.New(r.spec.Target, table)
	if err != nil {
		return nil, err
	}
	fills, err := mapper.Explain(header)
	return byColumn(table, fills), err
}

// byColumn returns the fills that are not empty, by their columns' names.
func byColumn(table job.Table, fills []string) map[string]string {
	filled := map[string]string{}
	for i, fill := range fills {
		if fill != "" {
			filled[table.Columns[i].Name] = fill
		}
	}
	return filled
}

// usedFields returns what job.Shape.Fields holds of an outline.
func (r *run) usedFields(o *outline) map[string]string {
	used := map[string]string{}
	for name, n := range o.have {
		if 2*n > o.records && r.reads(name) {
			used[name] = ""
		}
	}
	for name, field := range o.filled {
		if 2*o.have[field] > o.records {
			used[field] = name
		}
	}
	return used
}

// keepShared removes from fields those that others lacks.
func keepShared(fields, others map[string]string) {
	names := slices.Collect(maps.Keys(others))
	maps.DeleteFunc(fields, func(name, _ string) bool { return sameField(names, name) == "" })
}

// checkShape compares the start of a source with the last good run's, and adds it to this run's shape.
func (r *run) checkShape(in *input, table job.Table, lists []*listOutline) error {
	if !r.hasShape() {
		return nil
	}
	o, err := r.outline(in, table)
	if o == nil || err != nil {
		return err
	}
	if err := r.checkOutline(in, table, o); err != nil {
		return err
	}
	used := r.usedFields(o)
	if r.shape == nil {
		r.shape = &job.Shape{Fields: used, Currencies: map[string]string{}, Summary: in.layout.Summary,
			Lists: map[string]map[string]string{}, Terminated: true}
	}
	s := r.shape
	keepShared(s.Fields, used)
	s.Parts, s.Positions = withText(s.Parts, in.layout.Part), withText(s.Positions, in.layout.Positions)
	if s.Summary != in.layout.Summary {
		s.Summary = ""
	}
	if err := cmp.Or(r.addNamedCurrencies(in, "", o, used), r.addLists(in, lists)); err != nil {
		return err
	}
	return r.addCurrencies(in, table, in.layout.Spellings)
}

// addNamedCurrencies adds the value of each field that names a currency, and is not used. prefix starts their names.
func (r *run) addNamedCurrencies(in *input, prefix string, o *outline, used map[string]string) error {
	for name, value := range o.values {
		if _, stored := used[name]; !stored {
			if err := r.addCurrency(in, prefix+name, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func withText(texts []string, text string) []string {
	if text == "" || slices.Contains(texts, text) {
		return texts
	}
	return append(texts, text)
}

// addCurrencies adds those of the used fields, but for any that is stored as text, and so keeps it.
func (r *run) addCurrencies(in *input, table job.Table, spellings map[string]record.Spelling) error {
	used := slices.Collect(maps.Keys(r.shape.Fields))
	for _, name := range slices.Sorted(maps.Keys(spellings)) {
		field := sameField(used, name)
		if (field == "" || isText(table, r.shape.Fields[field])) && !r.lists.converted[name] {
			continue
		}
		if err := r.addCurrency(in, name, spellings[name].Currency); err != nil {
			return err
		}
	}
	return nil
}

func isText(table job.Table, name string) bool {
	at := column.Position(table.Columns, name)
	return at >= 0 && table.Columns[at].Type.Kind == column.Text
}

// completeShape adds the spellings to the run's shape. They are final once every record is done.
func (r *run) completeShape() error {
	if r.shape == nil {
		return nil
	}
	var shared map[string]record.Spelling
	for _, in := range r.inputs {
		if in.shared == nil || in.records == 0 {
			continue
		}
		var spellings map[string]record.Spelling
		r.coord.update(func() { spellings = r.withRemembered(in, in.shared.Layout.Spellings) })
		if err := r.addCurrencies(in, r.table, spellings); err != nil {
			return err
		}
		own := map[string]record.Spelling{}
		for name, s := range spellings {
			if s.PointAssumed {
				s.Decimal = ""
			}
			if _, used := r.shape.Fields[name]; (used || r.lists.converted[name]) && s.Decimal+string(s.Dates) != "" {
				own[name] = record.Spelling{Decimal: s.Decimal, Dates: s.Dates}
			}
		}
		if shared == nil {
			shared = own
		}
		maps.DeleteFunc(shared, func(name string, s record.Spelling) bool { return own[name] != s })
	}
	r.shape.Spellings = shared
	if r.remembered != nil { // a night of bare numbers says nothing against a currency
		for field, currency := range r.remembered.Currencies {
			r.shape.Currencies[field] = cmp.Or(r.shape.Currencies[field], currency)
		}
	}
	return nil
}
