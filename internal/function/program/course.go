package program

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/record"
)

// course goes through the records of one Run in stretches. After a failure the first unanswered
// record goes alone, as it is the culprit if the program answers as it goes; then the suspects go
// in halves.
type course struct {
	*Program
	records []*record.Record
	emit    Emit

	at          int // the first record that is not emitted
	suspects    int // are the records before this position
	alone       bool
	failures    int // of the next record by itself
	falseStarts int
}

func (c *course) run(ctx context.Context) error {
	for c.at < len(c.records) {
		stretch := c.records[c.at:][:c.size()]
		end := c.at + len(stretch)
		o, err := c.try(ctx, stretch)
		if err == nil {
			err = c.accept(o.answers)
		}
		switch {
		case err != nil:
		case o.failure == "":
		case len(o.doubtful) > 0:
			err = c.confirm(ctx, o, end)
		default:
			c.suspects, c.alone = end, true
			if len(o.answers) == 0 && (len(stretch) == 1 || c.spec.PerGroup) {
				c.failures++
			}
			if c.failures == attempts {
				err = c.reject(len(stretch), o.failure)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *course) size() int {
	size := c.leak.stretch(c.Program, len(c.records)-c.at)
	switch {
	case c.spec.PerGroup:
		return len(c.records)
	case c.alone:
		return 1
	case c.at < c.suspects:
		return min(size, (c.suspects-c.at+1)/2)
	}
	return size
}

// try makes attempts until the program has answered or failed for a reason other than its start.
func (c *course) try(ctx context.Context, stretch []*record.Record) (outcome, error) {
	for {
		o, err := c.attempt(ctx, stretch)
		if err == nil && len(o.answers)+len(o.doubtful) > 0 {
			c.health.answered()
			c.falseStarts = 0
		}
		if err != nil || !o.falseStart {
			return o, err
		}
		if c.falseStarts++; c.falseStarts >= attempts || !c.health.hasAnswered() {
			return o, fmt.Errorf("--exec %q does not start: it %s", c.spec.Exec, o.failure)
		}
	}
}

func (c *course) accept(answers []Answer) error {
	for _, a := range answers {
		if err := c.emit(c.at, a); err != nil {
			return err
		}
		c.at++
		c.failures, c.alone = 0, false
	}
	return nil
}

func (c *course) reject(records int, failure string) error {
	if err := c.health.failed(c.place(c.records[c.at]) + ": it " + failure); err != nil {
		return err
	}
	c.suspects = 0
	return c.accept(slices.Repeat([]Answer{{Reject: "the program " + failure}}, records))
}

// confirm settles the answers that came before a program's early end. If the record after them
// fails by itself, the program stopped there, so it had printed one line for each before it.
// Otherwise it may have left one out, and those records run again as a stretch that can be counted.
func (c *course) confirm(ctx context.Context, first outcome, end int) error {
	doubtful := clone(first.doubtful)
	culprit := c.at + len(doubtful)
	var alone outcome
	for failures := 0; failures < attempts && len(alone.answers) == 0; {
		var err error
		if alone, err = c.try(ctx, c.records[culprit:][:1]); err != nil {
			return err
		}
		if alone.failure != "" {
			failures++
		}
	}
	if len(alone.answers) == 0 {
		if err := c.accept(doubtful); err != nil {
			return err
		}
		return c.reject(1, alone.failure)
	}

	answer := clone(alone.answers)
	if first.lifespan > 0 {
		c.habits.lifespan = first.lifespan
	}
	// A failure among these comes back here with fewer records, so the depth is bounded.
	again := course{Program: c.Program, records: c.records[:culprit], emit: c.emit, at: c.at}
	if err := again.run(ctx); err != nil {
		return err
	}
	if c.at = culprit; first.lifespan == 0 {
		c.suspects = end
	}
	return c.accept(answer)
}

// clone returns answers that outlast the decoder's next call.
func clone(answers []Answer) []Answer {
	answers = slices.Clone(answers)
	for i := range answers {
		rows := slices.Clone(answers[i].Rows)
		for j := range rows {
			rows[j].Values = slices.Clone(rows[j].Values)
			for k, v := range rows[j].Values {
				rows[j].Values[k].Data = bytes.Clone(v.Data)
			}
		}
		answers[i].Rows = rows
	}
	return answers
}
