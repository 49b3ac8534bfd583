package program

import (
	"context"
	"fmt"
	"time"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/function/child"
	"github.com/towline/towline/internal/record"
)

// outcome is what came of giving a stretch of records to the program once.
type outcome struct {
	answers    []Answer // for the first records
	doubtful   []Answer // for the next ones, unless a line was out of place before the program's end
	failure    string   // what the program did instead of answering the next, as in "it …"
	falseStart bool     // the failure came before it read anything, so no record is to blame
	lifespan   int64    // the records that it had answered, if it ended early and without an error
}

// Exit statuses with a meaning.
const (
	statusJQ            = 5   // jq went on after an error, so a line may be missing anywhere
	statusNotExecutable = 126 // from the shell
	statusNotFound      = 127
)

// attempt returns an error if the job must stop.
func (p *Program) attempt(ctx context.Context, records []*record.Record) (outcome, error) {
	x, err := p.send(ctx, records)
	if err != nil {
		return outcome{}, err
	}
	if err := x.await(ctx); err != nil {
		return outcome{}, err
	}
	records = records[:x.records]
	if !x.closed && !x.ended && x.broken == "" {
		if answers, ok, err := x.streamed(ctx, records); ok || err != nil {
			return outcome{answers: answers}, err
		}
	}
	if x.unseen {
		if err := x.prove(ctx, records); err != nil {
			return outcome{}, err
		}
	}
	if !x.ended && x.broken == "" {
		// Something is amiss, and how the program ends will tell whether it was a crash.
		x.closed = true
		if !p.target.Discard {
			x.ended = p.drain(ctx, exitGrace)
		} else if err := x.chatter(ctx); err != nil {
			return outcome{}, err
		}
	}
	if err := ctx.Err(); err != nil {
		return outcome{}, err
	}
	return x.conclude(records)
}

// send starts a process if there is none, and gives it the records.
func (p *Program) send(ctx context.Context, records []*record.Record) (*exchange, error) {
	p.output.reset()
	if p.child != nil {
		if n, ended := p.child.Read(p.output.room(), 0); ended {
			p.kill()
		} else if p.output.took(n); p.output.unfinished() || len(p.output.lines) > 0 {
			if p.output.finish(); !p.target.Discard {
				return nil, p.surplus("before "+p.place(records[0]), p.output.line(0))
			}
			p.habits.closeAlways()
			if err := p.retire(ctx); err != nil {
				return nil, err
			}
			p.output.reset()
		}
	}
	now := time.Now()
	x := &exchange{Program: p, first: records[0], fresh: p.child == nil, began: now, heard: now, measured: now}
	p.stderr.takeTail()
	if x.fresh {
		var err error
		if p.child, err = child.Start(p.spec.Exec, p.habits.next(now) == overTerminal, p.stderr); err != nil {
			return nil, fmt.Errorf("--exec %q does not start: %w", p.spec.Exec, err)
		}
		p.served = 0
		p.leak.restart()
	}
	x.closed = p.habits.manner == byClosing
	if x.stepwise = !x.closed && !p.habits.plain && !p.decoder.echoes && !p.target.Discard; x.stepwise {
		records, x.withheld = records[:1], records[1:]
	}
	x.give(records)
	return x, nil
}

// streamed returns the answers of a program that is still running, if it gave one for each record.
func (x *exchange) streamed(ctx context.Context, records []*record.Record) (answers []Answer, ok bool, err error) {
	clean := func() bool { return len(x.output.lines) == len(records) && !x.output.unfinished() && !x.ended }
	if !clean() {
		return nil, false, nil
	}
	answers, echoed, fault := x.decoder.answers(x.Program, records)
	if fault != nil {
		return nil, false, nil //nolint:nilerr // conclude reports it, unless it is part of a crash
	}
	// Until its last record has arrived, a program that waits for input proves nothing.
	if err := x.awaitSent(); err != nil {
		return nil, false, err
	}
	if answered := time.Now(); !x.decoder.accountsFor(echoed) {
		if err := x.settle(ctx); err != nil || !clean() || x.unseen {
			return nil, false, err
		}
		if !x.habits.proven {
			x.overhead += time.Since(answered)
		}
	}
	if x.stepwise && len(records) >= costlySteps {
		x.advise("gets one record at a time, since it may work on several at once")
	}
	x.habits.streamed()
	x.served += int64(len(records))
	x.overhead += x.startUp
	if now := time.Now(); x.leak.spent(x.Program, now) {
		err = x.retire(ctx)
		x.overhead += time.Since(now)
	}
	return answers, true, err
}

const (
	// warnAfter is how many restarts running show that a program will need one for each item.
	warnAfter = 3
	// costlySteps is the size of a stretch whose records are so quick that giving them one by one matters.
	costlySteps = 256

	addEcho = `add the record's "_line" to each answer, as in {"_line": 7, "weight": 42}`
)

// advise says once what follows from answers that have no echo.
func (p *Program) advise(what string) {
	p.health.warned.Do(func() { p.log.Warn().Msgf("the program %s: %s", what, addEcho) })
}

// prove ends a program that may have more lines to come, since then they can all be counted.
func (x *exchange) prove(ctx context.Context, records []*record.Record) error {
	if x.habits.streamed(); x.habits.unseen >= warnAfter {
		x.advise("gets one record at a time and is started again for each item, since nothing else shows that its lines are in place")
	}
	x.leak.ending(x.Program, len(records))
	limit := min(endLimit, max(x.spec.Timeout, exitGrace))
	x.closed, x.ended = true, x.drain(ctx, limit)
	if x.ended || ctx.Err() != nil || len(x.output.lines) > len(records) {
		return ctx.Err()
	}
	return fmt.Errorf("%s: --exec %q had not ended %s after its input did, so more lines may come: %s, or exit at the end of the input",
		x.place(records[0]), x.spec.Exec, limit, addEcho)
}

// chatter waits for the end of a program whose lines are not one for each record. Under
// --discard it may print what it likes, but then only its end shows that the work is done.
func (x *exchange) chatter(ctx context.Context) error {
	x.habits.closeAlways()
	x.habits.proven = false
	sent, c := x.child.Sent(), x.child
	go func() {
		<-sent
		c.CloseInput()
	}()
	return x.await(ctx)
}

// conclude judges a stretch after which the process does not go on.
func (x *exchange) conclude(records []*record.Record) (outcome, error) {
	status, how := 0, x.broken
	if x.ended {
		status, how = x.child.Exit()
	}
	untouched := x.untouched()
	x.kill()
	failure := quoting(how, x.stderr.takeTail())
	failed := x.broken != "" || status != 0
	if !failed {
		x.output.finish()
	}
	lines := len(x.output.lines)

	switch {
	case untouched || lines == 0 && (status == statusNotExecutable || status == statusNotFound) && !x.health.hasAnswered():
		if !x.fresh {
			return outcome{}, nil // it ended between two stretches
		}
		if !failed {
			failure = "ended without reading its input"
		}
		return outcome{failure: quoting(failure, x.lastWords()), falseStart: true}, nil
	case failed:
		return x.salvage(records, status, failure)
	case !x.closed && !x.spec.PerGroup && lines < len(records) && (len(records) > 1 || !x.target.Discard):
		if lines == 0 && !x.fresh {
			return outcome{}, nil // it had done its share, and the next process gets the rest
		}
		return x.salvage(records, status, failure)
	}
	answers, _, err := x.decoder.answers(x.Program, records)
	if err != nil {
		return outcome{}, err
	}
	placed := x.target.Weights || len(x.spec.Set) > 0 || answers[0].Weight // its rows take values from their records
	if placed && len(records) > 1 && !x.stepwise && !x.decoder.echoes && !x.spec.PerGroup && !x.target.Discard {
		x.advise("holds its answers back, so their order alone tells whose they are, which is wrong if it works on several records at once")
	}
	x.learn()
	return outcome{answers: answers}, nil
}

// learn notes how a process that answered and ended behaved.
func (x *exchange) learn() {
	now := time.Now()
	if !x.nudgedAt.IsZero() {
		x.habits.nudged(now, x.starved, x.waited, now.Sub(x.nudgedAt))
		if x.overhead += x.startUp; x.starved || now.Sub(x.nudgedAt) < x.waited/10 {
			x.overhead += x.waited
		}
		return
	}
	x.overhead += x.habits.lived(now.Sub(x.began), x.records)
}

// lastWords removes and returns the lines at the end that are no answers, such as the error that
// PHP prints as it dies.
func (x *exchange) lastWords() (words []string) {
	n := len(x.output.lines)
	for n > 0 && !isJSON(x.output.line(n-1)) {
		n--
		if x.target.Discard && x.habits.proven {
			break // the lines before it each stand for a record
		}
	}
	for i := n; i < min(len(x.output.lines), n+tailLines); i++ {
		words = append(words, printable(x.output.line(i)))
	}
	x.output.lines = x.output.lines[:n]
	return words
}

// salvage keeps the answers that a program gave before it failed, as far as they can be trusted.
func (x *exchange) salvage(records []*record.Record, status int, failure string) (outcome, error) {
	failure = quoting(failure, x.lastWords())
	lines := len(x.output.lines)
	unordered := x.target.Discard && (lines > len(records) || !x.habits.proven && !x.allJSON())
	if lines == 0 || x.spec.PerGroup || unordered || status == statusJQ && x.closed && lines < len(records) {
		return outcome{failure: failure}, nil
	}
	// A program that waited for input and then had no more to say had left out a line already.
	if lines >= len(records) || x.starved && lines == x.linesBefore && !x.target.Discard {
		return x.failedAfter(records, status, failure)
	}
	answers, sure, err := x.decoder.answers(x.Program, records[:lines])
	if x.target.Discard {
		sure = len(answers) // no row can be misplaced, and effects are not to be repeated
	}
	o := outcome{answers: answers[:sure], doubtful: answers[sure:], failure: failure}
	if status == 0 && x.broken == "" {
		o.lifespan = x.served + int64(lines)
		if len(o.doubtful) == 0 {
			o.failure = ""
		}
	}
	return o, err
}

// failedAfter judges a failure that followed a line for each record. One of those may have been a
// line too many, with the last record to blame, unless the program always ends in this way.
func (x *exchange) failedAfter(records []*record.Record, status int, failure string) (outcome, error) {
	answers, sure, err := x.decoder.answers(x.Program, records)
	switch {
	case err != nil:
		return outcome{}, err
	case sure == len(records) || x.target.Discard:
	case len(records) == 1 && (x.closed || status == 0):
		x.habits.endsWith = status
	case !x.closed || status == 0 || status != x.habits.endsWith:
		return outcome{answers: answers[:sure], failure: failure}, nil
	}
	x.log.Warn().Msgf("after answering %s, the program %s", x.place(records[len(records)-1]), failure)
	return outcome{answers: answers}, nil
}

func (x *exchange) allJSON() bool {
	for i := range x.output.lines {
		if !isJSON(x.output.line(i)) {
			return false
		}
	}
	return true
}

func (p *Program) surplus(where string, line []byte) error {
	return fmt.Errorf("--exec %q printed a line too many %s, %s: print one line for each record, and anything else to standard error",
		p.spec.Exec, where, column.Show(line))
}
