package worker

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/function"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/secret"
	"github.com/towline/towline/internal/transform"
)

// result is what became of one item.
type result struct {
	done   protocol.Done
	result protocol.Result
	rows   []byte
	err    error

	calls []job.CallKey // that the ledger keeps until it is committed

	sync, keyed, program, attached bool

	// kept holds a program's first answers, which wait for the table that is made for them.
	kept   []keptAnswer
	header struct{ theirs, ours *record.Header }
}

type keptAnswer struct {
	from   record.Record
	answer function.Answer
}

func newResult(setup *protocol.Setup, item *protocol.Item, attached bool) *result {
	return &result{
		sync: setup.Run.Target.Mode == job.Sync, program: !setup.Function.Pure(), attached: attached,
		keyed:  setup.Run.Target.Keyed() && !setup.Run.Target.ByLine,
		done:   protocol.Done{Item: item.Number, Records: item.Records},
		result: protocol.Result{Item: item.Number, Source: item.Source, Counts: job.Counts{Read: int64(item.Records)}},
	}
}

// add accounts for one record: its rows, its reject or its being filtered.
func (r *result) add(mapper *mapping.Mapper, from *record.Record, a function.Answer) (err error) {
	reject := a.Reject
	if a.Refused && r.attached {
		reject += " (on " + protocol.Name() + ")"
	}
	if reject == "" && len(a.Rows) > 0 {
		if a.Weight && r.result.Rows == 0 {
			if err := mapper.CheckWeight(a.Rows[0].Header); err != nil {
				return fmt.Errorf("%s:%d: %w", r.result.Source, from.Line, err)
			}
		}
		before := len(r.rows)
		if r.rows, reject, err = mapper.Append(r.rows, from, a.Rows); err != nil {
			return fmt.Errorf("%s:%d: %w", r.result.Source, from.Line, err)
		}
		if len(r.rows) > before { // a job that discards encodes nothing
			r.result.Rows, r.result.Bytes = r.result.Rows+len(a.Rows), len(r.rows)
		}
	}
	switch {
	case reject != "":
		r.result.Rejects = append(r.result.Rejects, job.Reject{
			Source: r.result.Source, Line: from.Line, Reason: secret.Mask(reject),
			Text: function.TextOf(r.result.Source, from),
		})
		r.keyReject(mapper, from, a)
	case len(a.Rows) == 0 && !a.Used:
		r.result.Counts.Filtered++
	case (r.sync || r.keyed) && r.program && !r.result.Rekeyed && len(a.Rows) > 0:
		r.result.Rekeyed = len(a.Rows) > 1 || !bytes.Equal(mapper.Key(from), mapper.Key(&a.Rows[0])) ||
			mapper.Shard(from) != mapper.Shard(&a.Rows[0])
	}
	return nil
}

// keyReject gives a sync's latest reject the key of the row that its record would have given.
func (r *result) keyReject(mapper *mapping.Mapper, from *record.Record, a function.Answer) {
	reject := &r.result.Rejects[len(r.result.Rejects)-1]
	switch {
	case !r.sync || mapper == nil || len(a.Rows) > 1:
	case len(a.Rows) == 1:
		reject.Key = mapper.Key(&a.Rows[0])
	case a.Partial != nil:
		reject.Key = mapper.Key(a.Partial)
	default:
		reject.Key, reject.Presumed = mapper.Key(from), r.program
	}
}

// size is the memory that the result holds.
func (r *result) size() int {
	size := len(r.rows)
	for _, reject := range r.result.Rejects {
		size += len(reject.Text) + len(reject.Reason)
	}
	return size
}

// What a kept record, row and value take in memory, besides their text.
const keptRecord, keptRow, keptValue = 192, 96, 48

// keep copies an answer that cannot be encoded yet.
func (r *result) keep(from *record.Record, a function.Answer) error {
	text := function.TextOf(r.result.Source, from)
	kept := keptAnswer{from: record.Record{Line: from.Line, Raw: text, Header: &record.Header{}}, answer: a}
	kept.answer.Rows = slices.Clone(a.Rows)
	for i := range kept.answer.Rows {
		row := &kept.answer.Rows[i]
		r.done.Survey.Add(row)
		r.done.Kept += keptRow + keptValue*len(row.Values)
		if r.header.theirs != row.Header || len(r.header.ours.Fields) != len(row.Header.Fields) {
			r.header.theirs, r.header.ours = row.Header, &record.Header{Fields: slices.Clone(row.Header.Fields)}
		}
		row.Header, row.Raw, row.Values = r.header.ours, nil, slices.Clone(row.Values)
		for v := range row.Values {
			row.Values[v].Data = bytes.Clone(row.Values[v].Data)
			r.done.Bytes += len(row.Values[v].Data)
		}
	}
	r.done.Rows += len(a.Rows)
	r.done.Kept += keptRecord + len(kept.from.Raw)
	r.kept = append(r.kept, kept)
	return nil
}

// encode turns kept answers into rows. It reports false if they need a table that the setup lacks.
func (r *result) encode(setup *protocol.Setup) (ready bool, err error) {
	if r.kept == nil {
		return true, nil
	}
	mapper, err := transform.NewMapper(setup.Function, setup.Run.Target, setup.Table)
	if err != nil || mapper == nil && r.done.Rows > 0 {
		return false, err
	}
	for i := range r.kept {
		if err := r.add(mapper, &r.kept[i].from, r.kept[i].answer); err != nil {
			return false, err
		}
	}
	r.kept = nil
	return true, nil
}
