package streamer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/query"
)

// resume decides where each source starts: at its watermark, or all of them afresh. It refuses
// an append that could do neither without doubling or losing rows.
func (r *run) resume(ctx context.Context) (job.Begin, error) {
	begin := job.Begin{Recipe: r.recipe()}
	appending := r.spec.Target.Mode == job.Append
	for _, in := range r.inputs {
		if in.from.Terminated && !appending { // the other modes hold nothing back
			r.changeFrom(in, func(from *job.Watermark) { from.Terminated = false })
		}
	}
	if appending && !r.opened.Emptied {
		if err := r.follow(ctx); err != nil {
			return begin, err
		}
	}
	if err := r.considerRetry(ctx); err != nil {
		return begin, err
	}
	if r.retry != nil && !appending && r.opened.Finished {
		if only, err := r.retryFinished(ctx, &begin); only || err != nil {
			return begin, err
		}
	}

	var cause error // why it starts afresh
	begin.Afresh = r.spec.Restart || r.opened.Emptied || !appending && r.opened.Finished
	if r.inputs[0].stored.Plan.Digest != "" && !appending && !r.planned() {
		begin.Afresh = true // only a plan knows which records that run committed
	}
	if !begin.Afresh {
		err := r.checkWatermarks(ctx, begin.Recipe, appending)
		changed := errors.Is(err, source.ErrChanged) || errors.Is(err, errRecipe)
		switch {
		case changed && appending:
			return begin, r.refusal(err)
		case changed:
			begin.Afresh, cause = true, err
		case err != nil:
			return begin, err
		default:
			begin.Afresh = r.outdated()
		}
	}
	if !begin.Afresh {
		if err := r.checkVersion(); err != nil {
			return begin, err
		}
	}
	for _, in := range r.inputs {
		if begin.Afresh {
			in.from, in.complete = r.pack(in, job.Watermark{Moved: in.from.Moved}), false
			if err := in.closeReader(); err != nil {
				return begin, err
			}
		}
		begin.Resumed += in.from.Records
	}
	if appending && !begin.Afresh {
		r.restate(&begin)
	}
	if r.retry != nil {
		if err := r.retryResumed(ctx, &begin, cause); err != nil {
			return begin, err
		}
	}
	if r.opened.Emptied && !r.spec.Restart {
		r.notes.add("the table was gone or empty, so the job started afresh")
	}
	if r.restartDoubles() {
		r.notes.add("--restart reads every record again, and the rows that earlier runs added stay in the table")
	}
	return begin, nil
}

// restartDoubles reports whether --restart has an append add rows that the table already got.
func (r *run) restartDoubles() bool {
	t := r.spec.Target
	return r.spec.Restart && t.Mode == job.Append && !t.ByLine && !t.Discard && !r.opened.Emptied &&
		r.any(func(in *input) bool { return in.stored.Records > 0 })
}

// outdated reports whether a job should start afresh although its sources are as they were. One
// that would then double its work goes on.
func (r *run) outdated() bool {
	if r.retry != nil && (r.spec.RetryRejects || r.sameColumns()) {
		return false // only its rejects can have missed anything
	}
	altered := r.any(func(in *input) bool {
		if in.from.Columns == "" || in.layout.Format == "" || in.complete && r.opened.Finished {
			return false
		}
		now := r.columnsDigest(in)
		return now != "" && now != in.from.Columns
	})
	// A table that was made from a program's answers stops the job at the first value that it lacks room for, so no
	// row is short of one.
	altered = altered && (!r.table.Guessed || r.spec.Function.Pure())
	switch {
	case r.spec.Target.Mode == job.Append || query.ReadsTarget(r.inputs[0].source):
		if altered {
			r.notes.add("the table's columns have changed since an earlier run, whose rows were not written again: " +
				"they lack the values of any new column")
		}
		return false
	case altered, r.planned() && r.any(r.tableChangedSinceRejects):
		r.notes.add("the table was altered, so the job started afresh")
	case r.any(func(in *input) bool { return in.stored.exceeded }):
		r.notes.add("the last run failed on its rejects or on --max-delete, so the job started afresh")
	default:
		return false
	}
	return true
}

// columnsDigest is a digest of the columns that a source fills. That may be any, if a program or each
// record names the fields. It is empty if there is no table, and for a table of weights.
func (r *run) columnsDigest(in *input) string {
	columns := r.table.Columns
	if len(columns) == 0 || r.spec.Target.ByLine {
		return ""
	}
	if r.spec.Function.Pure() && !in.namesOwnFields() {
		// What does not fit is for prepare to refuse.
		header, _ := r.rowHeader(in)
		if mapper, err := mapping.New(r.spec.Target, r.table); err == nil && header != nil {
			columns, _ = mapper.Filled(header)
		}
	}
	var parts []string
	for _, c := range columns {
		text, _ := json.Marshal(c.Type) // a type always encodes
		parts = append(parts, c.Name+string(text))
	}
	slices.Sort(parts)
	return digest(parts)
}

// checkWatermarks reads each source up to its watermark.
func (r *run) checkWatermarks(ctx context.Context, recipe string, appending bool) error {
	pending := false
	for _, in := range r.inputs {
		if err := r.checkRecipe(in, in.stored.mark, recipe); err != nil {
			return err
		}
		if in.isNew() {
			pending = true
			continue
		}
		if !appending {
			if pending { // going on with an earlier source would let its records win over this one's
				return source.ErrChanged
			}
			if err := in.source.Keep(ctx); err != nil { // it may have to be read afresh
				return err
			}
		}
		err := r.verify(ctx, in)
		ended := appending && in.from.Done && r.isQuery()
		if errors.Is(err, source.ErrChanged) && ended && (!r.opened.Finished || r.retry != nil) {
			// The query cannot go on, and need not: only the end of its run is left, or its rejects.
			in.complete = true
			continue
		}
		if err != nil {
			return err
		}
		pending = pending || !in.complete
	}
	return nil
}

func (r *run) refusal(cause error) error {
	restart := "read it from the first record, which would add its rows again"
	switch target := r.spec.Target; {
	case target.ByLine:
		restart = "remove its rows and read it from the first line"
	case target.Discard || target.Mode != job.Append:
		restart = "run the function again from the first record"
	case r.spec.Reading.Query.SQL != "":
		restart += ". To bring a copy up to date, use --key COLUMNS or --mode sync"
	}
	return fmt.Errorf("%w\nNothing was written. Use --name NAME to run it as a new job, or --restart to %s", cause,
		restart)
}
