package streamer

import (
	"context"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/function"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
)

// previewRows is how many rows, and how many rejects, a dry run shows.
const previewRows = 5

// preview shows what a run would do. It never starts a user's program.
func (r *run) preview(ctx context.Context, begin job.Begin, ddl string) error {
	p := job.Preview{Source: r.Label, Mode: r.spec.Target.Mode, DDL: ddl, Action: "read from the first record"}
	for _, i := range r.table.Key {
		p.Key = append(p.Key, r.table.Columns[i].Name)
	}
	if begin.Resumed > 0 {
		p.Action = fmt.Sprintf("go on after %d committed records", begin.Resumed)
	}
	first := slices.IndexFunc(r.inputs, func(in *input) bool { return !in.complete })
	if first < 0 {
		p.Action = "write nothing, since the job has finished"
	} else if err := r.previewRows(ctx, r.inputs[first], &p); err != nil {
		return err
	}
	r.options.Show(p)
	r.hub.note("a dry run: nothing was written")
	return nil
}

func (r *run) previewRows(ctx context.Context, in *input, p *job.Preview) (err error) {
	if err := r.prepare(ctx, in); err != nil {
		return err
	}
	p.Source, p.Summary = in.name, in.layout.Summary
	if in.sample.Records == 0 {
		if in.sample, err = in.reader.Sample(ctx); err != nil {
			return err
		}
	}
	records, header, err := in.parseSample()
	if err != nil {
		return err
	}
	if !r.spec.Function.Pure() || len(r.table.Columns) == 0 {
		previewRecords(records, header, p)
		return nil
	}

	mapper, err := mapping.New(r.spec.Target, r.table)
	if err != nil {
		return err
	}
	f, err := function.New(r.spec.Function, r.spec.Target, r.options.Log)
	if err != nil {
		return err
	}
	defer f.Close()
	var encoded []byte
	var fills []string
	err = f.Apply(ctx, in.name, records, func(from *record.Record, a function.Answer) (err error) {
		if len(a.Rows) > 0 {
			if encoded, a.Reject, err = mapper.Append(encoded, from, a.Rows); err != nil {
				return fmt.Errorf("%s:%d: %w", in.name, from.Line, err)
			}
			fills, err = mapper.Explain(a.Rows[0].Header)
		}
		if a.Reject != "" && len(p.Rejects) < previewRows {
			p.Rejects = append(p.Rejects, job.Reject{Source: in.name, Line: from.Line, Reason: a.Reject})
		}
		return err
	})
	if err != nil {
		return err
	}
	rows, err := row.Decode(nil, encoded, in.name, len(r.table.Columns))
	rows = rows[:min(len(rows), previewRows)]
	for i, fill := range fills {
		c := job.PreviewColumn{Name: r.table.Columns[i].Name, Field: fill}
		for _, each := range rows {
			cell := each.Cells.Split(nil)[i]
			c.Values = append(c.Values, previewValue(cell.Data, cell.State == row.Null))
		}
		p.Columns = append(p.Columns, c)
	}
	return err
}

// previewRecords shows fields where there are no rows to show.
func previewRecords(records []record.Record, header *record.Header, p *job.Preview) {
	for i, field := range header.Fields {
		c := job.PreviewColumn{Field: field.Name}
		for _, each := range records[:min(len(records), previewRows)] {
			c.Values = append(c.Values, previewValue(each.Value(i).Data, each.Value(i).Kind == record.Null))
		}
		p.Columns = append(p.Columns, c)
	}
}

func previewValue(data []byte, null bool) string {
	if null {
		return "NULL"
	}
	return string(data)
}
