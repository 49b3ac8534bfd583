package streamer

import (
	"context"
	"fmt"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/formats"
	"github.com/towline/towline/internal/streamer/window"
)

// input is one source of a job, and what the run knows of it. A job may have very many, so what is large is held by
// pointer, is shared where it can be, and is replaced, never changed.
type input struct {
	source source.Source
	id     job.Source // with --name applied
	name   string     // what the ledger calls it
	stored *history
	from   *mark // where this run goes on

	complete bool     // all of it is committed
	surveyed bool     // its spellings come from all of it
	checked  bool     // its fields fit the function and the table
	verdict  *verdict // nil until it was read up to its watermark

	end     *mark // how far a plan has read it
	until   int64 // if set, the last record that may be cut
	records int64 // the last one that was

	reader source.Reader // while it is open, at from
	sample *source.Cut
	layout *source.Layout // its Spellings are nil until they are settled
	late   *lateFields
	shared *window.Source // once it is being cut; under the coordinator's lock
}

// lateFields is what a source shows only after its first records.
type lateFields struct {
	lists  []string       // fields that a survey found to repeat
	fields []record.Field // that the first records lack, if they were looked for
}

// What inputs share until they have their own.
var (
	noSample     = &source.Cut{}
	noLayout     = &source.Layout{}
	noLateFields = &lateFields{}
)

func newInput(s source.Source, id job.Source) *input {
	return &input{
		source: s, id: id, name: id.Name, stored: noHistory, from: atStart, end: atStart,
		sample: noSample, layout: noLayout, late: noLateFields,
	}
}

// isNew reports whether the ledger has nothing of the source.
func (in *input) isNew() bool { return in.stored.Records == 0 && !in.stored.Done }

// open opens the source at its watermark, unless it is open.
func (in *input) open(ctx context.Context) error {
	if in.reader != nil {
		return nil
	}
	reader, err := in.source.Open(ctx, in.unpack(in.from))
	if err != nil {
		return err
	}
	layout := reader.Layout()
	layout.Spellings, layout.Arrays = in.layout.Spellings, in.layout.Arrays // which the run has settled
	in.reader, in.sample, in.layout = reader, noSample, &layout
	if in.source.Traits().Plain && !in.from.Done {
		return nil
	}
	return in.takeSample(ctx)
}

func (in *input) takeSample(ctx context.Context) error {
	sample, err := in.reader.Sample(ctx)
	in.sample = &sample
	return err
}

func (in *input) closeReader() error {
	if in.reader == nil {
		return nil
	}
	reader := in.reader
	in.reader, in.sample = nil, noSample
	return reader.Close()
}

// isFile reports whether opening the source again is cheap.
func (in *input) isFile() bool { return in.id.Path != "" && in.source.Size() >= 0 }

func (in *input) hasSemicolons() bool { return in.layout.Delimiter == ";" }

// namesOwnFields reports whether any record may bring a new field.
func (in *input) namesOwnFields() bool { return in.source.Traits().OwnFields }

// parseSample returns the source's first records, and their header.
func (in *input) parseSample() ([]record.Record, *record.Header, error) {
	var records []record.Record
	if in.sample.Records > 0 {
		parser, err := formats.NewParser(*in.layout)
		if err == nil {
			records, err = parser.Parse(in.sample.Data, in.sample.Line)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", in.name, err)
		}
	}
	header := &record.Header{}
	for _, name := range in.layout.Fields {
		header.Fields = append(header.Fields, record.Field{Name: name})
	}
	for _, r := range records {
		if r.Header != nil && len(r.Header.Fields) >= len(header.Fields) {
			header = r.Header
		}
	}
	return records, header, nil
}

func (in *input) setSpellings(spellings map[string]record.Spelling) {
	in.layout = new(*in.layout)
	in.layout.Spellings = spellings
}

// keep readies a source for a survey, which reads it with a reader of its own.
func (in *input) keep(ctx context.Context) error {
	if err := in.source.Keep(ctx); err != nil {
		return err
	}
	return in.closeReader()
}
