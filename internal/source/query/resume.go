package query

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
)

var (
	errOtherStart = changedError("it no longer starts with the rows that were read")
	errOtherList  = changedError("--query gives other groups now")
	errOwnSync    = errors.New("the sync writes to a table that it reads, " +
		"and the rows that it had read have changed; " +
		"if its function may run on them twice, run it with --restart")
)

// fromStart goes on as a file does: it reads from the start, and checks the rows up to the watermark.
func (q *query) fromStart(ctx context.Context, from job.Watermark, zone db.Zone) (*reader, error) {
	r, err := q.open(ctx, job.Watermark{}, zone)
	if err != nil {
		return nil, err
	}
	r.finished = from.Done
	for cut := (source.Cut{}); r.records < from.Records && !cut.Watermark.Done; {
		limit := source.Limit{Records: int(min(from.Records-r.records, firstPageRows)), Bytes: pageBytes}
		if cut, err = r.Cut(ctx, limit); err != nil {
			return nil, errors.Join(err, r.Close())
		}
	}
	var at state
	if from.Records > 0 && (json.Unmarshal(from.State, &at) != nil || at.Read != r.at.Read) {
		return nil, errors.Join(withName(q.name, errOtherStart), r.Close())
	}
	return r, nil
}

// checkList refuses a stored list of groups that is out of date. An append can only go on with
// it, and so can a job whose own rows may have changed it.
func (q *query) checkList(ctx context.Context, s *session, r *reader, groups *result) error {
	if r.list == nil || r.records == 0 || r.plan.readsTarget || !q.writes.overwrites() {
		return nil
	}
	now := groupList{fields: groups.fields}
	if _, err := now.fetch(ctx, s, groups.whole(q.args[:q.first.params])); err != nil || now.sum() == r.at.List {
		return err
	}
	return errOtherList
}
