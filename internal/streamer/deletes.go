package streamer

import (
	"context"
	"fmt"
	"strings"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/plan"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/row"
)

// deleteMissing ends a sync whose batches are all committed. It returns how many deletes it skipped.
func (r *run) deleteMissing(ctx context.Context, last job.Position) (skipped int64, err error) {
	if r.missing == nil {
		if err := r.findMissing(ctx, last); err != nil {
			return 0, err
		}
	}
	if skipped = r.skippedDeletes(); skipped > 0 {
		return skipped, nil
	}
	return 0, r.missing.Delete(r.table.Label, func(keys row.List) (job.Deletion, error) {
		reply, err := r.call(ctx, protocol.Call{Delete: &protocol.Delete{Table: r.table, Last: last, Keys: keys}})
		return reply.Deletion, err
	})
}

// findMissing finds and judges the deletes of a sync that committed as it went.
func (r *run) findMissing(ctx context.Context, last job.Position) error {
	r.missing = plan.NewMissing()
	if err := r.seeCommitted(ctx, &last); err != nil {
		return err
	}
	if err := r.missing.Find(ctx, r.ask, r.table); err != nil || r.missing.Unknown > 0 {
		return err
	}
	if err := r.noteDeletes(ctx); err != nil {
		return err
	}
	err := r.spec.Target.CheckDeletes(r.table.Label, r.missing.Count, r.missing.Stored)
	r.exceeded = err != nil
	return err
}

// seeCommitted reads the keys that a sync's batches have left in the ledger. last is the run's own
// last batch, or nil before it has begun.
func (r *run) seeCommitted(ctx context.Context, last *job.Position) error {
	for ask := (protocol.Seen{Last: last}); r.missing != nil; {
		reply, err := r.call(ctx, protocol.Call{Seen: &ask})
		if err != nil || reply.Seen.Run == "" {
			return err
		}
		if err := r.missing.See(reply.Seen.Seen); err != nil {
			return err
		}
		ask.After = job.SeenPage{Run: reply.Seen.Run, Number: reply.Seen.Number}
	}
	return nil
}

// skippedDeletes returns how many missing rows must stay, and says why.
func (r *run) skippedDeletes() int64 {
	m := r.missing
	if m.Unknown == 0 || m.Count == 0 {
		return 0
	}
	r.notes.add(fmt.Sprintf("no rows were deleted, though the source lacks %d: "+
		"the key of the rejected record at %s cannot be read, "+
		"so any of them could be its own; mend that record and run the job again", m.Count, m.UnknownAt))
	return m.Count
}

// noteDeletes says what a sync's deletes do that their count does not show.
func (r *run) noteDeletes(ctx context.Context) error {
	if r.missing.Count == 0 || r.missing.Unknown > 0 {
		return nil
	}
	if marks := r.table.Marks; len(marks) > 0 {
		var names []string
		for _, m := range marks {
			names = append(names, r.table.Columns[m.Column].Name)
		}
		r.notes.add("the rows that count as deleted stay in the table, marked by " + strings.Join(names, " and "))
		return nil
	}
	answer, err := r.ask(ctx, job.Question{Kind: job.AskCascades, Table: r.table})
	var effects []string
	if len(answer.Deleted) > 0 {
		effects = append(effects, "deletes their rows in "+strings.Join(answer.Deleted, ", "))
	}
	if len(answer.Cleared) > 0 {
		effects = append(effects, "clears references in "+strings.Join(answer.Cleared, ", "))
	}
	if effects != nil {
		r.notes.caution(fmt.Sprintf("deleting rows of %s cascades: it %s; --on-missing marks rows and deletes none",
			r.table.Label, strings.Join(effects, ", and ")))
	}
	return err
}
