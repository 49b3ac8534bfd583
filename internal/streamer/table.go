package streamer

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/function"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/phrase"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
)

// maxSurveyors is about as many as one reader can feed.
const maxSurveyors = 4

// ensureTable creates a missing table, unless only a program's answers can give its columns.
// Shards are made by the writers, as rows name them.
func (r *run) ensureTable(ctx context.Context) (ddl string, err error) {
	target, id := r.spec.Target, r.id
	var columns []column.Column
	switch {
	case r.table.Exists || target.Discard || target.Sharded():
		return "", nil
	case target.Like != "":
		// What does not fit is refused before there is a table to be left behind.
		err = r.checkAhead(ctx)
	case target.Weights:
		columns = mapping.Weights()
	case !r.spec.Function.Pure():
		return "", nil
	case r.inputs[0].source.Format() == source.Rows:
		columns, id.Target.Key, err = r.queryColumns(ctx, r.inputs[0])
	default:
		if columns, err = r.surveyColumns(ctx); columns == nil {
			return "", err
		}
	}
	if err != nil {
		return "", err
	}
	return r.create(ctx, id, columns)
}

func (r *run) create(ctx context.Context, id job.Run, columns []column.Column) (ddl string, err error) {
	reply, err := r.hub.call(ctx, protocol.Call{Run: id, Create: &protocol.Create{Columns: columns}})
	if err == nil {
		r.hub.update(func() { r.table = reply.Created.Table })
	}
	return reply.Created.DDL, err
}

// createFor creates the table for a program's first answers.
func (r *run) createFor(ctx context.Context, answers *mapping.Survey) error {
	id := r.id
	if id.Target.Guessed = true; r.mayWeigh() && answers.OfBareNumbers() {
		id.Target.Weights, id.Target.Key = true, weightsKey
	}
	columns, err := answers.Columns(id.Target, true)
	if err == nil {
		_, err = r.create(ctx, id, columns)
	}
	return err
}

// mayWeigh reports whether a program's job is the main job if its table is a weights table. Under
// --name it is not, since its sources have been named by then.
func (r *run) mayWeigh() bool {
	target := r.spec.Target
	return !r.spec.Function.Pure() && r.spec.Name == "" && r.allLines() && target.Mode == job.Append && !target.Sharded() &&
		len(target.Key)+len(target.Map)+len(target.Scope) == 0
}

// queryColumns returns a query's own columns and key, with any that --set computes.
func (r *run) queryColumns(ctx context.Context, in *input) (columns []column.Column, key []string, err error) {
	if err := r.settle(ctx, in); err != nil {
		return nil, nil, err
	}
	target, layout := r.spec.Target, in.layout
	if columns, err = mapping.Copied(target, layout.Columns); err != nil {
		return nil, nil, err
	}
	// A key that is renamed or computed is not the source's any more.
	touched := func(name string) bool {
		return slices.ContainsFunc(slices.Concat(r.spec.Function.Set, target.Map), func(p job.Pair) bool {
			return record.Fold(p.Column) == record.Fold(name) || record.Fold(p.Value) == record.Fold(name)
		})
	}
	if key = target.Key; len(key) == 0 && !slices.ContainsFunc(layout.Key, touched) {
		key = layout.Key
	}
	if len(r.spec.Function.Set) == 0 {
		return columns, key, nil
	}

	surveyed, err := r.surveyColumns(ctx)
	for i, c := range surveyed {
		named := func(name string) bool { return record.Fold(name) == record.Fold(c.Name) }
		own := slices.IndexFunc(columns, func(own column.Column) bool { return named(own.Name) })
		if own >= 0 && !slices.ContainsFunc(r.spec.Function.Set, func(p job.Pair) bool { return named(p.Column) }) {
			surveyed[i] = columns[own]
		}
	}
	return surveyed, key, err
}

// surveyColumns runs the function over every source, and returns columns that hold all its rows.
// It returns none if the sources have no fields at all.
func (r *run) surveyColumns(ctx context.Context) ([]column.Column, error) {
	var survey mapping.Survey
	for _, in := range r.inputs {
		if err := r.settle(ctx, in); err != nil {
			return nil, err
		}
		header, err := r.rowHeader(in)
		if err != nil {
			return nil, err
		}
		if header == nil {
			continue
		}
		// A table that exists, or a flag that names a field, shows whether a header is one.
		if target := r.spec.Target; in.layout.Doubt != "" && len(survey.Fields)+len(target.Key)+len(target.Map) == 0 {
			r.options.Log.Warn().Msgf("%s: %s, and the new table gets the columns %s; if the file has no header, name its fields with --columns",
				in.name, in.layout.Doubt, phrase.List(in.layout.Fields))
		}
		if err := in.keep(ctx); err != nil {
			return nil, err
		}
		own, err := r.surveySource(ctx, in, header)
		if err != nil {
			return nil, err
		}
		survey.Join(own)
	}
	if len(survey.Fields) == 0 {
		return nil, nil
	}
	return survey.Columns(r.spec.Target, false)
}

// surveySource surveys one source, and once more whenever that changes how it is read.
func (r *run) surveySource(ctx context.Context, in *input, header *record.Header) (mapping.Survey, error) {
	for {
		survey, lists, err := r.surveyRows(ctx, in, header)
		_, unsettled := errors.AsType[*column.UnsettledError](err)
		switch {
		case unsettled && !in.surveyed:
			in.spellings, err = r.surveySpellings(ctx, in, in.spellings)
		case err == nil && len(lists) > 0 && in.lists == nil:
			// What the first records had inside those elements is not a field any more.
			in.lists, header = lists, &record.Header{}
		default:
			return survey, err
		}
		if err != nil {
			return survey, err
		}
	}
}

// surveyRows reads one source's rows, which start with the fields of header. It also returns the
// XML elements that repeat only after the first records.
func (r *run) surveyRows(ctx context.Context, in *input, header *record.Header) (survey mapping.Survey, lists []string, err error) {
	parts := make([]mapping.Survey, min(runtime.GOMAXPROCS(0), maxSurveyors))
	repeats := make([]map[string]bool, len(parts))
	var visitors []func([]record.Record) error
	for i := range parts {
		f, err := function.New(r.spec.Function, r.spec.Target, r.options.Log)
		if err != nil {
			return survey, nil, err
		}
		defer f.Close()
		repeats[i] = map[string]bool{}
		visitors = append(visitors, func(records []record.Record) error {
			if in.layout.Format == source.XML {
				noteArrays(repeats[i], records)
			}
			return f.Apply(ctx, in.name, records, func(_ *record.Record, a function.Answer) error {
				for row := range a.Rows {
					parts[i].Add(&a.Rows[row])
				}
				return nil
			})
		})
	}
	if err := r.scan(ctx, in, in.spellings, visitors...); err != nil {
		return survey, nil, err
	}
	survey.Add(&record.Record{Header: header})
	for i, part := range parts {
		survey.Merge(part)
		for name := range repeats[i] {
			if !slices.Contains(in.layout.Lists, name) && !slices.Contains(r.spec.Reading.Paths, name) {
				lists = append(lists, name)
			}
		}
	}
	return survey, lists, nil
}

// noteArrays adds the names of the fields that hold arrays.
func noteArrays(names map[string]bool, records []record.Record) {
	for _, r := range records {
		for i, v := range r.Values {
			if v.Kind == record.JSON && v.Data[0] == '[' && len(names) < source.MaxFields {
				names[r.Header.Fields[i].Name] = true
			}
		}
	}
}
