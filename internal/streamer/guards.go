package streamer

import (
	"context"
	"fmt"
	"strings"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
)

// ensureLog creates the table of --changes, for a target that exists. A new one gets it when it is created.
func (r *run) ensureLog(ctx context.Context) error {
	if r.spec.Target.Changes.Table == "" {
		return nil
	}
	reply, err := r.hub.call(ctx, protocol.Call{Run: r.id, Create: &protocol.Create{}})
	r.ddl = reply.Created.DDL
	return err
}

// noteDeletes says what a sync's deletes do that their count does not show.
func (r *run) noteDeletes(ctx context.Context) error {
	if r.missing.Count == 0 || r.missing.Unknown > 0 {
		return nil
	}
	if marks := r.table.Marks; len(marks) > 0 {
		var names []string
		for _, m := range marks {
			names = append(names, r.table.Columns[m.Column].Name)
		}
		r.hub.note("the rows that count as deleted stay in the table, marked by " + strings.Join(names, " and "))
		return nil
	}
	answer, err := r.ask(ctx, job.Question{Kind: job.AskCascades, Table: r.table})
	var effects []string
	if len(answer.Deleted) > 0 {
		effects = append(effects, "deletes their rows in "+strings.Join(answer.Deleted, ", "))
	}
	if len(answer.Cleared) > 0 {
		effects = append(effects, "clears references in "+strings.Join(answer.Cleared, ", "))
	}
	if effects != nil {
		r.hub.caution(fmt.Sprintf("deleting rows of %s cascades: it %s; --on-missing marks rows and deletes none",
			r.table.Label, strings.Join(effects, ", and ")))
	}
	return err
}
