package streamer

import (
	"cmp"
	"context"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/plan"
)

// refusedPlan holds the rejects for which a guard refused a plan.
type refusedPlan struct {
	rejects []job.Reject // the first of them
	count   int64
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
		r.refused = refusedPlan{rejects: rejects, count: p.Counts.Rejected}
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
