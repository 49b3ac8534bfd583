package mapping

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/phrase"
	"github.com/towline/towline/internal/record"
)

// keyCollation keeps keys that differ only in case or accents apart.
const keyCollation = "utf8mb4_bin"

// Columns returns a table that holds every value seen, with --map and --scope applied. Partial
// means that only the first rows were seen. Fitting the table to a database's limits is left to the target.
func (s *Survey) Columns(spec job.Target, partial bool) ([]column.Column, error) {
	if s.TooMany {
		return nil, errTooWide
	}
	around := conventions{semicolons: s.Semicolons}
	var fields []record.Field
	for _, p := range s.Fields {
		fields = append(fields, record.Field{Name: p.Name, Computed: p.Computed})
		around.note(&p.Evidence)
		around.point, around.comma = around.point || p.Seen&sawPoint != 0, around.comma || p.Seen&sawComma != 0
		around.monthFirst = around.monthFirst || p.Seen&sawMonthFirst != 0
	}
	drafts, err := draftColumns(spec, fields)
	if err != nil {
		return nil, err
	}
	for _, d := range drafts {
		if d.field < 0 {
			continue
		}
		p := s.Fields[d.field]
		t, exact := p.exactType(around, d, len(spec.Key) == 1, partial)
		if stated := s.Stated[record.Fold(p.Name)]; stated.Kind != "" && !p.Computed {
			t, exact = stated, p.takes(stated, !d.Nullable)
		}
		if !exact {
			t, d.Seen = p.textColumn(!d.Nullable, partial)
		}
		d.Type = t
	}
	return columnsOf(drafts), nil
}

// takes reports whether a column can have the type that its field's source states. Text and bytes are
// stated with no length, and a time may have more digits than any column keeps.
func (p *profile) takes(stated column.Type, key bool) bool {
	switch stated.Kind {
	case column.Text, column.Binary:
		return false
	case column.Date, column.DateTime, column.Time:
		return p.Seen&sawWords == 0
	case column.JSON:
		return !key && p.Seen&sawWords == 0
	}
	return true
}

// Copied returns a query's columns as those of a new table, with --map and --scope applied.
func Copied(spec job.Target, from []column.Column) ([]column.Column, error) {
	fields := make([]record.Field, len(from))
	for i, c := range from {
		fields[i].Name = c.Name
	}
	drafts, err := draftColumns(spec, fields)
	if err != nil {
		return nil, err
	}
	for _, d := range drafts {
		if d.field < 0 {
			continue
		}
		c := from[d.field]
		d.Type, d.ZeroFill = c.Type, c.ZeroFill
		if !d.Nullable && d.Type.Kind == column.Text && d.Type.Charset == "" && d.Type.Collation == "" {
			d.Type.Collation = keyCollation
		}
		d.Nullable = d.Nullable && c.Nullable
	}
	return columnsOf(drafts), nil
}

// draft is a column of a new table. At first only scope and key are not Nullable.
type draft struct {
	column.Column
	field int // that fills it; -1 for --scope
}

var errTooWide = fmt.Errorf("the rows have more than %d fields, which no table holds: "+
	"create one with the columns that you need", maxColumns)

// draftColumns names the columns of a new table, such that a Mapper pairs them with the fields again.
func draftColumns(spec job.Target, fields []record.Field) ([]*draft, error) {
	var drafts []*draft
	var taken names // by --scope, --map and --set
	for _, pair := range spec.Scope {
		seen := &column.Extent{Longest: int64(utf8.RuneCountInString(pair.Value))}
		scope := column.Column{Name: pair.Column, Type: keyText(seen.Longest), Seen: seen}
		drafts = append(drafts, &draft{Column: scope, field: -1})
		taken.add(pair.Column)
	}
	known, renamed := newFieldNames(fields), make([][]string, len(fields))
	for _, pair := range spec.Map {
		i, _ := known.field(pair.Value)
		if i < 0 {
			return nil, job.Usagef("--map %s=%s: there is no one field %q; the fields are %s", pair.Column, pair.Value,
				pair.Value, phrase.List(known.all))
		}
		renamed[i] = append(renamed[i], pair.Column)
		taken.add(pair.Column)
	}
	for _, pair := range spec.Scope {
		// The field that names the scope is checked against it, as in a table that exists.
		i, _ := known.field(pair.Column)
		if i >= 0 && renamed[i] == nil && record.Fold(fields[i].Name) == record.Fold(pair.Column) {
			renamed[i] = []string{pair.Column}
		}
	}
	for i, f := range fields {
		own := columnName(f.Name)
		rivals := taken.find(own)
		shadowed := slices.ContainsFunc(rivals, func(j int) bool { return strings.EqualFold(taken.all[j], own) })
		if renamed[i] == nil && !isPlace(f.Name) && (f.Computed || !shadowed) {
			renamed[i] = []string{own}
		}
		for _, name := range renamed[i] {
			d := &draft{Column: column.Column{Name: name, Nullable: true}, field: i}
			var err error
			if drafts, err = addDraft(drafts, fields, d); err != nil {
				return nil, err
			}
		}
	}
	switch {
	case len(drafts) > maxColumns:
		return nil, errTooWide
	case len(drafts) == len(spec.Scope):
		return nil, errors.New("there is no field to make a table from")
	}
	return drafts, markKey(spec, drafts)
}

// addDraft adds a column, unless --scope or --set makes one of that name. One that --set makes takes the
// place of a field's.
func addDraft(drafts []*draft, fields []record.Field, d *draft) ([]*draft, error) {
	f, fold := fields[d.field], record.Fold(d.Name)
	for i, old := range drafts {
		same := strings.EqualFold(old.Name, d.Name)
		switch {
		case old.field < 0 && same:
			return drafts, nil
		case old.field < 0:
		case fields[old.field].Computed != f.Computed && record.Fold(old.Name) == fold:
			if f.Computed {
				drafts[i] = d
			}
			return drafts, nil
		case same:
			return nil, job.Usagef("the fields %q and %q would both become column %s: rename one, as with --map %s",
				fields[old.field].Name, f.Name, d.Name, phrase.ShellWord("other="+f.Name))
		}
	}
	return append(drafts, d), nil
}

func markKey(spec job.Target, drafts []*draft) error {
	var columns names
	for _, d := range drafts {
		columns.add(d.Name)
	}
	for _, name := range spec.Key {
		i := columns.one(name)
		if i < 0 {
			return job.Usagef("--key %s: there is no such field; the new table's columns are %s",
				name, phrase.List(columns.all))
		}
		drafts[i].Nullable = false
	}
	return nil
}

func columnsOf(drafts []*draft) []column.Column {
	columns := make([]column.Column, len(drafts))
	for i, d := range drafts {
		columns[i] = d.Column
	}
	return columns
}
