package streamer

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
)

// maxOpenReaders bounds the files that stay open between checking their watermarks and reading
// on. Any others are checked a second time.
const maxOpenReaders = 8

// verdict is what came of reading a source up to its watermark.
type verdict struct {
	mismatch  error // why it cannot go on from there
	retracted int64 // the line of a committed record that is read again, since it has grown
}

var goesOn = &verdict{}

// verify reads a source up to its watermark, unless that was done, and returns why it cannot go on.
func (r *run) verify(ctx context.Context, in *input) error {
	if in.isNew() {
		return nil
	}
	if in.verdict != nil {
		return in.verdict.mismatch
	}
	defer r.shareLayout(in)
	in.verdict = goesOn
	err := r.openAtWatermark(ctx, in)
	if err != nil {
		in.verdict = &verdict{err, in.verdict.retracted}
	} else if !in.complete {
		r.prepared.openReaders++
		if r.prepared.openReaders <= maxOpenReaders || !in.isFile() {
			return nil
		}
	}
	return cmp.Or(err, in.closeReader())
}

func (r *run) openAtWatermark(ctx context.Context, in *input) error {
	err := in.open(ctx)
	if grown, ok := errors.AsType[*source.GrownError](err); ok && r.mayRetract(in, grown.Line) {
		in.verdict = &verdict{retracted: grown.Line}
		r.changeFrom(in, func(from *job.Watermark) {
			before := grown.Before
			from.Records, from.State, from.Head, from.Done = before.Records, before.State, before.Head, false
		})
		err = in.open(ctx)
	}
	if err != nil {
		return err
	}
	if in.stored.Records > 0 && in.from.Format != in.layout.Format {
		return fmt.Errorf("%s %w", in.name, errRecipe)
	}
	in.complete = in.from.Done && in.sample.Records == 0
	if !in.complete || r.spec.Target.Mode != job.Append || r.isQuery() {
		return nil
	}
	// No batch will tell the ledger how the source ends by now.
	end, err := in.reader.Cut(ctx, scanLimit)
	r.changeFrom(in, func(from *job.Watermark) {
		from.Head, from.Terminated = end.Watermark.Head, end.Watermark.Terminated
	})
	if end.HeldBack {
		r.notes.add(end.Notes...)
	}
	return err
}

// mayRetract reports whether an append can undo what came of a source's last record, which starts
// at line. Other tables than weights do not say which row is whose.
func (r *run) mayRetract(in *input, line int64) bool {
	target := r.spec.Target
	return target.Mode == job.Append && (target.ByLine || target.Discard || in.stored.lastReject >= line)
}

// restate adds to begin the watermarks that the ledger must change before the first batch.
func (r *run) restate(begin *job.Begin) {
	for _, in := range r.inputs {
		now, was, retracted := in.unpack(in.from), in.stored, cmp.Or(in.verdict, goesOn).retracted
		if now.Records > 0 {
			now.Path = in.id.Path
		}
		if retracted > 0 {
			begin.Retracted = append(begin.Retracted, job.Retraction{Source: in.name, Line: retracted})
			r.notes.add(fmt.Sprintf("%s:%d was half written, and is read again", in.id.Name, retracted))
		}
		if retracted > 0 || now.Path != was.Path || now.Head != was.Head || now.Terminated != was.Terminated {
			begin.Restated = append(begin.Restated, now)
		}
	}
}
