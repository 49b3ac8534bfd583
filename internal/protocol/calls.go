package protocol

import (
	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// Call asks one writer for one thing of the ledger or the target. It is repeated until its Reply comes.
type Call struct {
	Number int64   `json:"number"` // rises with each call of a run
	Oldest int64   `json:"oldest"` // the first call that is still awaited
	Run    job.Run `json:"run"`

	Open     *job.Open        `json:"open,omitempty"`
	Search   *job.Search      `json:"search,omitempty"`
	Create   *Create          `json:"create,omitempty"`
	Question *job.Question    `json:"question,omitempty"`
	Begin    *job.Begin       `json:"begin,omitempty"`
	Texts    *Texts           `json:"texts,omitempty"`
	Rejects  *job.ListRejects `json:"rejects,omitempty"`
	Settle   *job.Settle      `json:"settle,omitempty"`
	Seen     *Seen            `json:"seen,omitempty"`
	Stale    *Stale           `json:"stale,omitempty"`
	Mark     *Mark            `json:"mark,omitempty"`
	Delete   *Delete          `json:"delete,omitempty"`
	Calls    *Calls           `json:"calls,omitempty"`
	Finish   *job.Finish      `json:"finish,omitempty"`
	Stop     *job.Stop        `json:"stop,omitempty"`
}

// Calls asks for a task on the job's finished calls. The reply has an Answer.
type Calls struct {
	Task job.CallsTask `json:"task"`
	Ops  row.List      `json:"-"`
}

// Create asks for the missing table: with these columns, or with none like --like.
type Create struct {
	Columns []column.Column `json:"columns,omitempty"`
}

// Texts stores the texts of rejects, and asks for the next ones that lack theirs.
type Texts struct {
	Sources []string     `json:"sources"`
	Rejects []job.Reject `json:"rejects,omitempty"`
}

// Seen asks for the next page of the keys that a sync has left in the ledger.
type Seen struct {
	Last  *job.Position `json:"last,omitempty"` // the run's last batch; nil before it has begun
	After job.SeenPage  `json:"after"`
}

// Stale asks for the first of the stale records that a backfill has left in the ledger.
type Stale struct {
	Source string        `json:"source"`
	Last   *job.Position `json:"last,omitempty"` // the run's last batch; nil before it has begun
}

// Mark asks for the mark of a job by --since, or has it forgotten.
type Mark struct {
	Forget bool `json:"forget,omitempty"`
}

// Delete deletes the rows of keys, after a sync's last batch.
type Delete struct {
	Table job.Table    `json:"table"`
	Last  job.Position `json:"last"`
	Keys  row.List     `json:"keys"`
}

// Reply answers a Call.
type Reply struct {
	Number   int64           `json:"number"`
	Opened   job.Opened      `json:"opened,omitzero"`
	Found    []job.Watermark `json:"found,omitempty"`
	Created  job.Created     `json:"created,omitzero"`
	Answer   job.Answer      `json:"answer,omitzero"`
	Rejects  []job.Reject    `json:"rejects,omitempty"`
	Seen     job.SeenPage    `json:"seen,omitzero"`
	Stale    job.StalePage   `json:"stale,omitzero"`
	Mark     *job.Progress   `json:"mark,omitempty"`
	Deletion job.Deletion    `json:"deletion,omitzero"`
	Finished job.Finished    `json:"finished,omitzero"`
	Failure  *Failure        `json:"failure,omitempty"`
}
