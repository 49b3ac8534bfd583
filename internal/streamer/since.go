package streamer

import (
	"context"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/source/query"
)

// recallMark gives a query by --since its mark, if the table holds this function's rows up to there.
func (r *run) recallMark(ctx context.Context, opened job.Opened) error {
	// The rejects of a finished run lie before the mark that it left.
	if r.spec.Reading.Query.Since == "" || r.spec.RetryRejects && opened.Finished {
		return nil
	}
	reply, err := r.hub.call(ctx, protocol.Call{Run: r.id, Mark: &protocol.Mark{}})
	if err != nil || reply.Mark == nil {
		return err
	}
	empty := opened.Emptied || !r.table.Exists
	if !empty {
		answer, err := r.ask(ctx, job.Question{Kind: job.AskOrder, Table: r.table})
		if err != nil {
			return err
		}
		empty = answer.Order.Empty
	}
	// Another function spoils the mark only once its rows have landed, so a mistyped one costs nothing.
	last := opened.Sources[0]
	r.markSpoiled = r.spec.Restart || empty || last.Watermark.Records > 0 && last.Recipe != reply.Mark.Recipe
	switch {
	case r.spec.Restart:
	case empty:
		r.hub.note("the table is empty, so --since reads every row")
	case r.markSpoiled, reply.Mark.Recipe != r.recipe():
		r.hub.note("the function has changed, so --since reads every row")
	default:
		query.Since(r.inputs[0].source, reply.Mark.Watermark)
	}
	return nil
}

// forgetMark removes a mark that no later run may trust, before this one writes.
func (r *run) forgetMark(ctx context.Context) error {
	if !r.markSpoiled {
		return nil
	}
	_, err := r.hub.call(ctx, protocol.Call{Run: r.id, Mark: &protocol.Mark{Forget: true}})
	return err
}

// nextMark returns the mark that a run leaves when it completes, or nil if it leaves none.
func (r *run) nextMark() *job.Progress {
	if r.spec.Reading.Query.Since == "" || r.spec.RetryRejects {
		return nil
	}
	end := r.reached
	if r.inputs[0].complete {
		end = r.inputs[0].from
	}
	return &job.Progress{Recipe: r.recipe(), Watermark: job.Watermark{State: end.State, Kept: end.Kept}}
}
