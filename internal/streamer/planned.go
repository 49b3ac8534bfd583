package streamer

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/plan"
	"github.com/towline/towline/internal/protocol"
)

// planned reports whether the job is judged as a whole before its first write. Any other commits as
// it goes: it has no key, its work is too costly to do again, or its source may never end.
func (r *run) planned() bool {
	mode := r.spec.Target.Mode
	if r.retry != nil {
		return false
	}
	if mode == job.Append || !r.spec.Function.Pure() || r.isQuery() || r.spec.Limit > 0 ||
		r.unplanned {
		return false
	}
	return mode.Whole() || !r.streams
}

// runPlanned plans the job, judges the plan and applies it.
func (r *run) runPlanned(ctx, alive context.Context, begin job.Begin) error {
	for _, in := range r.inputs {
		if err := in.source.Keep(ctx); err != nil { // a row that the database refuses needs its record's text
			return err
		}
	}
	p, err := r.makePlan(ctx, alive, &begin)
	if p != nil {
		defer p.Close()
	}
	if err == nil {
		r.showPlan(p)
		err = r.judge(ctx, p)
	}
	if err != nil {
		err = errors.Join(err, r.fillRefusedTexts(ctx))
		if begin.Resumed == 0 && ctx.Err() == nil {
			err = fmt.Errorf("%w\nNothing was written", err)
		}
		return err
	}
	if err := r.begin(ctx, begin); err != nil {
		return err
	}
	r.coord.enter("")
	// The watermarks stay where they are. The first source's says how far the plan is committed.
	var marks []job.Watermark
	for _, in := range r.inputs {
		mark := in.unpack(in.from)
		if !in.complete {
			mark.Plan.End = new(in.unpack(in.end))
		}
		marks = append(marks, mark)
	}
	marks[0].Plan.Digest = r.planDigest(p, r.inputs...)
	err = r.apply(ctx, p, func(part plan.Part) []job.Watermark {
		sent := marks
		sent[0].Plan.Records, marks = part.Done, slices.Clone(marks[:1])
		return sent
	})
	r.lacksTexts = true
	return r.coord.drain(ctx, alive, err)
}

// makePlan reads the sources and compares their rows with the table. It completes begin, since only
// the plan shows whether an earlier run applied a part of the same one.
func (r *run) makePlan(ctx, alive context.Context, begin *job.Begin) (*plan.Plan, error) {
	if r.spec.Target.Mode == job.Sync {
		r.missing = plan.NewMissing()
	}
	stop := r.serve(alive)
	p, err := r.gather(ctx, *begin, r.cutAll)
	stop()
	if err != nil {
		return p, err
	}
	applied := r.inputs[0].from.Plan
	if applied.Digest != "" && applied.Digest != r.planDigest(p, r.inputs...) && !r.limited {
		if begin.Resumed > 0 && !r.spec.DryRun {
			return p, errors.New("the source has changed since the job was stopped; run it with --restart")
		}
		begin.Afresh, applied = true, job.PlanMark{}
	}
	if r.limited {
		applied = job.PlanMark{}
	}
	if begin.Resumed > 0 {
		if err := r.seeCommitted(ctx, nil); err != nil {
			return p, err
		}
	}
	begin.Resumed += applied.Records

	r.coord.enter(job.Comparing)
	group, ctx := errgroup.WithContext(ctx)
	if r.missing != nil && !p.Order.Empty && !r.limited {
		group.Go(func() error { return r.missing.Find(ctx, r.ask, r.table) })
	}
	group.Go(func() error {
		return p.Compare(ctx, applied.Records, func(rows int64) {
			r.coord.progress(rows, float64(rows)/float64(p.Records()))
		})
	})
	return p, group.Wait()
}

// planDigest covers all that decides a plan's rows and their order.
func (r *run) planDigest(p *plan.Plan, inputs ...*input) string {
	parts := []string{r.recipe(), p.Digest()}
	r.coord.update(func() {
		for _, in := range inputs {
			if in.shared != nil {
				parts = append(parts, string(in.end.State), in.shared.Columns, fmt.Sprint(in.shared.Layout.Spellings))
			}
		}
	})
	return digest(parts)
}

// apply feeds a plan's parts to the window, as it wants them. marksOf gives each one's watermarks.
func (r *run) apply(ctx context.Context, p *plan.Plan, marksOf func(plan.Part) []job.Watermark) error {
	c := r.coord
	c.update(func() { c.window.Apply(p.Records(), p.Distinct()) })
	records := func() (most int64) {
		most = math.MaxInt64
		c.update(func() {
			if rate := c.window.Rate(); rate > 0 {
				most = int64(min(rate/20, math.MaxInt32)) + 1
			}
		})
		return most
	}
	return p.Parts(records, func(part plan.Part) error {
		if err := c.await(ctx, c.window.WantsResult); err != nil {
			return err
		}
		result, marks := resultOf(part, p.Sources), marksOf(part)
		c.update(func() {
			c.window.AddResult(result, part.Rows, marks, float64(part.Done)/float64(max(p.Records(), 1)))
		})
		return nil
	})
}

// resultOf describes a part as a worker would. Its rows may come from any of the sources.
func resultOf(part plan.Part, sources []string) protocol.Result {
	result := protocol.Result{Source: sources[0], Counts: part.Counts, Rows: len(part.Sources), Bytes: len(part.Rows),
		Rejects: part.Rejects}
	if len(sources) == 1 {
		return result
	}
	result.RowSources = map[string][]int{}
	for row, place := range part.Sources {
		result.RowSources[sources[place]] = append(result.RowSources[sources[place]], row)
	}
	return result
}
