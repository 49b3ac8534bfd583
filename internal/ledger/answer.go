package ledger

import (
	"context"
	"database/sql"
	"slices"

	"github.com/towline/towline/internal/job"
)

// answer tells a run that opens its job what the ledger knows of it. lock is for eachPage.
func (at *runScope) answer(ctx context.Context, c conn, open job.Open, claims []claim, table job.Table, lock string) (
	answer job.Opened, err error,
) {
	if slices.ContainsFunc(claims, claim.masked) {
		if err := at.unmask(claims, namesOf(open.Sources)); err != nil {
			return answer, err
		}
	}
	st, err := at.assess(ctx, c, at.newPass(claims), func(visit func(sourceRow)) error {
		return c.eachPage(ctx, claims, lock, func(page []sourceRow) error {
			for _, s := range page {
				visit(s)
			}
			return nil
		})
	})
	if err != nil {
		return answer, err
	}
	answer = job.Opened{Holder: at.run.ID, Table: table}
	var unfinished, newFile bool
	left := claims
	err = c.eachPage(ctx, claims, lock, func(page []sourceRow) error {
		for i, s := range page {
			answer.Emptied = answer.Emptied || st.lost(s)
			if s.watermark != nil && s.rowsIn != gone {
				answer.Finished, unfinished = true, unfinished || !s.finished
			}
			newFile = newFile || left[i].atPath && s.mark().Records == 0
		}
		left = left[len(page):]
		progress, err := at.progress(ctx, c, st, page)
		answer.Sources.Add(progress)
		return err
	})
	answer.Finished = answer.Finished && !unfinished
	switch {
	case err != nil:
	case at.mode != job.Append:
		answer.Shape, err = at.shape(ctx, c)
	case newFile:
		answer.Others, err = at.hasOthers(ctx, c, claims)
	}
	return answer, err
}

// progress returns what a streamer needs in order to go on with some sources.
func (at *runScope) progress(ctx context.Context, c conn, st validity, sources []sourceRow) ([]job.Progress, error) {
	lastRejects, err := at.lastRejects(ctx, c, sources)
	all, limits := make([]job.Progress, len(sources)), at.limits()
	for i := 0; i < len(sources) && err == nil; i++ {
		s, p := sources[i], &all[i]
		if !st.lost(s) {
			p.Recipe = s.recipe
			if s.finished && s.rowsIn != gone && at.mode != job.Append {
				p.Finished = new(s.mark())
			}
		}
		goesOn := !st.lost(s) && st.goesOn(s)
		if goesOn || p.Finished != nil {
			p.Rejects, p.Doubted = s.rejected, s.flags&(wasRekeyed|wasFiltered) != 0
		}
		if goesOn {
			p.Watermark, p.Exceeded, p.LastReject = s.mark(), s.exceeded == limits, lastRejects[s.id]
		}
		if goesOn && s.flags&hasKept != 0 {
			p.Watermark.Kept, err = c.blob(ctx, "owner = ?", s.id)
		}
		p.Watermark.Source = s.name
	}
	return all, err
}

// lastRejects returns, by id, the line of the last stored reject of an append's sources whose last record
// may have been half written.
func (at *runScope) lastRejects(ctx context.Context, c conn, sources []sourceRow) (map[string]int64, error) {
	var ids []string
	for _, s := range sources {
		if at.mode == job.Append && s.rejected > 0 && s.mark().Done && !s.mark().Terminated {
			ids = append(ids, s.id)
		}
	}
	lines := map[string]int64{}
	return lines, c.inLists(ids, func(list string, args []any) error {
		return c.each(ctx, func(rows *sql.Rows) error {
			var id string
			var line int64
			err := rows.Scan(&id, &line)
			lines[id] = line
			return err
		}, "SELECT source, MAX(line) FROM towline_rejects WHERE source IN "+list+" GROUP BY source", args...)
	})
}
