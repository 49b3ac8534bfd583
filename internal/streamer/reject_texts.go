package streamer

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/function"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/streamer/window"
	"github.com/towline/towline/internal/transform"
)

// sendTexts answers a writer with the text of rejected records, which it parses out of their
// batch's cuts again. It runs outside the lock.
func (c *coordinator) sendTexts(q *protocol.TextRequest, cuts []window.Cut) {
	if err := findTexts(q, cuts); err != nil {
		c.fail(fmt.Errorf("reading rejected records again: %w", err))
		return
	}
	c.tell(q.Member, protocol.Message{TextRequest: q})
}

func findTexts(q *protocol.TextRequest, cuts []window.Cut) error {
	wanted := map[string]map[int64]*job.Reject{}
	for i := range q.Rejects {
		addReject(wanted, &q.Rejects[i])
	}
	var parser transform.Parser
	for _, cut := range cuts {
		lines := wanted[cut.Name]
		if len(lines) == 0 {
			continue
		}
		records, err := parser.Parse(cut.Name, cut.Layout, cut.Data, cut.Line)
		if err != nil {
			return err
		}
		takeTexts(lines, cut.Name, records)
	}
	return nil
}

// addReject files a reject by its source and line.
func addReject(wanted map[string]map[int64]*job.Reject, r *job.Reject) {
	if wanted[r.Source] == nil {
		wanted[r.Source] = map[int64]*job.Reject{}
	}
	wanted[r.Source][r.Line] = r
}

// takeTexts gives texts to the rejects whose lines are among records, and removes those from lines.
func takeTexts(lines map[int64]*job.Reject, file string, records []record.Record) {
	for i := range records {
		if r := lines[records[i].Line]; r != nil {
			r.Text = textOf(file, &records[i])
			delete(lines, r.Line)
		}
	}
}

// fillTexts gives the rows that the database refused in a plan their records' texts. The records
// had left the window by then, so their sources are read once more.
func (r *run) fillTexts(ctx context.Context) error {
	var wanted []job.Reject
	exchange := func() error {
		reply, err := r.call(ctx, protocol.Call{Texts: &protocol.Texts{Sources: r.names(), Rejects: wanted}})
		wanted = reply.Rejects
		return err
	}
	if err := exchange(); err != nil {
		return err
	}
	for len(wanted) > 0 {
		at := slices.IndexFunc(r.inputs, func(in *input) bool { return in.name == wanted[0].Source })
		if at < 0 {
			return nil
		}
		in, next := r.inputs[at], 0
		err := r.scan(ctx, in, in.layout.Spellings, func(records []record.Record) error {
			for i := range records {
				for wanted[next].Line <= records[i].Line {
					if wanted[next].Line == records[i].Line {
						wanted[next].Text = textOf(in.name, &records[i])
					}
					if next++; next < len(wanted) {
						continue
					}
					next = 0
					if err := exchange(); err != nil || len(wanted) == 0 || wanted[0].Source != in.name {
						return cmp.Or(err, errScanned)
					}
				}
			}
			return nil
		})
		if err == nil && len(wanted) > 0 && wanted[0].Source == in.name { // it ended before their lines
			err = exchange()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fillRefusedTexts gives their records' texts to the rejects of a refused plan that comparing found.
func (r *run) fillRefusedTexts(ctx context.Context) error {
	wanted := map[string]map[int64]*job.Reject{}
	for i, reject := range r.refused.rejects {
		if reject.Text == nil {
			addReject(wanted, &r.refused.rejects[i])
		}
	}
	for _, in := range r.inputs {
		lines := wanted[in.name]
		if len(lines) == 0 {
			continue
		}
		err := r.scan(ctx, in, in.layout.Spellings, func(records []record.Record) error {
			if takeTexts(lines, in.name, records); len(lines) == 0 {
				return errScanned
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// refusedSources says how the sources were read whose rejects made the run refuse its plan.
func (r *run) refusedSources() (marks []job.Watermark) {
	refused := map[string]bool{}
	for _, reject := range r.refused.rejects {
		refused[reject.Source] = true
	}
	for _, in := range r.inputs {
		if refused[in.name] {
			marks = append(marks, in.unpack(in.end))
		}
	}
	return marks
}

func textOf(file string, r *record.Record) []byte {
	text := function.TextOf(file, r)
	return text[:min(len(text), job.MaxRejectText)]
}
