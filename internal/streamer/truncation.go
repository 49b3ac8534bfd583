package streamer

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"unicode"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/plan"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/streamer/window"
	"github.com/towline/towline/internal/transform"
)

// truncation is the evidence that a run's files may have been cut short.
type truncation struct {
	openEnds []openEnd
	lastKey  row.Cells // of the last record that had no line end
}

// openEnd is a file's last record, which has no line end. Many programs write files so, but that is
// also how one ends that was cut short.
type openEnd struct {
	place     string
	unchanged bool
	rejected  bool
	key       row.Cells // of its row
	shortens  string    // the column whose stored value starts with the record's last one
}

// examineEnd compares the last record of an item with the table.
func (r *run) examineEnd(ctx context.Context, p *plan.Plan, taken window.Taken) error {
	if !r.hasShape() {
		return nil
	}
	records, err := new(transform.Parser).Parse(taken.Source.Name, taken.Source.Layout, taken.Cut.Data, taken.Cut.Line)
	if err != nil {
		return err
	}
	last := &records[len(records)-1]
	end := openEnd{place: fmt.Sprintf("%s:%d", taken.Source.Name, last.Line)}
	end.rejected = slices.ContainsFunc(taken.Result.Rejects, func(r job.Reject) bool { return r.Line == last.Line })
	rows, err := row.Decode(nil, taken.Rows, "", len(p.Table.Columns))
	if n := len(rows); n > 0 && rows[n-1].Line == last.Line && len(p.Table.Key) > 0 {
		end.key = p.Table.AppendKey(nil, rows[n-1].Cells.Split(nil))
		question := job.Question{Kind: job.AskFates, Table: p.Table, Exact: true, Data: row.Append(nil, &rows[n-1])}
		var answer job.Answer
		answer, err = r.ask(ctx, question)
		compared := len(answer.Fates) == 1 && len(answer.Examples) == 1
		if compared && answer.Examples[0].Stored.Holds(len(p.Table.Columns)) {
			end.unchanged = answer.Fates[0] == job.Unchanged
			stored := answer.Examples[0].Stored
			end.shortens = shortened(p.Table, stored, rows[n-1].Cells, last, taken.Source.Layout.Delimiter)
		}
	}
	if r.guardsShape() && !p.Order.Empty {
		r.truncation.openEnds = append(r.truncation.openEnds, end)
	}
	r.truncation.lastKey = end.key
	return err
}

// shortened returns a column that a record changes, and whose stored value starts with the text
// that ends the record.
func shortened(table job.Table, stored, cells row.Cells, r *record.Record, delimiter string) string {
	if len(r.Values) == 0 || delimiter == "" {
		return ""
	}
	tail := r.Values[len(r.Values)-1].Data
	if !bytes.HasSuffix(r.Raw, append([]byte(delimiter), tail...)) {
		return ""
	}
	number := bytes.ReplaceAll(bytes.TrimLeftFunc(tail, isNoDigit), []byte(","), []byte("."))
	if len(number) == 0 {
		number = tail
	}
	now := cells.Split(nil)
	for at, old := range stored.Split(nil) {
		starts := bytes.HasPrefix(old.Data, tail) || bytes.HasPrefix(old.Data, number)
		emptied := len(tail) > 0 || len(now[at].Data) == 0
		changes := now[at].State != row.Absent && !bytes.Equal(old.Data, now[at].Data)
		if starts && emptied && changes && len(old.Data) > len(tail) {
			return table.Columns[at].Name
		}
	}
	return ""
}

func isNoDigit(r rune) bool { return !unicode.IsDigit(r) }

// checkEnds refuses a plan if a file looks cut short, where that could cost data.
func (r *run) checkEnds(p *plan.Plan) error {
	whole := r.spec.Target.Mode.Whole()
	if r.shape != nil {
		r.shape.LastKey = r.truncation.lastKey
	}
	deletes := r.missing != nil && r.missing.Count > 0
	for _, end := range r.truncation.openEnds {
		switch {
		case r.remembered != nil && r.remembered.Terminated && (deletes || !end.unchanged):
			return cutShort(end.place, unlikeLastRun)
		case end.shortens != "":
			return cutShort(end.place, "and its last value is the start of the one that column "+end.shortens+" holds")
		case whole && !end.unchanged && p.Watch != nil && !p.Watched && !r.limited:
			return cutShort(end.place,
				"differs from the table, and the record that ended the last good run's file is gone")
		case end.rejected && (deletes || r.spec.Target.Mode == job.Replace):
			return cutShort(end.place, "and it is malformed")
		}
	}
	return nil
}

const unlikeLastRun = "unlike that of the last good run"

func cutShort(place, evidence string) error {
	return fmt.Errorf("%s: the file looks cut short: its last record has no line end, %s; "+
		"run again when it is complete, or with --accept-changes if it is", place, evidence)
}

// checkEnd sees a source's last cut. A job that commits as it goes stops here, ahead of a record
// that may be cut short. A plan is judged as a whole.
func (r *run) checkEnd(in *input, cut source.Cut) error {
	if r.shape == nil || !cut.Unterminated {
		return nil
	}
	if r.remembered == nil || !r.remembered.Terminated {
		r.shape.Terminated = false
		return nil
	}
	if r.planned() {
		return nil
	}
	return cutShort(in.name, unlikeLastRun)
}
