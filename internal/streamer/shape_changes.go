package streamer

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/phrase"
	"github.com/towline/towline/internal/record"
)

// departure is the error for a source that differs from the last good run's in a way that could cost data.
func departure(in *input, format string, args ...any) error {
	what := fmt.Sprintf(format, args...)
	return fmt.Errorf("%s: %s\nIf the change is meant, run again with --accept-changes", in.name, what)
}

// checkOutline compares the start of a source with the last good run's.
func (r *run) checkOutline(in *input, table job.Table, o *outline) error {
	last := r.remembered
	if last == nil {
		return nil
	}
	if lost := r.lostFields(last.Fields, table, o, ""); lost != nil {
		return departure(in, "%s", strings.Join(lost, "; "))
	}
	differs := func(before []string, now string) bool {
		return now != "" && before != nil && !slices.Contains(before, now)
	}
	if part := in.layout.Part; differs(last.Parts, part) {
		return departure(in, "its records are in %q, and those of the last good run were in %s", part,
			phrase.List(last.Parts))
	}
	if now := in.layout.Positions; differs(last.Positions, now) {
		return departure(in, "--columns takes fields by their position, and it has %s where the last good run had %s",
			now, last.Positions[0])
	}
	return nil
}

// lostFields describes each field that the last good run used and this source all but lacks, unless
// something else now fills its column. Flags name the table's columns with the prefix.
func (r *run) lostFields(last map[string]string, table job.Table, o *outline, prefix string) (lost []string) {
	var present []string
	for name, n := range o.have {
		if 10*n > o.records {
			present = append(present, name)
		}
	}
	slices.Sort(present)
	for _, field := range slices.Sorted(maps.Keys(last)) {
		name, now := last[field], sameField(present, field)
		at := column.Position(table.Columns, name)
		switch {
		case at >= table.Width() && o.records < minListRecords:
		case now != "" && symbols(now) != symbols(field) && symbols(now) != "" && symbols(field) != "":
			lost = append(lost, fmt.Sprintf("the field %q was %q in the last good run", now, field))
		case name != "" && o.filled != nil && at >= 0 && !table.Columns[at].Generated:
			if fill := o.filled[table.Columns[at].Name]; fill == "" || fill == field && now == "" {
				lost = append(lost, fmt.Sprintf("nothing fills column %s, "+
					"which the last good run filled from the field %q, so it would stop changing", prefix+name, field))
			}
		case now == "" && r.reads(field):
			lost = append(lost, fmt.Sprintf("it lacks the field %q, which the last good run used", field))
		}
	}
	fills := slices.Collect(maps.Values(o.filled))
	unused := slices.DeleteFunc(present, func(field string) bool {
		return slices.Contains(fills, field) || r.reads(field)
	})
	if lost != nil && len(unused) > 0 {
		lost = append(lost,
			fmt.Sprintf("its unused fields are %s, and --map %sCOLUMN=FIELD takes one that was renamed",
				phrase.List(unused), prefix))
	}
	return lost
}

// symbols returns the signs by which a field's name tells its unit, as in "Price ($)".
func symbols(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '%' || unicode.Is(unicode.Sc, r) {
			return r
		}
		return -1
	}, name)
}

// addCurrency adds a field's currency to the run's shape. It must be that of the run's other files, and
// of the last good run.
func (r *run) addCurrency(in *input, field, currency string) error {
	if currency == "" || currency == record.AnyCurrency || r.spec.Reading.Spelling.Currency == record.AnyCurrency {
		return nil
	}
	key := record.Fold(field)
	if other := r.shape.Currencies[key]; other != "" && other != currency {
		return fmt.Errorf("%s: the field %q shows the currency %s, and in another of the files %s; "+
			"to take both, add --currency any", in.name, field, currency, other)
	}
	r.shape.Currencies[key] = currency
	if r.remembered == nil {
		return nil
	}
	if last := r.remembered.Currencies[key]; last != "" && last != currency {
		return departure(in, "the field %q shows the currency %s, and in the last good run %s", field, currency, last)
	}
	return nil
}
