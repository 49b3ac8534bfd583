package ledger

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/secret"
)

const (
	// plainlyWrongRejects is how many rejects a job may have without --max-rejects even if they
	// are most of its records. Past that, more than half means the wrong file or the wrong flags.
	plainlyWrongRejects = 100
	// fewRecords is the size from which a job that rejects every record is plainly wrong, too.
	fewRecords = 10
	// minJudgedRecords is how many records a percentage needs before the source ends, so that a
	// few bad ones at the top of a file do not stop it.
	minJudgedRecords = 10_000
	// shownRejects is how many rejects an error quotes.
	shownRejects = 3
)

// checkRejects returns an error if the run, with those that it resumes, has too many rejects.
// latest are those of a batch that is then not committed.
func (at *place) checkRejects(r runRow, ended bool, latest []job.Reject) error {
	rejected, read := r.priorRejects+r.position.Counts.Rejected, r.priorRecords+r.position.Counts.Read
	limit := at.run.Target.MaxRejects
	var message strings.Builder
	switch {
	case !limit.Given && len(latest) > 0 && (rejected > plainlyWrongRejects && rejected*2 > read || ended && rejected == read && read >= fewRecords):
		fmt.Fprintf(&message, "%d of %d records were rejected, so the file or the flags look wrong; "+
			"to land the rest anyway, run again with --max-rejects 100%%", rejected, read)
	case limit.Given && limit.Exceeded(rejected, read) && (!limit.Percent || ended || read >= minJudgedRecords):
		fmt.Fprintf(&message, "%d of %d records were rejected, which is more than --max-rejects %s; "+
			"fix the source, or run again with a higher limit", rejected, read, limit)
	default:
		return nil
	}
	for _, reject := range latest[:min(len(latest), shownRejects)] {
		fmt.Fprintf(&message, "\n  %s:%d: %s", reject.Source, reject.Line, clip(reject.Reason))
	}
	if rejected > int64(len(latest)) {
		return overLimit{errors.New(message.String())}
	}
	return errors.New(message.String())
}

// saveRejects stores rejects, numbered within the run from first.
func (at *place) saveRejects(ctx context.Context, c conn, first int64, rejects []job.Reject) error {
	rows := make([][]any, len(rejects))
	var name, id string
	for i, r := range rejects {
		if i == 0 || r.Source != name {
			name, id = r.Source, at.sourceID(r.Source)
		}
		rows[i] = []any{id, r.Line, at.run.ID, first + int64(i), at.run.Job, clip(r.Reason), c.rejectText(r)}
	}
	return c.insert(ctx, "INSERT INTO towline_rejects (source, line, run, number, job, reason, record)", rows, "")
}

// rejectText returns as much of a reject's text as is stored.
func (s store) rejectText(r job.Reject) []byte {
	text := secret.MaskRecord(string(r.Text))
	return []byte(text[:min(len(text), job.MaxRejectText, s.room)])
}
