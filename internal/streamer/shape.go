package streamer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/phrase"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
)

// hasShape reports whether the job's runs are compared with each other. A query states its own
// shape, and two upserts from a pipe have nothing in common unless they have one name.
func (r *run) hasShape() bool {
	mode := r.spec.Target.Mode
	anonymous := r.spec.Name == "" && mode != job.Sync && mode != job.Replace && slices.ContainsFunc(r.inputs, (*input).isStream)
	return mode != job.Append && r.spec.Reading.Query.SQL == "" && !anonymous
}

func (r *run) guardsShape() bool { return r.hasShape() && !r.spec.AcceptChanges }

// recall takes the shape of the last good run, unless no row can be lost by departing from it.
func (r *run) recall(opened job.Opened) {
	if r.guardsShape() && opened.Table.Exists && !opened.Emptied {
		r.remembered = opened.Shape
	}
}

// rememberedPart returns the sheet or path that the last good run read in all its files.
func (r *run) rememberedPart() string {
	if r.remembered == nil || len(r.remembered.Parts) != 1 {
		return ""
	}
	return r.remembered.Parts[0]
}

// withRemembered settles what a whole source leaves open as the last good run did.
func (r *run) withRemembered(in *input, found map[string]record.Spelling) map[string]record.Spelling {
	if r.remembered == nil {
		return found
	}
	merged := map[string]record.Spelling{}
	maps.Copy(merged, found)
	for name, last := range r.remembered.Spellings {
		same := func(field string) bool { return record.Fold(field) == record.Fold(name) }
		if at := slices.IndexFunc(in.layout.Fields, same); at >= 0 {
			name = in.layout.Fields[at]
		}
		s := merged[name]
		if last.Decimal != "" && !last.PointAssumed && (s.Decimal == "" || s.PointAssumed) {
			s.Decimal, s.PointAssumed = last.Decimal, false
		}
		s.Dates = cmp.Or(s.Dates, last.Dates)
		merged[name] = s
	}
	return merged
}

// checkShape compares the start of a source with the last good run's, and adds it to this run's shape.
func (r *run) checkShape(in *input, table job.Table) error {
	records, header, err := in.parseSample()
	if !r.hasShape() || err != nil || len(records) == 0 {
		return err
	}
	filled, err := r.filledColumns(in, table)
	if err != nil {
		return err
	}
	have := map[string]int{} // how many records have each field
	for _, each := range records {
		for i := 0; each.Reject == "" && i < len(each.Values); i++ {
			if each.Values[i].Kind != record.Absent {
				have[each.Header.Fields[i].Name]++
			}
		}
	}
	if len(have) == 0 { // the guard on rejects has more to say of it
		return nil
	}
	if err := r.checkFields(in, table, header, filled); err != nil {
		return err
	}
	if part := in.layout.Part; r.remembered != nil && part != "" && len(r.remembered.Parts) > 0 && !slices.Contains(r.remembered.Parts, part) {
		return departure(in, "its records are in %q, and those of the last good run were in %s", part, phrase.List(r.remembered.Parts))
	}

	used := map[string]string{}
	for name, n := range have {
		if 2*n > len(records) && r.reads(name) {
			used[name] = ""
		}
	}
	for name, field := range filled {
		if 2*have[field] > len(records) {
			used[field] = name
		}
	}
	if r.shape == nil {
		r.shape = &job.Shape{Fields: used, Spellings: map[string]record.Spelling{}, Terminated: true}
	}
	maps.DeleteFunc(r.shape.Fields, func(name, _ string) bool { return !hasField(header, name) })
	if part := in.layout.Part; part != "" && !slices.Contains(r.shape.Parts, part) {
		r.shape.Parts = append(r.shape.Parts, part)
	}
	return r.checkCurrencies(in, in.spellings)
}

// reads reports whether an expression or a program may use a field.
func (r *run) reads(field string) bool {
	return !r.spec.Function.Pure() || r.hub.read[record.Fold(field)]
}

func hasField(header *record.Header, name string) bool {
	return slices.ContainsFunc(header.Fields, func(f record.Field) bool { return record.Fold(f.Name) == record.Fold(name) })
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
	filled := map[string]string{}
	for i, fill := range fills {
		if fill != "" {
			filled[table.Columns[i].Name] = fill
		}
	}
	return filled, err
}

// checkFields refuses a source that lacks what the last good run used, unless something else now
// fills its column.
func (r *run) checkFields(in *input, table job.Table, header *record.Header, filled map[string]string) error {
	if r.remembered == nil {
		return nil
	}
	var lost, others []string
	for _, field := range slices.Sorted(maps.Keys(r.remembered.Fields)) {
		name := r.remembered.Fields[field]
		at := column.Position(table.Columns, name)
		switch {
		case name != "" && filled != nil:
			if at >= 0 && !table.Columns[at].Generated && filled[table.Columns[at].Name] == "" {
				lost = append(lost, fmt.Sprintf("nothing fills column %s, which the last good run filled from the field %q", name, field))
			}
		case r.reads(field) && !hasField(header, field):
			lost = append(lost, fmt.Sprintf("it lacks the field %q, which the last good run used", field))
		}
	}
	if lost == nil {
		return nil
	}
	used := slices.Collect(maps.Values(filled))
	for _, f := range header.Fields {
		if filled != nil && !slices.Contains(used, f.Name) && !r.reads(f.Name) {
			others = append(others, f.Name)
		}
	}
	if others != nil {
		lost = append(lost, "its unused fields are "+phrase.List(others)+", and --map COLUMN=FIELD takes one that was renamed")
	}
	return departure(in, "%s", strings.Join(lost, "; "))
}

func (r *run) checkCurrencies(in *input, spellings map[string]record.Spelling) error {
	for _, name := range slices.Sorted(maps.Keys(spellings)) {
		filled, used := r.shape.Fields[name]
		at := column.Position(r.table.Columns, filled)
		if !used || r.remembered == nil || at >= 0 && r.table.Columns[at].Type.Kind == column.Text { // text keeps its currency
			continue
		}
		last, now := record.Spelling{Currency: r.remembered.Spellings[name].Currency}, spellings[name]
		if last.Contradicts(now) {
			return departure(in, "the field %q is in %s, and in the last good run it was in %s", name, now.Currency, last.Currency)
		}
	}
	return nil
}

// checkEnd sees a source's last cut. A job that commits as it goes stops here, ahead of a record
// that may be cut short. A plan is judged as a whole.
func (r *run) checkEnd(in *input, cut source.Cut) error {
	if r.shape == nil || !cut.Unterminated {
		return nil
	}
	if r.remembered == nil || !r.remembered.Terminated {
		r.shape.Terminated = false
		return nil
	}
	if r.planned() {
		return nil
	}
	return cutShort(in.name, unlikeLastRun)
}

// completeShape adds the spellings to the run's shape. They are final once every record is done.
func (r *run) completeShape() error {
	if r.shape == nil {
		return nil
	}
	for _, in := range slices.Backward(r.inputs) {
		if in.shared == nil {
			continue
		}
		var spellings map[string]record.Spelling
		r.hub.update(func() { spellings = r.withRemembered(in, in.shared.Layout.Spellings) })
		if err := r.checkCurrencies(in, spellings); err != nil {
			return err
		}
		for name := range r.shape.Fields {
			if s := spellings[name]; s != (record.Spelling{}) {
				r.shape.Spellings[name] = s
			}
		}
	}
	return nil
}

func departure(in *input, format string, args ...any) error {
	return fmt.Errorf("%s: %s\nIf the change is meant, run again with --accept-changes", in.name, fmt.Sprintf(format, args...))
}
