package control

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/towline/towline/internal/bus"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
)

const (
	// jobWithin is how long a job that has answered before may be silent before it counts as gone.
	jobWithin = 5 * time.Second
	// minIDStart keeps a short name, whose job has ended, from being taken for the start of another's id.
	minIDStart = 4
	// unasked is the number of a job's last word, which it sends when it ends.
	unasked = 0
)

// ErrGone means that a job no longer answers.
var ErrGone = errors.New("it has ended, or is cut off from NATS")

// Job is a run, as its streamer describes it.
type Job struct {
	ID         string         `json:"job"`
	Run        string         `json:"run"`
	Name       string         `json:"name,omitempty"`
	Source     string         `json:"source"`
	Path       string         `json:"path,omitempty"` // as in job.Status
	Target     string         `json:"target"`
	Process    string         `json:"process"` // host and process id
	State      job.State      `json:"state"`
	Started    time.Time      `json:"started"`
	Counts     job.Counts     `json:"counts"`
	Phase      job.Phase      `json:"phase,omitempty"`
	Fraction   float64        `json:"fraction"` // of the phase, if it has one; negative if the total is unknown
	Bottleneck job.Bottleneck `json:"bottleneck,omitempty"`
	Detail     string         `json:"detail,omitempty"`
	RateLimit  float64        `json:"rate_limit,omitempty"`

	client *Client // that found it
}

// ServeJob answers for a run until stop is called. obey gets only valid orders.
func ServeJob(conn *bus.Conn, run string, status func() job.Status, obey func(Order)) (stop func(), err error) {
	describe := func(number int64) reply {
		s := status()
		return reply{From: run, Number: number, Job: &Job{
			ID: s.Job, Run: run, Name: s.Name, Source: s.Source, Target: s.Target, Process: protocol.Name(),
			State: s.State, Started: s.Started, Counts: s.Counts, Phase: s.Phase, Fraction: s.Fraction,
			Bottleneck: s.Bottleneck, Detail: s.Detail, Path: s.Path, RateLimit: s.RateLimit,
		}}
	}
	var mu sync.Mutex
	var last request // with an order, whose client may be waiting
	unsubscribe, err := hearRequests(conn, protocol.JobRequests, run, func(r request) {
		mu.Lock()
		defer mu.Unlock()
		repeat := r.From == last.From && r.Number <= last.Number
		if r.Order != nil && r.To == run && r.Order.valid() && !repeat {
			last = r
			obey(*r.Order)
		}
		describe(r.Number).send(conn, r.From)
	})
	return func() {
		unsubscribe()
		mu.Lock()
		defer mu.Unlock()
		if last.From != "" {
			describe(unasked).send(conn, last.From)
		}
	}, err
}

// Jobs lists the runs on the client's connection, in no order.
func (c *Client) Jobs(ctx context.Context) (jobs []Job, err error) {
	replies, err := c.ask(ctx, protocol.JobRequests, request{}, rollCall)
	for _, r := range replies {
		if r.Job != nil && r.Job.State == job.Running {
			r.Job.client = c
			jobs = append(jobs, *r.Job)
		}
	}
	return jobs, err
}

// Give gives a job an order, and returns the job as it is once it has that.
func (j Job) Give(ctx context.Context, order Order) (Job, error) {
	order.By = protocol.Name()
	return j.ask(ctx, &order)
}

// Refresh returns the job as it is now.
func (j Job) Refresh(ctx context.Context) (Job, error) { return j.ask(ctx, nil) }

func (j Job) ask(ctx context.Context, order *Order) (Job, error) {
	replies, err := j.client.ask(ctx, protocol.JobRequests, request{To: j.Run, Order: order}, jobWithin)
	if err != nil {
		return j, err
	}
	now := replies[j.Run].Job
	if now == nil {
		return j, fmt.Errorf("job %s does not answer: %w", j.ID, ErrGone)
	}
	now.client = j.client
	return *now, nil
}

// Named returns the jobs that a name stands for: those with that --name if there are any, and else
// those with that table, source or start of an id. A file goes by any path that leads to it.
func Named(jobs []Job, name string) []Job {
	named := slices.DeleteFunc(slices.Clone(jobs), func(j Job) bool { return j.Name != name })
	if len(named) > 0 && name != "" {
		return named
	}
	file, _ := job.RealPath(name) // one that is not here may be another machine's
	return slices.DeleteFunc(slices.Clone(jobs), func(j Job) bool {
		byID := len(name) >= minIDStart && (strings.HasPrefix(j.ID, name) || strings.HasPrefix(j.Run, name))
		byTable := name == j.Target || strings.HasSuffix(j.Target, "."+name)
		bySource := path.Clean(name) == j.Source || name == j.Source || name == path.Base(j.Source)
		byPath := j.Path != "" && j.Path == file
		return name == "" || !byID && !byTable && !bySource && !byPath
	})
}
