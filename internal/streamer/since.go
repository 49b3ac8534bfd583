package streamer

import (
	"context"
	"slices"

	"github.com/towline/towline/internal/function"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source/query"
	"github.com/towline/towline/internal/streamer/retry"
)

// sinceMark is what a run knows of the mark of --since: the place that the job's last complete run read up to.
type sinceMark struct {
	invalid bool          // the table does not hold this function's rows up to there
	retried *job.Progress // the mark, if the rejects before it are being tried again
}

// recallMark gives a query by --since its mark, if the table holds this function's rows up to there.
func (r *run) recallMark(ctx context.Context) error {
	if r.spec.Reading.Query.Since == "" {
		return nil
	}
	reply, err := r.call(ctx, protocol.Call{Mark: &protocol.Mark{}})
	if err != nil || reply.Mark == nil {
		return err
	}
	if r.spec.RetryRejects && r.opened.Finished { // its rejects lie before the mark that it left
		r.since.retried = reply.Mark
		return nil
	}
	empty := r.opened.Emptied || !r.table.Exists
	if !empty {
		answer, err := r.ask(ctx, job.Question{Kind: job.AskOrder, Table: r.table})
		if err != nil {
			return err
		}
		empty = answer.Order.Empty
	}
	// Another function invalidates the mark only once its rows have landed, so a mistyped one costs nothing.
	last := r.inputs[0].stored
	r.since.invalid = r.spec.Restart || empty || last.Records > 0 && last.recipe != reply.Mark.Recipe
	switch {
	case r.spec.Restart:
	case empty:
		r.notes.add("the table is empty, so --since reads every row")
	case r.since.invalid, reply.Mark.Recipe != r.recipe():
		r.notes.add("the function has changed, so --since reads every row")
	default:
		query.Since(r.inputs[0].source, reply.Mark.Watermark, among(reply.Mark.Rejected))
	}
	return nil
}

// forgetMark removes a mark that no later run may trust, before this one writes.
func (r *run) forgetMark(ctx context.Context) error {
	if !r.since.invalid {
		return nil
	}
	_, err := r.call(ctx, protocol.Call{Mark: &protocol.Mark{Forget: true}})
	return err
}

// among returns a test for the rows with these sorted hashes, or nil if there are none.
func among(hashes []uint64) query.RowTest {
	if len(hashes) == 0 {
		return nil
	}
	return func(row *record.Record, key []string) bool {
		hash, _ := retry.RowHash(function.TextOf("", row), key)
		_, found := slices.BinarySearch(hashes, hash)
		return found
	}
}

// nextMark returns the mark that a run leaves when it completes, or nil if it leaves none. The mark
// lists the rejected rows, which would else lie behind it for good.
func (r *run) nextMark(ctx context.Context) (*job.Progress, error) {
	in, end := r.inputs[0], r.reached
	if in.complete {
		end = in.unpack(in.from)
	}
	mark := &job.Progress{Recipe: r.recipe(), Watermark: job.Watermark{State: end.State, Kept: end.Kept}}
	key := in.layout.Key
	switch {
	case r.spec.Reading.Query.Since == "" || r.spec.DryRun || r.spec.RetryRejects && r.since.retried == nil:
		return nil, nil
	case r.spec.RetryRejects:
		mark, key = r.since.retried, r.retry.sources[0].layout.Key
		mark.Rejected = nil
	}
	listed := true
	err := r.eachReject(ctx, job.ListRejects{Source: in.name, Texts: true}, func(reject job.Reject) {
		hash, whole := retry.RowHash(reject.Text, key)
		if listed = listed && whole && len(mark.Rejected) < job.MaxRetried; listed {
			mark.Rejected = append(mark.Rejected, hash)
		}
	})
	if !listed {
		r.notes.add("the mark of --since stays, since the rejects are too many or too long to list; " +
			"the next run reads all these rows again")
		return nil, err
	}
	slices.Sort(mark.Rejected)
	return mark, err
}
