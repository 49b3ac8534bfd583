// Package parquet reads Parquet files. parquet-go decodes the pages, one for each column at a time; this
// package puts rows together from them, formats their values, and checks the sizes that pages state. A cut is
// in the Rows format. It may import column, job, record, source, document and json.
package parquet

import (
	"context"
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/document"
	"github.com/towline/towline/internal/source/json"
)

const name = "parquet"

// Format is --format parquet.
type Format struct{}

func (Format) Traits() source.Traits {
	return source.Traits{
		Name: name, Label: "Parquet", Extensions: []string{".parquet"}, Columnar: true,
		Signatures: []source.Signature{{
			What: "a Parquet file", Advice: "add --format parquet", Matches: source.MagicAt(0, "PAR1\x15"),
		}},
	}
}

func (Format) CheckFlags(job.Reading) error { return nil }

func (Format) Open(ctx context.Context, from *source.File) (source.FileReader, error) {
	content, err := from.RandomAccess(ctx)
	if err != nil {
		return nil, err
	}
	r := &reader{from: from, file: &file{content: content, distant: from.Slow}}
	if err := r.file.guard(ctx, r.open); err != nil {
		_ = r.Close()
		return nil, err
	}
	return r, nil
}

// NewParser adds the fields that --map finds inside nested values.
func (Format) NewParser(layout source.Layout) (source.Parser, error) {
	p := &parser{rows: source.NewRowsParser(layout)}
	for _, path := range document.NewFieldPaths(layout.Paths) {
		at := slices.Index(layout.Fields, path.Name)
		for from, field := range layout.Fields {
			if steps, inside := document.AfterStep(path.Steps, field); inside && at >= 0 && steps != "" {
				p.paths = append(p.paths, innerField{at, from, steps})
				break
			}
		}
	}
	return p, nil
}

// innerField is a field whose value lies inside that of another. Both are given by position.
type innerField struct {
	at, from int
	steps    string
}

type parser struct {
	rows     source.Parser
	paths    []innerField
	selector json.Selector
}

func (p *parser) Parse(data []byte, line int64) ([]record.Record, error) {
	records, err := p.rows.Parse(data, line)
	p.selector.Reset()
	for _, path := range p.paths {
		for _, r := range records {
			if outer := r.Value(path.from); outer.Kind == record.JSON && path.at < len(r.Values) {
				r.Values[path.at] = p.selector.Select(outer.Data, path.steps)
			}
		}
	}
	return records, err
}
