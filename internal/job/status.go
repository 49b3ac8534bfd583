package job

import "time"

// Bottleneck names what limits a run now.
type Bottleneck string

// The bottlenecks.
const (
	Starting  Bottleneck = "starting"
	Surveying Bottleneck = "survey"
	Planning  Bottleneck = "planning"
	Comparing Bottleneck = "comparing"
	OnSource  Bottleneck = "source"
	OnWorkers Bottleneck = "workers"
	NoWorkers Bottleneck = "no workers"
	SlowItem  Bottleneck = "slow item"
	OnRetries Bottleneck = "retries"
	Outage    Bottleneck = "outage"
	OnRate    Bottleneck = "rate"
	OnTarget  Bottleneck = "database"
	NoWriter  Bottleneck = "no writer"
	OnReplica Bottleneck = "replica"
	OnNATS    Bottleneck = "nats"
	Finishing Bottleneck = "finishing"
	Pausing   Bottleneck = "pausing"
	Paused    Bottleneck = "paused"
)

// Phase is how far a run has come that is planned before it writes.
type Phase string

// The phases, in their order.
const (
	ReadPhase    Phase = "read"
	ComparePhase Phase = "compare"
	WritePhase   Phase = "write"
	FinishPhase  Phase = "finish"
)

// Status is a run at one moment, for the status line, the page and metrics.
type Status struct {
	Job     string    `json:"job"`
	Run     string    `json:"run"`
	Name    string    `json:"name,omitempty"` // --name
	Source  string    `json:"source"`         // for people: big.txt, or "12 files"
	Path    string    `json:"-"`              // of the source, if that is one file: absolute, with links resolved
	Target  string    `json:"target"`         // for people: shop.weights
	Unit    string    `json:"unit"`           // "lines" or "records"
	State   State     `json:"state"`
	Started time.Time `json:"started"`

	Counts        Counts  `json:"counts"`        // committed
	StoredRejects int64   `json:"storedRejects"` // with those of the runs that this one resumed
	Fraction      float64 `json:"fraction"`      // committed, from 0 to 1; negative if the total is unknown

	Calls    CallCounts `json:"calls,omitzero"`
	InFlight int        `json:"inFlight,omitempty"` // records that the user's code is working on

	Phase Phase `json:"phase,omitempty"` // empty for a run that commits as it goes
	// Planned counts the records that the phase has passed, while the run plans or compares.
	Planned int64        `json:"planned,omitempty"`
	Plan    *PlanSummary `json:"plan,omitempty"` // once it is compared

	Bottleneck Bottleneck `json:"bottleneck"`
	Detail     string     `json:"detail,omitempty"`    // more about the bottleneck, such as the database's error
	RateLimit  float64    `json:"rateLimit,omitempty"` // --rate, as it is now
	Workers    []Member   `json:"workers"`
	Writers    []Member   `json:"writers"`
	Rejects    []Reject   `json:"rejects"` // a few of the latest
	Commands   Commands   `json:"-"`
	Receipt    *Receipt   `json:"receipt,omitempty"` // once it has ended
}

// PlanSummary is what a plan found.
type PlanSummary struct {
	Write     int64 `json:"write"` // rows that are not sure to be unchanged
	Unchanged int64 `json:"unchanged"`
	Rejected  int64 `json:"rejected"`
	Missing   int64 `json:"missing"` // rows of the table that a sync's source lacks
}

// Commands are what people type to act on a job. Each is spelled for a shell, with its secrets
// masked, and is empty where there is none.
type Commands struct {
	Attach  string // a worker
	Rejects string // lists them
	Status  string // shows the job in its ledger
	Unpause string
	Resume  string // once it was interrupted
	Piped   bool   // resuming needs the same standard input
}

// Member is one process's workers, or its writers, within a run.
type Member struct {
	Name      string `json:"name"`  // host and process id
	Slots     int    `json:"slots"` // how many workers or writers it has
	Records   int64  `json:"records"`
	Straggler bool   `json:"straggler,omitempty"`
	Gone      bool   `json:"gone,omitempty"`
}

// Receipt is how a run ended.
type Receipt struct {
	Job     string  `json:"job"`
	State   State   `json:"state"`
	Seconds float64 `json:"seconds"`
	Counts
	Calls     CallCounts `json:"calls,omitzero"`
	Source    string     `json:"source"`
	Target    string     `json:"target"`
	Rejects   int64      `json:"stored_rejects"` // with those of the runs that this one resumed
	DryRun    bool       `json:"dry_run,omitempty"`
	TakenOver bool       `json:"taken_over,omitempty"` // it failed because a later run took its job
	Notes     []string   `json:"notes,omitempty"`
	Error     string     `json:"error,omitempty"`
}
