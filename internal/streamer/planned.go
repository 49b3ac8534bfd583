package streamer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/plan"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/streamer/window"
)

// planned reports whether the job is judged as a whole before its first write. Any other commits as
// it goes: it has no key, its work is too dear to do again, or its source may never end.
func (r *run) planned() bool {
	mode := r.spec.Target.Mode
	if r.retry != nil {
		return false
	}
	if mode == job.Append || !r.spec.Function.Pure() || r.spec.Reading.Query.SQL != "" || r.spec.Limit > 0 ||
		r.unplanned {
		return false
	}
	return mode == job.Sync || mode == job.Replace || !r.streams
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
	r.hub.enter("")
	// The watermarks stay where they are. The first source's says how far the plan is committed.
	var marks []job.Watermark
	for _, in := range r.inputs {
		mark := in.from
		mark.Source = in.name
		if !in.complete {
			mark.Plan.End = in.end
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
	return r.hub.drain(ctx, alive, err)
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

	r.hub.enter(job.Comparing)
	group, ctx := errgroup.WithContext(ctx)
	if r.missing != nil && !p.Order.Empty && !r.limited {
		group.Go(func() error { return r.missing.Find(ctx, r.ask, r.table) })
	}
	group.Go(func() error {
		return p.Compare(ctx, applied.Records, func(rows int64) {
			r.hub.progress(rows, float64(rows)/float64(p.Records()))
		})
	})
	return p, group.Wait()
}

// planDigest covers all that decides a plan's rows and their order.
func (r *run) planDigest(p *plan.Plan, inputs ...*input) string {
	parts := []string{r.recipe(), p.Digest()}
	r.hub.update(func() {
		for _, in := range inputs {
			if in.shared != nil {
				parts = append(parts, string(in.end.State), in.shared.Columns, fmt.Sprint(in.shared.Layout.Spellings))
			}
		}
	})
	return digest(parts)
}

// gather has the workers do the records that cut adds to the window, and returns a plan of the results.
func (r *run) gather(ctx context.Context, begin job.Begin, cut func(context.Context) error) (p *plan.Plan, err error) {
	h := r.hub
	h.update(h.window.Gather)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		err := cut(ctx)
		if err == nil {
			h.update(h.window.Close)
		}
		return err
	})
	group.Go(func() error {
		places := map[string]int{}
		for i, in := range r.inputs {
			places[in.name] = i
		}
		for {
			taken, more, err := h.take(ctx)
			if err == nil && (p == nil || len(p.Table.Columns) == 0 && taken.Result.Rows > 0) {
				p, err = r.newPlan(ctx, p, begin)
			}
			if err != nil || !more {
				return err
			}
			if err := r.addToPlan(ctx, p, places[taken.Source.Name], taken); err != nil {
				return err
			}
			h.progress(p.Counts.Read, taken.Fraction)
		}
	})
	err = group.Wait()
	return p, err
}

// newPlan returns a plan for the table as it is now. A program's first answers may only just have
// given it one, and then an earlier plan, which has no rows yet, is given it too.
func (r *run) newPlan(ctx context.Context, earlier *plan.Plan, begin job.Begin) (*plan.Plan, error) {
	target := r.spec.Target
	appending := target.Mode == job.Append
	options := plan.Options{
		Target: target, Sources: r.names(), Ask: r.ask, Missing: r.missing, Exact: r.spec.DryRun,
		SourceOrder: r.spec.Rate > 0 && !appending,
		// Only a dry run compares an append's rows, and not with those of weights that it would remove.
		Empty: target.Mode == job.Replace || appending && (!r.spec.DryRun || target.ByLine && begin.Afresh),
	}
	if r.remembered != nil {
		options.Watch = r.remembered.LastKey
	}
	var table job.Table
	r.hub.update(func() { table = r.table })
	p := earlier
	if p == nil {
		p = plan.New(options)
	}
	return p, p.SetTable(ctx, table)
}

func (r *run) addToPlan(ctx context.Context, p *plan.Plan, place int, taken window.Taken) error {
	result := taken.Result
	r.inputs[place].end = new(taken.Mark)
	seen := job.Seen{Rekeyed: result.Rekeyed}
	seen.AddSpared(taken.Cut.Watermark)
	if err := r.missing.See(seen); err != nil {
		return err
	}
	if taken.Cut.Unterminated && taken.Cut.Records > 0 {
		if err := r.examineEnd(ctx, p, taken); err != nil {
			return err
		}
	}
	return p.Add(ctx, plan.Result{Source: place, Counts: result.Counts, Rows: taken.Rows, Rejects: result.Rejects})
}

// take returns the next item of a window that gathers, until there are no more.
func (h *hub) take(ctx context.Context) (taken window.Taken, more bool, err error) {
	err = h.await(ctx, func() bool { return h.window.CanTake() || h.window.Drained() })
	if err == nil {
		h.update(func() { taken, more = h.window.Take() })
	}
	return taken, more, err
}

// judge returns an error if a guard refuses the plan.
func (r *run) judge(ctx context.Context, p *plan.Plan) error {
	target := r.spec.Target
	if err := cmp.Or(r.checkEnds(p), r.completeShape()); err != nil {
		return err
	}
	if err := r.judgeRejects(p, p.Records(), !r.limited); err != nil {
		return err
	}
	switch {
	case r.limited:
	case target.Mode == job.Sync:
		if err := r.noteDeletes(ctx); err != nil {
			return err
		}
		// Each reject with an unknown key may account for one of the missing rows.
		return target.CheckDeletes(r.table.Label, r.missing.Count-r.missing.Unknown, r.missing.Stored)
	case target.Mode == job.Replace && r.table.Exists:
		answer, err := r.ask(ctx, job.Question{Kind: job.AskCount, Table: r.table})
		if err != nil {
			return err
		}
		p.Counts.Deleted = answer.Count
		return target.CheckShrink(answer.Count, p.Keys()+r.recordsBelowWatermarks())
	}
	return nil
}

// judgeRejects returns an error if a plan has too many rejects for the records that were read.
func (r *run) judgeRejects(p *plan.Plan, read int64, ended bool) error {
	if p.Counts.Rejected == 0 {
		return nil
	}
	rejects, err := p.Rejects(job.MaxUncommittedRejects)
	if err != nil {
		return err
	}
	rejects = append(rejects, p.CompareRejects...)
	if err := r.spec.Target.CheckRejects(p.Counts.Rejected, read, ended, rejects); err != nil {
		r.refused, r.refusedCount = rejects, p.Counts.Rejected
		return err
	}
	return nil
}

func (r *run) recordsBelowWatermarks() (records int64) {
	for _, in := range r.inputs {
		records += in.from.Records
	}
	return records
}

// apply feeds a plan's parts to the window, as it wants them. marksOf gives each one's watermarks.
func (r *run) apply(ctx context.Context, p *plan.Plan, marksOf func(plan.Part) []job.Watermark) error {
	h := r.hub
	h.update(func() { h.window.Apply(p.Records(), p.Distinct()) })
	records := func() (most int64) {
		most = math.MaxInt64
		h.update(func() {
			if rate := h.window.Rate(); rate > 0 {
				most = int64(min(rate/20, math.MaxInt32)) + 1
			}
		})
		return most
	}
	return p.Parts(records, func(part plan.Part) error {
		if err := h.await(ctx, h.window.WantsResult); err != nil {
			return err
		}
		result, marks := resultOf(part, p.Sources), marksOf(part)
		h.update(func() {
			h.window.AddResult(result, part.Rows, marks, float64(part.Done)/float64(max(p.Records(), 1)))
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
