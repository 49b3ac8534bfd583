package ledger

import (
	"context"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/secret"
)

// rejectKey is the primary key of towline_rejects.
const rejectKey = "source, line, run, number"

const insertRejects = "INSERT INTO towline_rejects (source, line, run, number, job, reason, record)"

// checkRejects returns an error if the run, with those that it resumes, has too many rejects. They
// are judged against all the records of its plan, if it has one. latest are those of a batch that is
// then not committed.
func (at *runScope) checkRejects(r runRow, planned int64, ended bool, latest []job.Reject) error {
	counts := r.position.Counts // a retried record was judged when it was first read
	rejected := max(r.priorRejects+counts.Rejected-counts.Retried, int64(len(latest)))
	read := r.priorRecords + counts.Read - counts.Retried
	if !at.run.Target.MaxRejects.Given {
		switch {
		case at.mode == job.Replace:
			ended = ended && len(latest) == 0 // a batch may commit: its rejects keep only the swap from happening
		case len(latest) == 0:
			return nil // those that are stored were let through
		default:
			ended = ended || read == planned
		}
	}
	err := at.run.Target.CheckRejects(rejected, max(read, planned), ended, latest)
	if err == nil {
		return nil
	}
	return &overLimit{error: err, committed: rejected > int64(len(latest)), rejects: latest}
}

// saveRejects stores rejects, numbered within the run from first.
func (at *runScope) saveRejects(ctx context.Context, c conn, first int64, rejects []job.Reject) error {
	rows := make([][]any, len(rejects))
	var name, id string
	for i, r := range rejects {
		if i == 0 || r.Source != name {
			name, id = r.Source, at.sourceID(r.Source)
		}
		var text []byte // NULL is left for FillTexts
		if r.Text != nil {
			text = c.rejectText(r)
		}
		rows[i] = []any{id, r.Line, at.run.ID, first + int64(i), at.run.Job, Clip(r.Reason), text}
	}
	return c.insert(ctx, insertRejects, rows, "")
}

// rejectText returns as much of a reject's text as is stored.
func (s store) rejectText(r job.Reject) []byte {
	text := secret.MaskRecord(string(r.Text))
	return []byte(text[:min(len(text), job.MaxRejectText, s.room)])
}
