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
	OnRate    Bottleneck = "rate"
	OnTarget  Bottleneck = "database"
	NoWriter  Bottleneck = "no writer"
	OnReplica Bottleneck = "replica"
	OnNATS    Bottleneck = "nats"
	Finishing Bottleneck = "finishing"
)

// Status is a run at one moment, for the status line, the page and metrics.
type Status struct {
	Job      string    `json:"job"`
	Run      string    `json:"run"`
	Source   string    `json:"source"` // for people: big.txt, or "12 files"
	Target   string    `json:"target"` // for people: shop.weights
	Unit     string    `json:"unit"`   // "lines" or "records"
	State    State     `json:"state"`
	Started  time.Time `json:"started"`
	Counts   Counts    `json:"counts"`   // committed
	Fraction float64   `json:"fraction"` // committed, from 0 to 1; negative if the total is unknown
	// Planned counts the records that the phase has passed, while the run plans or compares.
	Planned    int64      `json:"planned,omitempty"`
	Bottleneck Bottleneck `json:"bottleneck"`
	Detail     string     `json:"detail,omitempty"` // more about the bottleneck, such as the database's error
	Workers    []Member   `json:"workers"`
	Writers    []Member   `json:"writers"`
	Rejects    []Reject   `json:"rejects"`          // a few of the latest
	Attach     string     `json:"attach,omitempty"` // the command that attaches a worker
	Error      string     `json:"error,omitempty"`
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
	Source  string   `json:"source"`
	Target  string   `json:"target"`
	Rejects int64    `json:"stored_rejects"` // with those of the runs that this one resumed
	DryRun  bool     `json:"dry_run,omitempty"`
	Notes   []string `json:"notes,omitempty"`
	Error   string   `json:"error,omitempty"`
}
