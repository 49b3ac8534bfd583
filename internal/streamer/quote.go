package streamer

import (
	"fmt"

	"github.com/towline/towline/internal/function"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/streamer/window"
)

// quote answers a writer with the text of rejected records, which it parses out of their
// batch's cuts again. It runs outside the lock.
func (h *hub) quote(q *protocol.Quote, cuts []window.Cut) {
	if err := fillTexts(q, cuts); err != nil {
		h.fail(fmt.Errorf("reading rejected records again: %w", err))
		return
	}
	h.tell(q.Member, protocol.Message{Quote: q})
}

func fillTexts(q *protocol.Quote, cuts []window.Cut) (err error) {
	wanted := map[string]map[int64]*job.Reject{}
	for i, r := range q.Rejects {
		if wanted[r.Source] == nil {
			wanted[r.Source] = map[int64]*job.Reject{}
		}
		wanted[r.Source][r.Line] = &q.Rejects[i]
	}
	var parser source.Parser
	var layout *source.Layout
	for _, cut := range cuts {
		lines := wanted[cut.Name]
		if len(lines) == 0 {
			continue
		}
		if cut.Layout != layout {
			if parser, err = source.NewParser(*cut.Layout); err != nil {
				return err
			}
			layout = cut.Layout
		}
		records, err := parser.Parse(cut.Data, cut.Line)
		if err != nil {
			return err
		}
		for i := range records {
			if r := lines[records[i].Line]; r != nil {
				text := function.TextOf(cut.Name, &records[i])
				r.Text = text[:min(len(text), job.MaxRejectText)]
				delete(lines, r.Line)
			}
		}
	}
	return nil
}
