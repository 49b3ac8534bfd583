// Package program runs the user's program over records: one JSON object in, one line out. It may
// import job, record, column, phrase, source and child.
package program

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/function/child"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
)

const (
	// defaultTimeout is long, since a record that is cut off is run again and may have effects.
	defaultTimeout = 10 * time.Minute
	// attempts is how often a record or a group fails by itself before it is rejected, and how
	// often a program that has worked may fail to start.
	attempts = 2
)

// Answer is what the program made of one record. The zero Answer means that it gave no rows.
type Answer struct {
	Rows []record.Record
	// Partial is a rejected record with those results of --set that could be computed.
	Partial *record.Record
	Reject  string
	Weight  bool // its one row was a bare number
	Used    bool // it has no rows, but went into its group's or was run for its effects
}

// Emit takes the answer for the record at a position. The rows hold only during the call.
type Emit func(position int, a Answer) error

// Program is one worker's copy of the user's program. One goroutine uses it.
type Program struct {
	spec   job.Function
	target job.Target
	log    zerolog.Logger
	stderr *stderrLog
	health *health

	child   *child.Child // nil between processes
	served  int64        // records that child has answered
	habits  habits
	leak    leak
	encoder encoder
	decoder decoder
	output  transcript

	file     string
	overhead time.Duration
}

// New returns a Program, which starts no process until it has a record.
func New(spec job.Function, target job.Target, log zerolog.Logger) *Program {
	spec.Timeout = cmp.Or(spec.Timeout, defaultTimeout)
	p := &Program{spec: spec, target: target, log: log, health: join(spec.Exec), habits: habits{patience: firstPatience}}
	p.stderr = &stderrLog{log: log}
	p.decoder.target, p.decoder.spelling = target, spec.Spelling
	if spec.PerGroup {
		p.habits.closeAlways()
	}
	return p
}

// Overhead is the part of the last Run that went into starting the program and learning its habits.
func (p *Program) Overhead() time.Duration { return p.overhead }

// Run gives records that are not Unfit to the program, and emits an answer for each, in order.
func (p *Program) Run(ctx context.Context, file string, records []*record.Record, emit Emit) error {
	p.file, p.overhead = file, 0
	if len(records) == 0 {
		return nil
	}
	p.health.enter()
	err := (&course{Program: p, records: records, emit: emit}).run(ctx)
	verdict := p.health.leave(ctx, err == nil)
	if err != nil && p.child != nil {
		p.kill()
	}
	return cmp.Or(err, verdict)
}

func (p *Program) place(r *record.Record) string { return fmt.Sprintf("%s:%d", p.file, r.Line) }

func (p *Program) kill() {
	p.child.Kill()
	p.child = nil
	p.stderr.flush()
}

// exitGrace is how long a program has to finish up once its input is closed for good.
const exitGrace = 5 * time.Second

// retire lets the process end in its own way. Output at this point answers no record.
func (p *Program) retire(ctx context.Context) error {
	if p.child == nil {
		return nil
	}
	p.output.reset()
	ended := p.drain(ctx, exitGrace)
	p.kill()
	if !ended && ctx.Err() == nil {
		p.log.Warn().Msgf("the program was killed, as it had not ended %s after its input did", exitGrace)
	}
	if len(p.output.lines) > 0 && !p.target.Discard {
		return p.surplus("after its last answer", p.output.line(0))
	}
	return nil
}

// Close ends the process. It is an error if that had more to say than its answers.
func (p *Program) Close() error {
	if p.health == nil {
		return nil
	}
	err := p.retire(context.Background())
	p.health.part()
	p.health = nil
	return err
}
