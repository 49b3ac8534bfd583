package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// callsTable holds finished calls. id and proof are the halves of a key; job is 0 for a remembered call.
const callsTable = `towline_calls (
	job BIGINT NOT NULL,
	id BIGINT NOT NULL,
	proof BIGINT NOT NULL,
	rejected INT NOT NULL,
	expires BIGINT NOT NULL,
	answer MEDIUMBLOB,
	PRIMARY KEY (job, id), UNIQUE (expires, job, id))`

const (
	// A call is kept for keepCalls. Using it renews that once renewCalls have passed, so that a nightly
	// job writes each call once a month and not every night.
	keepCalls  = 120 * 24 * time.Hour
	renewCalls = 30 * 24 * time.Hour
	// callsPage is how many calls one statement names. maxExpiredCalls bounds those that one run removes.
	callsPage       = 2000
	maxExpiredCalls = 100_000
	// maxGuessedAnswers keeps one huge answer from sizing the buffer for all.
	maxGuessedAnswers = 4 << 20
)

// Calls does a task on a job's finished calls. ops is for job.ApplyCallOps.
func (l *Ledger) Calls(ctx context.Context, run job.Run, task job.CallsTask, ops row.List) (job.Answer, error) {
	var answer job.Answer
	at, err := l.locate(ctx, run)
	if err != nil {
		return answer, err
	}
	if task == job.ApplyCallOps {
		answer.Data, err = at.applyCallOps(ctx, ops)
		return answer, err
	}
	err = db.Retry(ctx, nil, func() error {
		return at.creating(ctx, []string{callsTable}, func() error {
			answer.Count, err = at.doCallsTask(ctx, task)
			return err
		})
	})
	return answer, err
}

func (at *runScope) callOwner(remembered bool) int64 {
	if remembered {
		return 0
	}
	id, _ := strconv.ParseUint(at.run.Job, 16, 64) // it is 16 hex digits
	return int64(id)
}

func (at *runScope) doCallsTask(ctx context.Context, task job.CallsTask) (found int64, err error) {
	own := "job = " + strconv.FormatInt(at.callOwner(false), 10)
	switch task {
	case job.ClearCallRejects:
		err = at.removeCalls(ctx, own+" AND rejected = 1", 0)
	case job.ClearCalls:
		err = at.removeCalls(ctx, own, 0)
	}
	if err != nil {
		return 0, err
	}
	ids, err := at.reader().texts(ctx, "SELECT id FROM towline_calls WHERE "+own+" LIMIT 1")
	if err != nil {
		return 0, err
	}
	return int64(len(ids)), at.removeCalls(ctx, "expires < "+at.db.Now, maxExpiredCalls)
}

// removeCalls deletes the calls that meet a condition, a page at a time. most is 0 for all of them.
func (at *runScope) removeCalls(ctx context.Context, condition string, most int) error {
	for removed := 0; most == 0 || removed < most; removed += callsPage {
		page, found := callIDs{}, 0
		err := at.reader().each(ctx, func(rows *sql.Rows) error {
			var owner, id int64
			err := rows.Scan(&owner, &id)
			page[owner], found = append(page[owner], id), found+1
			return err
		}, "SELECT job, id FROM towline_calls WHERE "+condition+" LIMIT ?", callsPage)
		if err == nil && found > 0 {
			err = at.transact(ctx, func(c conn) error { return page.change(ctx, c, "DELETE FROM towline_calls") })
		}
		if err != nil || found < callsPage {
			return err
		}
	}
	return nil
}

// callIDs lists calls by their job.
type callIDs map[int64][]int64

// conditions returns WHERE clauses that together name the calls. Numbers need no binding, which would take
// longer than the lookup.
func (ids callIDs) conditions() (clauses []string) {
	for _, owner := range slices.Sorted(maps.Keys(ids)) {
		slices.Sort(ids[owner])
		for page := range slices.Chunk(ids[owner], callsPage) {
			text := []byte(" WHERE job = " + strconv.FormatInt(owner, 10) + " AND id IN (")
			for _, id := range page {
				text = append(strconv.AppendInt(text, id, 10), ',')
			}
			clauses = append(clauses, strings.TrimSuffix(string(text), ",")+")")
		}
	}
	return clauses
}

func (ids callIDs) change(ctx context.Context, c conn, statement string) error {
	for _, where := range ids.conditions() {
		if err := c.exec(ctx, statement+where); err != nil {
			return err
		}
	}
	return nil
}

// applyCallOps returns the answers that it was to find. An answer too large for a statement is not kept. It needs
// no fence, since an answer holds whichever run got it.
func (at *runScope) applyCallOps(ctx context.Context, list row.List) (row.List, error) {
	ops, err := job.DecodeCallOps(list)
	if err != nil {
		return nil, err
	}
	sought := make([]job.CallKey, 0, len(ops))
	dropped, kept := callIDs{}, map[[2]int64]job.CallOp{}
	for _, op := range ops {
		owner, id := at.callOwner(op.Key.Remembered), op.Key.Digest[0]
		switch {
		case op.Action == job.FindCall:
			sought = append(sought, op.Key)
		case op.Action == job.DropCall:
			dropped[owner] = append(dropped[owner], id)
		case len(op.Answer) <= at.room:
			kept[[2]int64{owner, id}] = op
		}
	}
	var found row.List
	var aging callIDs
	err = db.Retry(ctx, nil, func() (err error) {
		found, aging, err = at.findCalls(ctx, sought)
		return err
	})
	if err != nil || len(dropped)+len(kept)+len(aging) == 0 {
		return found, err
	}
	return found, at.transact(ctx, func(c conn) error {
		err := dropped.change(ctx, c, "DELETE FROM towline_calls")
		if err == nil {
			err = aging.change(ctx, c, "UPDATE towline_calls SET expires = "+c.callsExpire())
		}
		if err != nil || len(kept) == 0 {
			return err
		}
		return c.keepCalls(ctx, kept)
	})
}

func (s store) callsExpire() string {
	return s.db.Now + " + " + strconv.FormatInt(keepCalls.Milliseconds(), 10)
}

func (c conn) keepCalls(ctx context.Context, kept map[[2]int64]job.CallOp) error {
	var expires int64
	if err := c.row(ctx, "SELECT "+c.callsExpire()).Scan(&expires); err != nil {
		return err
	}
	var rows [][]any
	byKey := func(a, b [2]int64) int { return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1])) }
	for _, key := range slices.SortedFunc(maps.Keys(kept), byKey) {
		op, rejected := kept[key], 0
		if op.Action == job.KeepReject {
			rejected = 1
		}
		rows = append(rows, []any{key[0], key[1], op.Key.Digest[1], rejected, expires, op.Answer})
	}
	return c.insert(ctx, "INSERT INTO towline_calls (job, id, proof, rejected, expires, answer)", rows,
		c.onDuplicate("job, id",
			"proof = new(proof), rejected = new(rejected), expires = new(expires), answer = new(answer)"))
}

// findCalls returns an answer or nothing for each key, and the calls that are due to be renewed.
func (at *runScope) findCalls(ctx context.Context, keys []job.CallKey) (found row.List, aging callIDs, err error) {
	sought, aging := callIDs{}, callIDs{}
	for _, key := range keys {
		owner := at.callOwner(key.Remembered)
		sought[owner] = append(sought[owner], key.Digest[0])
	}
	// The answers come in the table's order, into one buffer.
	var answers []byte
	spans := make(map[job.CallKey][2]int, len(keys))
	var owner, id, proof, left int64
	var answer sql.RawBytes
	columns := []any{&owner, &id, &proof, &left, &answer}
	for _, where := range sought.conditions() {
		err := at.reader().each(ctx, func(rows *sql.Rows) error {
			if err := rows.Scan(columns...); err != nil {
				return err
			}
			if answers == nil {
				answers = make([]byte, 0, min(len(keys)*len(answer)*9/8, maxGuessedAnswers))
			}
			key := job.CallKey{Digest: [2]int64{id, proof}, Remembered: owner == 0}
			spans[key] = [2]int{len(answers), len(answers) + len(answer)}
			answers = append(answers, answer...)
			if left < (keepCalls - renewCalls).Milliseconds() {
				aging[owner] = append(aging[owner], id)
			}
			return nil
		}, "SELECT job, id, proof, expires - (SELECT "+at.db.Now+"), answer FROM towline_calls"+where)
		if err != nil {
			return nil, nil, err
		}
	}
	found = make(row.List, 0, len(answers)+2*len(keys))
	for _, key := range keys {
		span := spans[key]
		found = found.Append(answers[span[0]:span[1]])
	}
	return found, aging, nil
}
