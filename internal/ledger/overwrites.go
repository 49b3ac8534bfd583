package ledger

import (
	"context"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
	"github.com/towline/towline/internal/target"
)

const mayOverwrite = "its key has a row, which a later record may have written: the program chooses the keys, " +
	"so only a run of the whole source can tell"

// withholdOverwrites rejects the records of a retry that would change a stored row, if the job's
// program gives records other keys than their own. In any other job the streamer knows which record
// is the last of its key.
func (f *fence) withholdOverwrites(ctx context.Context) error {
	s, batch := f.session, f.batch
	rekeyed := batch.Rekeyed
	err := db.Retry(ctx, s.wait, func() error {
		found, err := s.at.reader().texts(ctx,
			"SELECT id FROM towline_sources WHERE holder = ? AND (kept & ?) <> 0 LIMIT 1", s.run.ID, int(wasRekeyed))
		rekeyed = rekeyed || len(found) > 0
		return err
	})
	if err != nil || !rekeyed || len(batch.Rows) == 0 {
		return err
	}
	question := job.Question{Kind: job.AskFates, Table: s.table, Exact: true}
	for i := range batch.Rows {
		question.Data = row.Append(question.Data, &batch.Rows[i])
	}
	answer, err := target.NewInspector(s.at.db, s.at.loaded(), s.table).Answer(ctx, question, s.wait)
	if err != nil {
		return err
	}
	var allowed []row.Row
	for from, to := 0, 1; from < len(batch.Rows); from, to = to, to+1 {
		for to < len(batch.Rows) && batch.Rows[to].More {
			to++
		}
		first := batch.Rows[from]
		if !slices.Contains(answer.Fates[from:to], job.Changed) {
			allowed = append(allowed, batch.Rows[from:to]...)
			continue
		}
		f.withheld = append(f.withheld, job.Reject{
			Source: first.Source, Line: first.Line, Reason: mayOverwrite,
			Key: s.table.AppendKey(nil, first.Cells.Split(nil)),
		})
	}
	batch.Rows = allowed
	return nil
}
