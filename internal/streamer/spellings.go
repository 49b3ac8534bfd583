package streamer

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
)

// settle opens a source and works out how it spells numbers and dates: from the flags, the
// ledger and its first records or, where those leave a value with two readings, from all of it.
func (r *run) settle(ctx context.Context, in *input) error {
	defer r.shareLayout(in)
	if err := in.open(ctx); err != nil || in.layout.Spellings != nil {
		return err
	}
	in.setSpellings(r.withFlags(in.from.Spellings, statedSpellings(in.layout.Columns)))
	if in.source.Traits().Plain {
		return nil
	}
	records, _, err := in.parseSample()
	if err != nil {
		return err
	}
	seen := mapping.NewSpellings(r.spec.Target.Children, in.layout.Spellings)
	for i := range records {
		seen.Add(&records[i])
	}
	// A run that was never stopped would take a currency that the start lacks from the whole source.
	lateCurrency := in.from.Records > 0 && seen.FoundCurrency() && in.source.Keep(ctx) == nil
	if !seen.Unsettled() && !lateCurrency {
		in.setSpellings(r.withFlags(in.layout.Spellings, seen.Settled()))
		return nil
	}
	if err := in.keep(ctx); err != nil {
		return err
	}
	spellings, err := r.surveySpellings(ctx, in, in.layout.Spellings)
	if err != nil {
		return err
	}
	in.setSpellings(spellings)
	return in.open(ctx)
}

// statedSpellings returns the spellings that follow from the types of a source's columns.
func statedSpellings(columns []column.Column) map[string]record.Spelling {
	spellings := map[string]record.Spelling{}
	for _, c := range columns {
		if c.ZeroFill > 0 || c.Exact {
			spellings[c.Name] = record.Spelling{ZeroFill: c.ZeroFill, Exact: c.Exact}
		}
	}
	return spellings
}

// withFlags merges spellings, later ones over earlier ones and the flags over all.
func (r *run) withFlags(layers ...map[string]record.Spelling) map[string]record.Spelling {
	merged := map[string]record.Spelling{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	flags := r.spec.Reading.Spelling
	flags.HasNull = r.isQuery()
	if flags == (record.Spelling{}) {
		return merged
	}
	for name, s := range merged {
		s.Decimal, s.PointAssumed = cmp.Or(flags.Decimal, s.Decimal), s.PointAssumed && flags.Decimal == ""
		s.Dates, s.YearsFrom = cmp.Or(flags.Dates, s.Dates), cmp.Or(flags.YearsFrom, s.YearsFrom)
		s.Currency, s.HasNull = cmp.Or(flags.Currency, s.Currency), flags.HasNull
		merged[name] = s
	}
	merged[""] = flags
	return merged
}

// surveySpellings reads all of a source. What is known already stands.
func (r *run) surveySpellings(ctx context.Context, in *input, known map[string]record.Spelling) (
	map[string]record.Spelling, error,
) {
	if in.source.Size() < 0 && !r.isQuery() {
		r.options.Log.Warn().Str("source", in.name).Msg("a number or a date reads two ways, " +
			"so the stream is read to its end first; --decimal, --date-order and --currency spare the wait")
	}
	seen := mapping.NewSpellings(r.spec.Target.Children, known)
	seen.Semicolons = in.hasSemicolons()
	err := r.scan(ctx, in, known, func(records []record.Record) error {
		for i := range records {
			seen.Add(&records[i])
		}
		return nil
	})
	in.surveyed = true
	return r.withFlags(known, r.withRemembered(in, seen.Final())), err
}

// unsettled is a worker's word that a value reads two ways.
type unsettled struct {
	value  string         // the message that names it
	layout *source.Layout // the one that its item had
}

// settleLate surveys a source in which a worker met a value with two readings, and hands its
// items out again. If the whole source does not settle that value, the job stops with why.
func (r *run) settleLate(ctx context.Context, in *input, why unsettled) error {
	c := r.coord
	layout := *in.shared.Layout
	if why.layout == in.shared.Layout { // else the item left before the last survey ended
		if in.surveyed {
			return errors.New(why.value)
		}
		if in.source.Keep(ctx) != nil {
			return errors.New(why.value +
				"\nOther values might settle it, but too much of the stream has passed to read it again")
		}
		var err error
		if layout.Spellings, err = r.surveySpellings(ctx, in, layout.Spellings); err != nil {
			return err
		}
		c.update(func() { in.shared.Layout = &layout })
	}
	c.update(func() {
		delete(c.unsettled, in.shared)
		c.window.Unpark(in.shared)
	})
	return nil
}
