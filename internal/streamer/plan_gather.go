package streamer

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/plan"
	"github.com/towline/towline/internal/streamer/window"
)

// gather has the workers do the records that cut adds to the window, and returns a plan of the results.
func (r *run) gather(ctx context.Context, begin job.Begin, cut func(context.Context) error) (p *plan.Plan, err error) {
	c := r.coord
	c.update(c.window.Gather)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		err := cut(ctx)
		if err == nil {
			c.update(c.window.Close)
		}
		return err
	})
	group.Go(func() error {
		places := map[string]int{}
		for i, in := range r.inputs {
			places[in.name] = i
		}
		for {
			taken, more, err := c.take(ctx)
			if err == nil && (p == nil || len(p.Table.Columns) == 0 && taken.Result.Rows > 0) {
				p, err = r.newPlan(ctx, p, begin)
			}
			if err != nil || !more {
				return err
			}
			if err := r.addToPlan(ctx, p, places[taken.Source.Name], taken); err != nil {
				return err
			}
			c.progress(p.Counts.Read, taken.Fraction)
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
		Target: target, Sources: r.names(), Ask: r.askKeepingLists, Missing: r.missing, Exact: r.spec.DryRun,
		SourceOrder: r.spec.Rate > 0 && !appending,
		// Only a dry run compares an append's rows, and not with those of weights that it would remove.
		Empty: target.Mode == job.Replace || appending && (!r.spec.DryRun || target.ByLine && begin.Afresh),
	}
	if r.remembered != nil {
		options.Watch = r.remembered.LastKey
	}
	table := r.currentTable()
	p := earlier
	if p == nil {
		p = plan.New(options)
	}
	return p, p.SetTable(ctx, table)
}

func (r *run) addToPlan(ctx context.Context, p *plan.Plan, place int, taken window.Taken) error {
	result := taken.Result
	r.inputs[place].end = r.pack(r.inputs[place], taken.Mark)
	seen := job.Seen{Rekeyed: result.Rekeyed}
	seen.AddLeftOut(taken.Cut.Watermark)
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
