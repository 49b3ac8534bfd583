package protocol

import (
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/source"
)

// Message is everything that crosses NATS. One of its pointers is set.
type Message struct {
	Beat    *Beat    `json:"beat,omitempty"`
	Refusal *Refusal `json:"refusal,omitempty"`

	// From a member to the streamer.
	Worker *WorkerRequest `json:"worker,omitempty"`
	Writer *WriterRequest `json:"writer,omitempty"`
	Reply  *Reply         `json:"reply,omitempty"`

	// From the streamer to a member.
	Setup *Setup `json:"setup,omitempty"`
	Echo  *Echo  `json:"echo,omitempty"`
	Item  *Item  `json:"item,omitempty"`
	Send  *Send  `json:"send,omitempty"`
	Batch *Batch `json:"batch,omitempty"`
	Call  *Call  `json:"call,omitempty"`

	// From a worker to the streamer, and back with the answers that were found.
	Round *Round `json:"round,omitempty"`

	// From a writer to the streamer, and back with the texts filled in.
	TextRequest *TextRequest `json:"quote,omitempty"`

	// From a worker to a writer or, while a run is planned, to the streamer and from there to a writer.
	Results []Result `json:"results,omitempty"`

	Body []byte `json:"-"` // an item's records, results' rows, or the Data of a question or an answer
}

// Beat is a streamer's announcement of its run, sent at each heartbeat and each commit.
type Beat struct {
	Version int    `json:"version"`
	Run     string `json:"run"`
	Label   string `json:"label"` // for people

	Code      job.Code     `json:"code,omitzero"` // from SpellCode, as is the Setup's
	Position  job.Position `json:"position"`
	Committed int64        `json:"committed"`        // the last item that nobody need keep
	Epoch     int64        `json:"epoch"`            // batches handed out in an earlier one were taken back
	Slowed    float64      `json:"slowed,omitempty"` // the share of its calls in flight that each worker is to give up
	Halted    bool         `json:"halted,omitempty"` // no more calls are to start
	Paused    bool         `json:"paused,omitempty"` // none is to start for now
	Ended     bool         `json:"ended,omitempty"`
	Last      bool         `json:"last,omitempty"` // no run will ever follow on this NATS server
}

// Refusal says why a member will not serve a run.
type Refusal struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
	Broken bool   `json:"broken,omitempty"` // it has the run's code, and that failed
}

// Setup is what members must know of a run. It is sent to each whose Request shows an older one.
type Setup struct {
	Number   int          `json:"number"` // from 1; it rises when a table is made in mid-run
	Run      job.Run      `json:"run"`
	Function job.Function `json:"function"`
	Table    job.Table    `json:"table"`
	Database string       `json:"database"` // the identity of the one that the run was opened in
	// KeepsCalls says that the ledger takes workers' finished calls.
	KeepsCalls bool `json:"keepsCalls,omitempty"`
}

// Request is a member's request for work, and its heartbeat.
type Request struct {
	Member string `json:"member"`
	Name   string `json:"name"` // for people
	Slots  int    `json:"slots"`
	Seq    int64  `json:"seq"` // rises with each request, so that a late one is known
	Setup  int    `json:"setup"`
	// Asked is the member's highest ticket. Each ticket asks for one item, or one batch.
	Asked int64 `json:"asked"`

	// Clock is set in a heartbeat, which is answered with an Echo.
	Clock time.Duration `json:"clock,omitempty"`
	Open  []int64       `json:"open,omitempty"` // in a heartbeat: tickets with no answer yet

	Leaving bool     `json:"leaving,omitempty"` // it finishes what it has, and wants no more
	Away    bool     `json:"away,omitempty"`    // it hands back all that it has
	Failure *Failure `json:"failure,omitempty"` // stops the job
}

// WorkerRequest is a Request with what the workers finished.
type WorkerRequest struct {
	Request
	Done []Done `json:"done,omitempty"`

	Halted  bool            `json:"halted,omitempty"`  // it has heard that the run is halted
	Idle    bool            `json:"idle,omitempty"`    // and has done all that it will
	Paused  bool            `json:"paused,omitempty"`  // it has heard that the run is paused
	Scripts *string         `json:"scripts,omitempty"` // its own digest of the scripts of the run's code
	Calls   *job.CallStatus `json:"calls,omitempty"`
}

// Round carries a worker's requests about finished calls, from job.AppendCallOps, in the message's body.
// It is repeated until it comes back.
type Round struct {
	Member string `json:"member"`
	Number int64  `json:"number"`
}

// Done reports an item's result, which the worker keeps until it is committed.
type Done struct {
	Item    int64         `json:"item"`
	Rows    int           `json:"rows"`
	Bytes   int           `json:"bytes"`
	Took    time.Duration `json:"took"`
	Cost    time.Duration `json:"cost"` // the time for which it kept one slot from other items
	Records int           `json:"records"`
	Reused  int           `json:"reused,omitempty"`  // records that needed no call
	Rejects int           `json:"rejects,omitempty"` // that the user's code gave
	Unused  []string      `json:"unused,omitempty"`  // fields with no column
	// While there is no table for the rows, Survey describes them, and they take Kept bytes more.
	Survey *mapping.Survey `json:"survey,omitempty"`
	Kept   int             `json:"kept,omitempty"`
	// Unsettled says which value reads two ways. There is then no result, and Try is the Item's.
	Unsettled string `json:"unsettled,omitempty"`
	Try       int    `json:"try,omitempty"`
}

// WriterRequest is a Request with what the writers know of their database. It is Away until that
// is known to hold the run.
type WriterRequest struct {
	Request
	Own      bool         `json:"own,omitempty"`      // it runs inside the streamer
	Label    string       `json:"label"`              // the database, for people
	Database string       `json:"database,omitempty"` // its identity; empty until it was reached
	Far      bool         `json:"far,omitempty"`      // round trips to it are long
	Position job.Position `json:"position"`
	// Returns counts how often it handed back its batches, in case the request that said so was lost.
	Returns int            `json:"returns,omitempty"`
	Lacking []int64        `json:"lacking,omitempty"` // in a heartbeat: items whose results have not come
	Rejects []job.Reject   `json:"rejects,omitempty"` // a few of the latest, to show
	Stall   job.Bottleneck `json:"stall,omitempty"`   // what keeps it from writing
	Detail  string         `json:"detail,omitempty"`
}

// Echo answers a heartbeat.
type Echo struct {
	Clock      time.Duration `json:"clock"`                // the heartbeat's, to time the round trip
	Void       []int64       `json:"void,omitempty"`       // open tickets that will get no answer
	Unfinished []int64       `json:"unfinished,omitempty"` // the member's items with no Done yet
}

// Item answers a worker's ticket. Its records are the message's body.
type Item struct {
	Ticket  int64          `json:"ticket"`
	Number  int64          `json:"number"` // from 1, in source order
	Try     int            `json:"try,omitempty"`
	Repeat  bool           `json:"repeat,omitempty"` // the ledger may have some of its calls
	Source  string         `json:"source"`
	Layout  *source.Layout `json:"layout"`
	Line    int64          `json:"line"`
	Records int            `json:"records"`
}

// Send tells a worker to publish results to a writer, or to Streamer.
type Send struct {
	Writer string  `json:"writer"`
	Items  []int64 `json:"items"`
}

// Result is what became of an item. Its rows are the next Bytes of the message's body.
type Result struct {
	Item   int64  `json:"item"`
	Source string `json:"source"`
	// RowSources lists the rows of each source, if they are not all from Source.
	RowSources map[string][]int `json:"rowSources,omitempty"`
	Counts     job.Counts       `json:"counts"`            // of its records, and of those that need no writing
	Rekeyed    bool             `json:"rekeyed,omitempty"` // see job.Batch
	Rows       int              `json:"rows"`
	Bytes      int              `json:"bytes"`
	Rejects    []job.Reject     `json:"rejects,omitempty"`
}

// Batch answers a writer's ticket. A batch's items and watermarks never change.
type Batch struct {
	Ticket     int64           `json:"ticket"`
	Epoch      int64           `json:"epoch"`
	Number     int64           `json:"number"`
	First      int64           `json:"first"` // item
	Last       int64           `json:"last"`
	Empty      []int64         `json:"empty,omitempty"` // items with no records, and so no result
	Watermarks []job.Watermark `json:"watermarks"`
	Planned    int64           `json:"planned,omitempty"`  // see job.Batch
	Distinct   bool            `json:"distinct,omitempty"` // likewise
}

// TextRequest asks for the text of records that the database rejected. Rows do not carry it, which
// would double them, and the streamer keeps a batch's items until it is committed.
type TextRequest struct {
	Member  string       `json:"member"`
	Number  int64        `json:"number"` // tells the member's requests apart
	Batch   int64        `json:"batch"`
	Rejects []job.Reject `json:"rejects"` // their places
}
