// Package program runs the user's code in processes: an --exec command, or a --python function
// under a small runner. Each gets a line of JSON for each record or batch, and prints one.
//
// An answer finds its record in one of two ways. If it echoes _line, the process stays alive and may
// hold many records. If not, the process gets one record at a time and is ended after each group, since
// only its end shows that it printed no line too many.
//
// It may import call, child, column, job and phrase.
package program

import (
	"cmp"
	"fmt"
	"os/exec"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/function/call"
	"github.com/towline/towline/internal/function/child"
	"github.com/towline/towline/internal/job"
)

const (
	// A silent program's input is closed after minSilence at the earliest, in case it waits for the
	// end. One that echoes gets longer, since only that would restart it.
	minSilence     = 2 * time.Second
	minEchoSilence = 10 * time.Second
	// adviseAfter keeps jobs that are over in a moment from being told how to be faster.
	adviseAfter = 2 * time.Second

	addEcho = `add the record's "_line" to each answer, as in {"_line": 7, "weight": 42}`
)

// Options describes a Program.
type Options struct {
	Spec    job.Function
	Discard bool
	// Environment holds the job's constants, as variables.
	Environment []string
	Copies      int // how many may run at once
	Log         zerolog.Logger
	Advise      func(string) // hears how the program could be faster
}

// Program is what the copies of the user's code in one worker process share.
type Program struct {
	Options
	python bool
	// declared says that a flag promises answers while the input is open, so silence never closes it.
	declared bool
	born     time.Time
	advised  sync.Once

	mu       sync.Mutex
	behavior behavior
}

// behavior is what has been observed of the program. Only echoes decides which record an answer belongs to;
// the rest is for speed.
type behavior struct {
	answered     bool
	echoes       bool
	streams      bool          // it has answered with its input open
	waited       time.Duration // the latest silence that ended only once its input was closed
	buffers      bool          // it answers only at the end of its input
	chatty       bool          // under --discard, it does not print one line for each record
	silenceLimit time.Duration // after which its input is closed
	setup        time.Duration // of a process, as last measured
	restarts     int           // after groups, for want of an echo or a flush
}

// New returns a Program, which starts no process until a copy has a record.
func New(options Options) *Program {
	spec := &options.Spec
	spec.Timeout = cmp.Or(spec.Timeout, job.DefaultTimeout)
	python := spec.Code.Kind == job.Python
	return &Program{
		Options: options, python: python, declared: python || spec.InFlight > 0 || spec.Batch > 0,
		born: time.Now(), behavior: behavior{echoes: python, silenceLimit: minSilence},
	}
}

// NewCopy returns one copy of the program, which has one process at a time.
func (p *Program) NewCopy() call.Function {
	return &instance{Program: p, stderr: &stderrLog{log: p.Log}, stopped: make(chan struct{})}
}

func (p *Program) known() behavior {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.behavior
}

func (p *Program) learn(change func(*behavior)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.behavior)
}

// command returns what starts a process, if the scripts are as they were.
func (p *Program) command() (*exec.Cmd, error) {
	if scripts, _ := Scripts(p.Spec.Code); scripts != p.Spec.Scripts {
		return nil, &call.BrokenError{Reason: fmt.Sprintf("the script of %s was edited while the job ran", p.Spec.Code)}
	}
	if p.python {
		return pythonCommand(p.Spec, p.Discard)
	}
	return child.Shell(p.Spec.Code.Text), nil
}

// heldBack takes note of a process that answered only after its input was closed. It had been silent for
// waited, and then needed each per record. If that silence was time enough to answer, the program buffers
// its output. Otherwise it may only be slow, and its silence limit grows.
func (t *behavior) heldBack(waited, each time.Duration) {
	t.waited = max(t.waited, waited)
	if t.buffers = !t.streams && 2*each < t.waited; !t.buffers {
		t.silenceLimit = max(t.silenceLimit, 2*(waited+each))
	}
}

// restarted notes a process that had to end with its group, and says how to avoid that.
func (p *Program) restarted() {
	p.learn(func(t *behavior) { t.restarts++ })
	t := p.known()
	if t.restarts < 2 || time.Since(p.born) < adviseAfter {
		return
	}
	advice := "the program gets one record at a time and is started again for every few, since its answers do not " +
		"say whose they are; to be faster, " + addEcho
	switch {
	case p.Discard && !t.echoes:
		advice = `the program is started again for every few records, since only its end shows that they are done; ` +
			`to keep it running, print {"_line": N} after each`
	case t.buffers && t.echoes:
		advice = "the program answers only at the end of its input, so it is started again for every few records; " +
			"to be faster, answer each line at once, and give --batch N if it needs several"
	case t.buffers:
		advice = "the program answers only at the end of its input and does not say whose each answer is, so it is " +
			"started for each record; to be faster, give --batch N and answer each array at once, or " + addEcho
	}
	p.advised.Do(func() { p.Advise(advice) })
}
