package source

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strconv"

	"github.com/towline/towline/internal/job"
)

// fileState is the Watermark.State of a file: with Watermark.Records, a position and a hash.
type fileState struct {
	Hash string `json:"hash"`
}

func hashText(sum uint64) string { return strconv.FormatUint(sum, 16) }

// hashIn returns the hash of a file up to its watermark, and false if that is not a file's.
func hashIn(mark job.Watermark) (uint64, bool) {
	var state fileState
	if json.Unmarshal(mark.State, &state) != nil {
		return 0, false
	}
	sum, err := strconv.ParseUint(state.Hash, 16, 64)
	return sum, err == nil
}

// GrownError is the ErrChanged of a source whose last committed record was half written.
type GrownError struct {
	Line   int64         // where that record starts
	Before job.Watermark // the source's, without that record
}

func (e *GrownError) Unwrap() error { return ErrChanged }

func (e *GrownError) Error() string {
	return fmt.Sprintf("%v: line %d landed when it was half written, and has grown since", ErrChanged, e.Line)
}

// mayGrow reports whether the last record below a watermark may have been half written.
func mayGrow(mark job.Watermark) bool { return mark.Done && !mark.Terminated }

// watermark returns where the reader stands.
func (r *reader) watermark(done bool) job.Watermark {
	mark := job.Watermark{
		Records: r.records, Done: done, Path: r.path, Moved: r.from.Moved, Terminated: r.from.Terminated,
	}
	mark.State, _ = json.Marshal(fileState{Hash: hashText(r.sum)}) // a string always encodes
	if r.records > 0 {
		mark.Head = hashText(r.head)
	}
	if r.records > 0 && done {
		mark.Terminated = !r.unterminated && !r.framed()
	}
	return mark
}

// resume passes over the committed records, and checks that they are still the same.
func (r *reader) resume(ctx context.Context) error {
	from := r.from
	if from.Records == 0 {
		return nil
	}
	committed, ok := hashIn(from)
	if !ok {
		return fmt.Errorf("%w: its watermark is not that of a file", ErrChanged)
	}
	last, err := r.skipTo(ctx, from.Records)
	if err != nil {
		return err
	}
	if last.records == 0 {
		return fmt.Errorf("%w: it has %d records, and %d were committed", ErrChanged, r.records, from.Records)
	}
	if r.sumThrough(last) == committed {
		r.use(last)
		return nil
	}
	if mayGrow(from) {
		for sum := range r.sumsWithin(last) {
			if sum == committed {
				return &GrownError{Line: r.line, Before: r.watermark(false)}
			}
		}
	}
	return fmt.Errorf("%w: its first %d records are not those that were committed", ErrChanged, from.Records)
}

// skipTo uses up the records before the one of this number, and measures that one. The span is
// empty if the source ends sooner.
func (r *reader) skipTo(ctx context.Context, number int64) (span, error) {
	for {
		before := number - 1 - r.records
		s, err := r.measure(ctx, Limit{Records: int(min(max(before, 1), readSize)), Bytes: readSize / 2})
		if err != nil || before == 0 || s.records == 0 {
			return s, err
		}
		r.use(s)
	}
}

// sumThrough returns the hash that a watermark would have after the records of s.
func (r *reader) sumThrough(s span) uint64 {
	digest := r.digest
	_, _ = digest.Write(r.in.data()[:s.end])
	return digest.Sum64()
}

// sumsWithin gives the hash that a watermark would have, had the source ended at each byte of s.
func (r *reader) sumsWithin(s span) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		digest, data := r.digest, r.in.data()
		for i := 0; i < s.size && !r.framed(); i++ {
			_, _ = digest.Write(data[i : i+1])
			if !yield(digest.Sum64()) {
				return
			}
		}
	}
}

// mayHoldBack reports whether the source may end in a record that is still being written: it ends
// with no line end, and last had one. A quote that is open at a line end is a fault instead. Taken
// for half a record, it would hold back all that follows it for ever.
func (r *reader) mayHoldBack() bool {
	return r.from.Terminated && r.live && r.in.ended() && !r.framed() && !bytes.HasSuffix(r.in.data(), []byte("\n"))
}

// extend grows s over the records in the buffer. The source counts as ending before a new record
// that is still being written.
func (r *reader) extend(s *span, limit Limit) error {
	data := r.in.data()
	if !r.mayHoldBack() {
		return r.split.extend(s, data, r.line, r.in.ended(), limit)
	}
	if err := r.split.extend(s, data, r.line, false, limit); err != nil || s.full {
		return err
	}
	whole := *s
	err := r.split.extend(&whole, data, r.line, true, limit)
	committed := r.records+int64(s.records) < r.from.Records
	if committed || err == nil && whole.records == s.records {
		*s = whole
		return err
	}
	r.held = r.line + s.lines
	r.in.truncate(s.size)
	return nil
}
