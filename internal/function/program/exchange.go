package program

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/towline/towline/internal/function/child"
	"github.com/towline/towline/internal/record"
)

const (
	// A silent program is looked at soon while its habits are unknown, and then ever more rarely.
	firstLook  = time.Millisecond
	rarestLook = 200 * time.Millisecond
	// It counts as starved once it has looked so at every look for this long.
	starvedFor   = 20 * time.Millisecond
	starvedLooks = 3
	// startLimit is the least time that a program gets to reach its first read.
	startLimit = time.Minute
	// settleLimit is how long a program that has answered gets to be seen back at its input. It is
	// a quarter as long after each time that it was not.
	settleLimit = 250 * time.Millisecond
	// endLimit is how long a program gets to end when only that can prove its answers.
	endLimit = 30 * time.Second
	// Reading pauses only while more than gatherLines answers are to come. A pause below the
	// shortest would be overslept, and one above the longest gains nothing.
	gatherLines   = 16
	shortestPause = 50 * time.Microsecond
	longestPause  = 5 * time.Millisecond
)

// exchange is the sending of one stretch and the wait for its answers.
type exchange struct {
	*Program
	first   *record.Record
	records int  // that were given
	fresh   bool // the process was started for it
	began   time.Time

	// A program that may work on several records at once, and does not say which it answers,
	// gets each only when it has answered the one before.
	stepwise bool
	withheld []*record.Record

	heard    time.Time // when the program last showed progress
	starving time.Time // since when it has looked starved
	looks    int       // how often
	startUp  time.Duration
	measured time.Time

	closed      bool          // its input is
	waited      time.Duration // the silence after which it was closed, if not at once
	nudgedAt    time.Time
	starved     bool // it was closed because the program was seen to wait for more
	linesBefore int  // by then

	unseen bool   // it has printed its lines, but may have more to come
	ended  bool   // the process, by itself
	broken string // why it has to be killed
}

func (x *exchange) give(records []*record.Record) {
	x.records += len(records)
	x.child.Send(x.encoder.encode(x.file, records), x.closed)
}

// awaitSent follows a line for each record that was given.
func (x *exchange) awaitSent() error {
	select {
	case <-x.child.Sent():
		return nil
	case <-time.After(exitGrace):
		return fmt.Errorf("%s: --exec %q answered records that it had not read", x.place(x.first), x.spec.Exec)
	}
}

// untouched reports whether the program is known to have read nothing of the stretch.
func (x *exchange) untouched() bool { return (!x.stepwise || x.records == 1) && x.child.Untouched() }

// await returns when the program has printed a line for each record, has ended, or is broken.
// Records that are still withheld then are no part of the stretch.
func (x *exchange) await(ctx context.Context) error {
	look := x.soonest()
	for x.closed || len(x.output.lines) < x.records {
		if err := ctx.Err(); err != nil {
			return err
		}
		lines := len(x.output.lines)
		n, err := x.read(look)
		if x.ended || err != nil {
			return err
		}
		now := time.Now()
		if n > 0 {
			x.looks = 0
			if len(x.output.lines) > lines {
				x.heard, look = now, x.soonest()
			}
			if x.tooMany() {
				return nil
			}
			if len(x.withheld) > 0 && len(x.output.lines) == x.records && !x.closed {
				if err := x.awaitSent(); err != nil {
					return err
				}
				x.give(x.withheld[:1])
				x.withheld = x.withheld[1:]
			}
			x.gather(now)
		} else {
			x.watch(now)
			look = min(look+look/4+firstLook, rarestLook)
		}
		if x.enforce(now); x.broken != "" {
			return nil
		}
	}
	return nil
}

// gather pauses for half the time in which the program, at its pace so far, gives the rest of its
// answers or fills its output, so that one that flushes each line does not wake us for each.
func (x *exchange) gather(now time.Time) {
	lines := len(x.output.lines)
	if left := x.records - lines; lines > 0 && left > gatherLines {
		share := min(float64(left)/float64(lines), float64(x.child.Room())/float64(len(x.output.data)))
		if pause := time.Duration(share * float64(now.Sub(x.began)) / 2); pause >= shortestPause {
			x.child.Pause(min(pause, longestPause))
		}
	}
}

func (x *exchange) soonest() time.Duration {
	if x.closed || x.habits.proven && !x.fresh {
		return rarestLook
	}
	return firstLook
}

// tooMany reports whether the program has already printed more than it may.
func (x *exchange) tooMany() bool {
	return len(x.output.lines) > x.records && !x.spec.PerGroup && !x.target.Discard
}

func (x *exchange) read(wait time.Duration) (n int, err error) {
	n, x.ended = x.child.Read(x.output.room(), wait)
	if x.output.took(n); len(x.output.data) > maxOutput {
		return n, fmt.Errorf("%s: --exec %q printed more than %s for %d records: answer with fewer or smaller rows",
			x.file, x.spec.Exec, humanize.IBytes(maxOutput), x.records)
	}
	return n, nil
}

// watch closes the input of a silent program that is, or may be, waiting for more.
func (x *exchange) watch(now time.Time) {
	if x.closed {
		return
	}
	if x.fresh && x.untouched() {
		if x.startUp = now.Sub(x.began); x.startUp < startLimit {
			x.heard = now
		}
		return
	}
	select {
	case <-x.child.Sent():
	default:
		return
	}
	silence := now.Sub(x.heard)
	switch x.child.Activity() {
	case child.Working:
		x.looks = 0
		return
	case child.Starved:
		if x.looks++; x.looks == 1 {
			x.starving = now
		}
		x.starved = x.looks >= starvedLooks && now.Sub(x.starving) >= starvedFor
		if !x.starved && silence < x.spec.Timeout {
			return
		}
	case child.Unknown, child.Reading:
		if x.looks = 0; silence < min(x.habits.patience, x.spec.Timeout) {
			return
		}
	}
	x.child.CloseInput()
	x.closed, x.nudgedAt, x.waited, x.linesBefore = true, now, silence, len(x.output.lines)
	if x.starved {
		x.waited = now.Sub(x.starving)
	}
	if x.heard = now; x.habits.proven && !x.starved {
		x.heard = now.Add(-max(0, min(silence, x.spec.Timeout-settleLimit))) // its record's time runs on
	}
}

// enforce marks a program that has taken too long or grown too large.
func (x *exchange) enforce(now time.Time) {
	// A program that holds its answers back is silent for all of its records.
	allowed := 1
	if x.spec.PerGroup || x.target.Discard && x.closed {
		allowed = x.records
	}
	if now.Sub(x.heard)/time.Duration(allowed) > x.spec.Timeout {
		x.broken = fmt.Sprintf("gave no answer within %s (--timeout)", x.spec.Timeout)
	}
	if now.Sub(x.measured) >= rarestLook {
		x.measured = now
		if size, is := runaway(x.Program); is {
			x.broken = fmt.Sprintf("grew to %s (--max-memory)", humanize.IBytes(uint64(size)))
		}
	}
}

// settle waits until the program has gone back to its input, since a line too many may still be
// on its way, and would make the others the answers to the wrong records. If that cannot be seen,
// it sets unseen.
func (x *exchange) settle(ctx context.Context) error {
	since, limit := time.Now(), settleLimit>>(2*x.habits.unseen)
	if x.habits.legible {
		limit = endLimit
	}
	for look := time.Duration(0); ctx.Err() == nil; look = min(look+look/4+firstLook, rarestLook) {
		activity := x.child.Activity()
		back, waited := activity == child.Starved || activity == child.Reading, time.Since(since)
		x.unseen = !back && (waited > x.spec.Timeout || activity == child.Unknown && waited >= limit)
		if back || x.unseen {
			look = 0
		}
		n, err := x.read(look)
		if err != nil || x.ended || len(x.output.lines) > x.records {
			x.unseen = false
			return err
		}
		if n == 0 && (back || x.unseen) {
			x.habits.settled(back, activity == child.Starved)
			return nil
		}
	}
	return ctx.Err()
}

// drain closes the input and reads until the process ends, and reports whether it did so in time.
func (p *Program) drain(ctx context.Context, limit time.Duration) bool {
	p.child.CloseInput()
	x := exchange{Program: p}
	for deadline := time.Now().Add(limit); !x.ended && ctx.Err() == nil && time.Now().Before(deadline); {
		if _, err := x.read(rarestLook); err != nil {
			break
		}
	}
	p.output.finish()
	return x.ended
}
