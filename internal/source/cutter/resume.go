package cutter

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
)

// watermark returns where the reader stands.
func (r *Reader) watermark(done bool) job.Watermark {
	mark := job.Watermark{
		Records: r.records, Done: done, Path: r.File.ID.Path, Moved: r.File.From.Moved,
		Terminated: r.File.From.Terminated,
	}
	mark.State, _ = json.Marshal(source.FileState{Hash: source.HashText(r.sum)}) // a string always encodes
	if r.records > 0 {
		mark.Head = source.HashText(r.head)
	}
	if r.records > 0 && done {
		mark.Terminated = !r.unterminated && !r.framed()
	}
	return mark
}

// resume passes over the committed records, and checks that they are still the same.
func (r *Reader) resume(ctx context.Context) error {
	from := r.File.From
	if from.Records == 0 {
		return nil
	}
	committed, ok := source.HashOf(from)
	if !ok {
		return fmt.Errorf("%w: its watermark is not that of a file", source.ErrChanged)
	}
	last, err := r.skipTo(ctx, from.Records)
	if err != nil {
		return err
	}
	if last.Records == 0 {
		return fmt.Errorf("%w: it has %d records, and %d were committed", source.ErrChanged, r.records, from.Records)
	}
	if r.sumThrough(last) == committed {
		r.Use(last)
		return nil
	}
	if source.MayHaveGrown(from) {
		for sum := range r.sumsWithin(last) {
			if sum == committed {
				return &source.GrownError{Line: r.Line, Before: r.watermark(false)}
			}
		}
	}
	return fmt.Errorf("%w: its first %d records are not those that were committed", source.ErrChanged, from.Records)
}

// skipTo uses up the records before the one of this number, and measures that one. The span is
// empty if the source ends sooner.
func (r *Reader) skipTo(ctx context.Context, number int64) (Span, error) {
	for {
		before := number - 1 - r.records
		limit := source.Limit{Records: int(min(max(before, 1), source.ReadSize)), Bytes: source.ReadSize / 2}
		s, err := r.Measure(ctx, limit)
		if err != nil || before == 0 || s.Records == 0 {
			return s, err
		}
		r.Use(s)
	}
}

// sumThrough returns the hash that a watermark would have after the records of s.
func (r *Reader) sumThrough(s Span) uint64 {
	digest := r.Hash
	_, _ = digest.Write(r.Buffer.Data()[:s.end])
	return digest.Sum64()
}

// sumsWithin gives the hash that a watermark would have, had the source ended at each byte of s.
func (r *Reader) sumsWithin(s Span) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		digest, data := r.Hash, r.Buffer.Data()
		for i := 0; i < s.Size && !r.framed(); i++ {
			_, _ = digest.Write(data[i : i+1])
			if !yield(digest.Sum64()) {
				return
			}
		}
	}
}

// MayHoldBack reports whether the source may end in a record that is still being written: it ends
// with no line end now, and ended with one in the last run. A file that ends with a line end inside an
// open quote does not count. That is an error, since holding it back would block all later records.
func (r *Reader) MayHoldBack() bool {
	return r.File.From.Terminated && r.File.Appendable && r.Buffer.Ended() && !r.framed() &&
		!bytes.HasSuffix(r.Buffer.Data(), []byte("\n"))
}

// extend grows s over the records in the buffer. The source counts as ending before a new record
// that is still being written.
func (r *Reader) extend(s *Span, limit source.Limit) error {
	data := r.Buffer.Data()
	if !r.MayHoldBack() {
		return r.Splitter.Extend(s, data, r.Line, r.Buffer.Ended(), limit)
	}
	if err := r.Splitter.Extend(s, data, r.Line, false, limit); err != nil || s.Full {
		return err
	}
	whole := *s
	err := r.Splitter.Extend(&whole, data, r.Line, true, limit)
	committed := r.records+int64(s.Records) < r.File.From.Records
	if committed || err == nil && whole.Records == s.Records {
		*s = whole
		return err
	}
	r.held = r.Line + s.Lines
	r.Buffer.Truncate(s.Size)
	return nil
}

// HashesAt implements source.FileReader.
func (r *Reader) HashesAt(ctx context.Context, number int64, partial bool) (iter.Seq[uint64], error) {
	last, err := r.skipTo(ctx, number)
	return func(yield func(uint64) bool) {
		if last.Records > 0 && yield(r.sumThrough(last)) && partial {
			r.sumsWithin(last)(yield)
		}
	}, err
}
