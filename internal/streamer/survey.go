package streamer

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/function"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/phrase"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/transform"
)

// maxSurveyors is about as many as one reader can feed.
const maxSurveyors = 4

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
			r.notes.caution(fmt.Sprintf("%s: %s, and the new table gets the columns %s; if the file has no header, "+
				"name its fields with --columns", in.name, in.layout.Doubt, phrase.List(in.layout.Fields)))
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
	survey.Stated, survey.Semicolons = r.statedTypes(), r.any((*input).hasSemicolons)
	return survey.Columns(r.spec.Target, false)
}

// surveySource surveys one source, and once more whenever that changes how it is read.
func (r *run) surveySource(ctx context.Context, in *input, header *record.Header) (mapping.Survey, error) {
	for {
		survey, lists, err := r.surveyRows(ctx, in, header)
		_, unsettled := errors.AsType[*column.UnsettledError](err)
		switch {
		case unsettled && !in.surveyed:
			var spellings map[string]record.Spelling
			spellings, err = r.surveySpellings(ctx, in, in.layout.Spellings)
			in.setSpellings(spellings)
		case err == nil && len(lists) > 0 && in.late.lists == nil:
			// What the first records had inside those elements is not a field any more.
			in.late, header = &lateFields{lists, in.late.fields}, &record.Header{}
		default:
			return survey, err
		}
		if err != nil {
			return survey, err
		}
	}
}

// surveyRows reads one source's rows, which start with the fields of header. It also returns the
// fields that repeat only after the first records.
func (r *run) surveyRows(ctx context.Context, in *input, header *record.Header) (
	survey mapping.Survey, lists []string, err error,
) {
	parts := make([]mapping.Survey, min(runtime.GOMAXPROCS(0), maxSurveyors))
	repeats := make([]map[string]bool, len(parts))
	var visitors []func([]record.Record) error
	for i := range parts {
		t, err := transform.New(r.spec.Function, r.spec.Target, job.Table{})
		if err != nil {
			return survey, nil, err
		}
		repeats[i] = map[string]bool{}
		visitors = append(visitors, func(records []record.Record) error {
			if in.source.Traits().Repeats {
				noteArrays(repeats[i], records)
			}
			return t.Apply(ctx, nil, in.name, records, func(_ *record.Record, a function.Answer) error {
				for row := range a.Rows {
					parts[i].Add(&a.Rows[row])
				}
				return nil
			})
		})
	}
	if err := r.scan(ctx, in, in.layout.Spellings, visitors...); err != nil {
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
