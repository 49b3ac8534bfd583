package streamer

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/plan"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
)

// largeSource is the size from which the order of a file's keys decides how fast it lands. Rows in
// random order each touch another page of the index, and on a large table those come from disk.
const largeSource = 8 << 20

// keyOrder is what the start of a large file shows of the order of its keys.
type keyOrder struct {
	job.Order
	sortable  bool // nothing shows the order in which its rows are written
	ascending bool // they already come in the order of the key
}

// keyOrderOf looks at a prepared source. It returns the zero keyOrder for any but a large file whose
// records give the same rows each time.
func (r *run) keyOrderOf(ctx context.Context, in *input) (o keyOrder, err error) {
	target := r.spec.Target
	steady := r.spec.Function.Pure() && r.spec.Rate == 0 && r.spec.Limit == 0 && !r.spec.DryRun
	if !steady || target.ByLine || !in.isFile() || in.source.Size() < largeSource || len(r.table.Columns) == 0 {
		return o, nil
	}
	answer, err := r.ask(ctx, job.Question{Kind: job.AskOrder, Table: r.table})
	if err != nil || len(answer.Order.Parts) == 0 {
		return o, err
	}
	filled, err := r.filledColumns(in, r.table)
	if err != nil {
		return o, err
	}
	o.Order = answer.Order
	fill := func(at int) string { return filled[r.table.Columns[at].Name] }
	o.sortable = !o.Fixed && !slices.ContainsFunc(o.Contested, func(at int) bool { return fill(at) != "" }) &&
		!slices.ContainsFunc(o.Parts, func(part job.OrderPart) bool { return fill(part.Column) == "" })
	records, _, err := in.parseSample()
	o.ascending = ascends(records, fill(o.Parts[0].Column))
	return o, err
}

// ascends reports whether a field rises through the records, as text or as a whole number.
func ascends(records []record.Record, field string) bool {
	var values [][]byte
	for _, r := range records {
		if r.Reject != "" {
			continue
		}
		if at := slices.IndexFunc(r.Header.Fields, func(f record.Field) bool { return f.Name == field }); at >= 0 {
			values = append(values, r.Value(at).Data)
		}
	}
	if len(values) < 2 || bytes.Equal(values[0], values[len(values)-1]) {
		return false
	}
	asNumbers := func(a, b []byte) int { return cmp.Or(cmp.Compare(len(a), len(b)), bytes.Compare(a, b)) }
	return slices.IsSortedFunc(values, bytes.Compare) || slices.IsSortedFunc(values, asNumbers)
}

// needsNoPlan reports whether a keyed job has no rows to protect, no --check, and a file that needs no sorting.
func (r *run) needsNoPlan(ctx context.Context) (bool, error) {
	in := r.inputs[0]
	if !r.planned() || r.spec.Target.Check != "" || len(r.inputs) > 1 || in.complete || in.from.Plan.Digest != "" {
		return false, nil
	}
	order, err := r.keyOrderOf(ctx, in)
	return order.Empty && order.ascending, err
}

// appendSource cuts one source of a job that commits as it goes. A large one of an append is first
// sorted by the table's key, as a plan of its own.
func (r *run) appendSource(ctx context.Context, in *input, progress *progress) error {
	if err := r.prepare(ctx, in); err != nil {
		return err
	}
	if r.spec.Target.Mode != job.Append || r.spec.DryRun {
		return r.cut(ctx, in, progress)
	}
	order, err := r.keyOrderOf(ctx, in)
	if err != nil {
		return err
	}
	if in.from.Plan.Digest != "" || order.sortable && !order.ascending {
		if err := r.appendSorted(ctx, in, progress); err != nil || in.from.Done {
			return err
		}
	}
	return r.cut(ctx, in, progress)
}

// appendSorted plans and applies a source. A run that resumes plans the very same records, also if
// the file has gained others since.
func (r *run) appendSorted(ctx context.Context, in *input, progress *progress) error {
	c, applied := r.coord, in.from.Plan
	if applied.Digest != "" && r.spec.Limit > 0 {
		return job.Usagef("%s was begun in key order, so --limit cannot count its records; run the job without it",
			in.name)
	}
	if err := c.flush(ctx); err != nil {
		return err
	}
	in.until = applied.Until
	p, err := r.gather(ctx, job.Begin{}, func(ctx context.Context) error { return r.cut(ctx, in, progress) })
	if p != nil {
		defer p.Close()
	}
	if err != nil {
		return err
	}
	start := in.unpack(in.from)
	start.Done = false
	start.Plan = job.PlanMark{Digest: r.planDigest(p, in), Until: in.end.Records}
	if applied.Digest != "" && applied.Digest != start.Plan.Digest {
		return r.refusal(fmt.Errorf("%s %w: it, or the table, is not as it was when its first rows landed",
			in.name, source.ErrChanged))
	}
	if err := r.judgeRejects(p, r.read+r.recordsBelowWatermarks(), false); err != nil {
		return err
	}
	if err := p.Compare(ctx, applied.Records, func(int64) {}); err != nil {
		return err
	}
	c.enter("")
	err = r.apply(ctx, p, func(part plan.Part) []job.Watermark {
		if start.Plan.Records = part.Done; part.Done == p.Records() {
			return []job.Watermark{in.unpack(in.end)}
		}
		return []job.Watermark{start}
	})
	if err == nil {
		err = c.flush(ctx)
	}
	if err == nil {
		c.update(c.window.Stream)
	}
	in.from, in.until, r.lacksTexts = in.end, 0, true
	return err
}
