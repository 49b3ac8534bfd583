package streamer

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/query"
	"github.com/towline/towline/internal/streamer/retry"
)

// A retry puts a job's stored rejects through its function again, ahead of any new record. This file
// decides whether a run has one. retry_read.go finds the records, and retry_write.go lands them.

// tableDigest is a Watermark.Table: a digest of the columns' names, and then one of all that can
// refuse a row.
func (r *run) tableDigest() string {
	var names []string
	for _, c := range r.table.Columns {
		names = append(names, c.Name)
	}
	return digest(names) + "-" + r.table.Digest
}

// tableChangedSinceRejects reports whether the table has changed since a source's rejects were found.
func (r *run) tableChangedSinceRejects(in *input) bool {
	was := in.stored.committed.Table
	return in.stored.rejects > 0 && was != "" && was != r.tableDigest()
}

// sameColumns reports whether the table has the columns that the committed records were written to.
// If it has not, they may lack values, which no retry mends.
func (r *run) sameColumns() bool {
	names, _, _ := strings.Cut(r.tableDigest(), "-")
	return !r.any(func(in *input) bool {
		return in.stored.committed.Records > 0 && !strings.HasPrefix(in.stored.committed.Table, names)
	})
}

// wantsRetry reports whether the run should try the stored rejects again, if it goes on from the watermarks.
func (r *run) wantsRetry(ctx context.Context) bool {
	switch {
	case r.spec.RetryRejects:
		return true
	case r.spec.Restart || !r.any(r.tableChangedSinceRejects):
		return false
	case r.spec.Target.Mode == job.Append:
		return true
	case r.opened.Finished:
		// It would start afresh. A retry saves a program those calls, and is right if the source is the same.
		return !r.spec.Function.Pure() && !r.isQuery() && r.sameColumns() || r.wouldRedoOwnRows(ctx)
	}
	return !r.planned()
}

// wouldRedoOwnRows reports whether starting afresh would put the job's own results through its function.
func (r *run) wouldRedoOwnRows(ctx context.Context) bool {
	in := r.inputs[0]
	if !r.isQuery() || r.spec.Reading.Query.Since != "" {
		return false
	}
	if reader, err := in.source.Open(ctx, job.Watermark{}); err == nil { // an error comes again when it is read
		_ = reader.Close()
	}
	return query.ReadsTarget(in.source)
}

// considerRetry gives the run a retry if it should have one.
func (r *run) considerRetry(ctx context.Context) error {
	if r.spec.RetryRejects && r.spec.Restart {
		return job.Usagef("--restart reads every record, and --retry-rejects only the rejected ones; give one of them")
	}
	if !r.wantsRetry(ctx) {
		return nil
	}
	if obstacle := r.retryObstacle(); obstacle != "" {
		if r.spec.RetryRejects {
			return errors.New("the rejects cannot be tried again: " + obstacle)
		}
		if r.spec.Target.Mode == job.Append && r.opened.Finished {
			r.notes.add("the rejects were not tried again: " + obstacle)
		}
		return nil
	}
	r.retry = &retryState{}
	for _, in := range r.inputs {
		if in.stored.rejects > 0 || r.spec.Target.Keyed() {
			if err := in.source.Keep(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) retryObstacle() string {
	var rejects int64
	for _, in := range r.inputs {
		rejects += in.stored.rejects
	}
	switch {
	case !r.any(func(in *input) bool { return in.stored.committed.Records > 0 }):
		return "the table has no committed record of this job; run it without --retry-rejects"
	case !r.opened.Finished && r.any(func(in *input) bool { return in.from.Plan.Digest != "" }):
		return "the job was stopped while it wrote in key order; first finish it, without --retry-rejects"
	case r.spec.Function.PerGroup:
		return "with --per-group a record cannot run without its group; run the job with --restart"
	case rejects > job.MaxRetried:
		return fmt.Sprintf("there are %d, which is over the limit of %d; run the job with --restart",
			rejects, job.MaxRetried)
	}
	return ""
}

// retryFinished readies the retry of a finished job that would otherwise start afresh. It reports
// false if the job must do that after all.
func (r *run) retryFinished(ctx context.Context, begin *job.Begin) (bool, error) {
	var err error
	for i := 0; i < len(r.inputs) && err == nil; i++ {
		in := r.inputs[i]
		in.from = in.stored.committed
		err = r.checkRetried(in, begin.Recipe)
		begin.Resumed += in.from.Records
	}
	if err == nil {
		err = r.findRejected(ctx)
	}
	changed := errors.Is(err, source.ErrChanged) || errors.Is(err, errRecipe)
	if !r.spec.RetryRejects && (changed || err == nil && r.retry.unread) {
		begin.Resumed = 0
		return false, r.dropRetry()
	}
	if changed {
		return false, errNoRetry(err)
	}
	// The other rows are in the table itself, and stay there.
	if mode := r.spec.Target.Mode; mode.Whole() {
		mode = job.Append
		if r.spec.Target.Keyed() {
			mode = job.Upsert
		}
		r.spec.Target.Mode, r.id.Target.Mode = mode, mode
	}
	r.startRetry(begin, true)
	return true, err
}

// retryResumed readies the retry of a job whose watermarks have been checked. cause is why it
// starts afresh, if it does.
func (r *run) retryResumed(ctx context.Context, begin *job.Begin, cause error) error {
	if begin.Afresh && r.spec.RetryRejects {
		return errNoRetry(cause)
	}
	if begin.Afresh {
		return r.dropRetry()
	}
	if err := r.findRejected(ctx); err != nil {
		return err
	}
	r.retry.unread = r.spec.Target.Mode != job.Append ||
		!r.allComplete()
	r.startRetry(begin, r.spec.RetryRejects)
	return nil
}

// startRetry commits the run to its retry and, if only is set, to nothing else.
func (r *run) startRetry(begin *job.Begin, only bool) {
	r.id.Retry, r.retry.only = true, only
	for _, in := range r.inputs {
		in.complete = in.complete || only
	}
	if !r.spec.DryRun {
		begin.Resumed -= r.retry.count(retry.Tried)
	}
}

func (r *run) dropRetry() error {
	err := r.retry.close()
	r.retry = nil
	return err
}

func errNoRetry(cause error) error {
	if cause == nil {
		cause = errors.New("the job has to start afresh")
	}
	return fmt.Errorf("%w\nSo its rejects cannot be tried again, and nothing was written. "+
		"Run it without --retry-rejects", cause)
}
