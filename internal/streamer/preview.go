package streamer

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/function"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
	"github.com/towline/towline/internal/streamer/retry"
	"github.com/towline/towline/internal/transform"
)

// previewRows is how many rows a dry run shows with their fields.
const previewRows = 5

// dryRun shows what a run would do, and returns the counts or the error that it would end with.
func (r *run) dryRun(ctx, alive context.Context, begin job.Begin) (job.Finished, error) {
	r.notes.add("a dry run: nothing was written")
	preview := job.Preview{Source: r.Label, Mode: r.spec.Target.Mode}
	if first := slices.IndexFunc(r.inputs, func(in *input) bool { return !in.complete }); first >= 0 {
		if err := r.previewRows(ctx, r.inputs[first], &preview); err != nil {
			return job.Finished{}, err
		}
	}
	var err error
	if !r.spec.Function.Pure() && r.spec.Limit == 0 {
		r.notes.add("the program was not run, so records are only counted; --limit N runs it on N of them")
		preview.Counts, err = r.countRecords(ctx)
	} else {
		err = r.previewPlan(ctx, alive, &begin, &preview)
	}
	if ctx.Err() != nil {
		return job.Finished{}, err
	}
	preview.Counts = preview.Counts.Plus(job.Counts{Read: begin.Resumed, Resumed: begin.Resumed})
	preview.DDL = r.ddl
	for _, i := range r.table.Key {
		preview.Key = append(preview.Key, r.table.Columns[i].Name)
	}
	switch {
	case err != nil:
		preview.Action = "stop"
	case r.retry != nil:
		preview.Action = fmt.Sprintf("try %d stored rejects again", r.retry.count(retry.Tried))
	case r.allComplete():
		preview.Action = "write nothing, since the job has finished"
	case begin.Resumed > 0:
		preview.Action = fmt.Sprintf("go on after %d committed records", begin.Resumed)
	default:
		preview.Action = "read from the first record"
	}
	r.options.Show(preview)
	return job.Finished{Counts: preview.Counts}, err
}

func (r *run) countRecords(ctx context.Context) (job.Counts, error) {
	for _, in := range r.inputs {
		if in.complete {
			continue
		}
		err := r.prepare(ctx, in)
		for more := true; more && err == nil; {
			_, more, err = r.next(ctx, in, scanLimit)
		}
		if err := cmp.Or(err, in.closeReader()); err != nil {
			return job.Counts{Read: r.read}, err
		}
	}
	return job.Counts{Read: r.read}, nil
}

// previewPlan makes and judges the plan, also for a job that would commit as it goes.
func (r *run) previewPlan(ctx, alive context.Context, begin *job.Begin, preview *job.Preview) error {
	p, err := r.makePlan(ctx, alive, begin)
	if p != nil {
		defer p.Close()
	}
	if err != nil {
		return err
	}
	refusal := r.judge(ctx, p)
	if preview.Counts = p.Remaining(); !r.planned() {
		preview.Counts.Repeated = 0 // the real run would not know
	}
	for _, e := range p.Examples {
		preview.Examples = append(preview.Examples, describeExample(r.table, e))
	}
	if p.Order.Guarded {
		r.notes.add("the table's checks, other unique indexes, foreign keys and triggers were not tried, " +
			"and may reject more")
	}
	if r.missing == nil {
		return refusal
	}
	if r.limited {
		r.notes.add("a sync's deletes show only without --limit")
	}
	if preview.Counts.SkippedDeletes = r.skippedDeletes(); preview.Counts.SkippedDeletes > 0 {
		return refusal
	}
	preview.Counts.Deleted = r.missing.Count
	keys, err := r.missing.First()
	for _, key := range keys {
		preview.Examples = append(preview.Examples,
			job.PreviewExample{Fate: job.Deleted, Text: describeKey(r.table, key)})
	}
	return cmp.Or(refusal, err)
}

func (r *run) previewRows(ctx context.Context, in *input, p *job.Preview) (err error) {
	if err := r.prepare(ctx, in); err != nil {
		return err
	}
	p.Source, p.Summary = in.name, in.layout.Summary
	if in.sample.Records == 0 {
		if err = in.takeSample(ctx); err != nil {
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

	t, err := transform.New(r.spec.Function, r.spec.Target, r.table)
	if err != nil {
		return err
	}
	t.Mapper.SetSource(in.name, in.layout.Spellings, in.source.Traits().Repeats)
	var encoded []byte
	var fills []string
	err = t.Apply(ctx, nil, in.name, records, func(from *record.Record, a function.Answer) (err error) {
		if len(a.Rows) > 0 {
			encoded, _, _ = t.Mapper.Append(encoded, from, a.Rows) // the plan tells what is wrong with a record
			fills, err = t.Mapper.Explain(a.Rows[0].Header)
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
			c.Values = append(c.Values, previewValue(cellText(r.table, i, cell), cell.State == row.Null))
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
