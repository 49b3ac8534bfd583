package query

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
)

const (
	// linger is how long a cut that has some records waits for more.
	linger = 10 * time.Millisecond
	// sampleWithin is how long a slow query holds up the start of a job.
	sampleWithin = time.Second
	// sampleRecords and sampleBytes are enough to show what a result looks like.
	sampleRecords = 1000
	sampleBytes   = 1 << 20
	// maxGroupBytes bounds a group under --per-group, which travels as one item.
	maxGroupBytes = source.MaxRecord
)

var errHugeGroup = fmt.Errorf("it is larger than the %d MiB that --per-group allows; "+
	"select fewer columns, or make the groups smaller", maxGroupBytes>>20)

// reader cuts what the fetchers queue.
type reader struct {
	name     string
	plan     *plan
	list     *groupList // nil without --each
	perGroup bool
	// finished says that an earlier run read the query to its end, so that an empty sample must
	// mean that there is nothing new.
	finished bool

	queue   queue
	stop    context.CancelFunc
	pending []*piece // taken from the queue, and not yet cut
	ended   bool     // the queue has no more
	err     error    // or it failed

	at      state
	records int64
	digest  *xxhash.Digest // of the rows that were cut, if going on means reading them again
	kept    []byte         // for the next watermark
	cut     source.Cut     // being filled
	values  []record.Value

	// For rows that commit late, in an append or by --since.
	late      []key
	read      []byte // the hashes of the rows that the next run may meet again
	keyFields []int
	picked    []record.Value
	key       key
}

func (r *reader) Layout() source.Layout { return r.plan.layout() }

// Close does not wait for the fetchers: a database in a file cannot be stopped between two rows.
func (r *reader) Close() error {
	r.stop()
	return r.queue.close()
}

// pull moves one piece to pending, and reports whether it did. It gives up at the end of the
// rows, when ctx ends, and at the deadline unless that is zero.
func (r *reader) pull(ctx context.Context, deadline time.Time) bool {
	for partial := false; !r.ended && r.err == nil; partial = true {
		next, changed, err := r.queue.take(partial)
		if next != nil {
			r.pending = append(r.pending, next)
			return true
		}
		r.ended, r.err = changed == nil && err == nil, err
		if changed == nil || !deadline.IsZero() && time.Now().After(deadline) {
			break
		}
		select {
		case <-changed:
		case <-time.After(linger):
		case <-ctx.Done():
			return false
		}
	}
	return false
}

// failure says why nothing is pending, if that is not the end or a deadline.
func (r *reader) failure(ctx context.Context) error {
	if r.err == nil {
		return ctx.Err()
	}
	return r.withGroupName(r.queue.reading(), r.err)
}

func (r *reader) withGroupName(group []byte, err error) error {
	if r.list == nil {
		return withName(r.name, err)
	}
	name, _ := r.list.name(group)
	return withName(r.name+", group "+name, err)
}

// Sample returns what comes within a second, which may be nothing.
func (r *reader) Sample(ctx context.Context) (source.Cut, error) {
	sample := source.Cut{Line: r.records + 1}
	deadline := time.Now().Add(sampleWithin)
	if r.finished {
		deadline = time.Time{}
	}
	for i := 0; i < len(r.pending) || r.pull(ctx, deadline); i++ {
		next := r.pending[i]
		for data := next.data; len(data) > 0; sample.Records++ {
			if sample.Records == sampleRecords || len(sample.Data) > sampleBytes {
				return sample, nil
			}
			row, err := r.firstRow(data)
			if err != nil {
				return sample, err
			}
			sample.Data, data = append(sample.Data, row...), data[len(row):]
		}
		if sample.Records > 0 {
			if r.perGroup && next.last {
				return sample, nil
			}
			deadline = time.Now().Add(min(linger, time.Until(deadline)))
		}
	}
	if sample.Watermark.Done = r.ended; sample.Records > 0 {
		return sample, nil
	}
	return sample, r.failure(ctx)
}

func (r *reader) firstRow(data []byte) (row []byte, err error) {
	var rest []byte
	r.values, rest, err = source.ReadRow(r.values[:0], data)
	return data[:len(data)-len(rest)], err
}

// pick returns some of a row's values as a key, which holds until the next call.
func (r *reader) pick(values []record.Value, fields []int) key {
	r.picked = r.picked[:0]
	for _, at := range fields {
		r.picked = append(r.picked, values[at])
	}
	r.key = source.AppendRow(r.key[:0], r.picked)
	return r.key
}

func (r *reader) Cut(ctx context.Context, limit source.Limit) (source.Cut, error) {
	if err := ctx.Err(); err != nil {
		return source.Cut{}, err
	}
	var deadline time.Time
	for full := false; !full; {
		if r.cut.Records > 0 && !r.perGroup && deadline.IsZero() {
			deadline = time.Now().Add(linger)
		}
		if len(r.pending) == 0 && !r.pull(ctx, deadline) {
			if !r.ended && deadline.IsZero() {
				return source.Cut{}, r.failure(ctx)
			}
			break
		}
		var err error
		if full, err = r.fill(limit); err != nil {
			return source.Cut{}, err
		}
	}
	return r.finish()
}

// fill moves rows of the first pending piece to the cut, and reports whether that is full.
func (r *reader) fill(limit source.Limit) (full bool, err error) {
	next, cut := r.pending[0], &r.cut
	var last []byte
	size := 0 // of the rows at the piece's start that are to be cut
	for size < len(next.data) {
		row, err := r.firstRow(next.data[size:])
		if err != nil {
			return false, err
		}
		overLimit := cut.Records >= limit.Records || len(cut.Data)+size+len(row) > limit.Bytes
		if overLimit && cut.Records > 0 && !r.perGroup {
			full = true
			break
		}
		if last, size = row, size+len(row); r.plan.paged && !r.plan.onePage {
			r.at.Rows++
		} else {
			r.at.add(row)
		}
		if r.at.Recent != nil {
			r.markRead(r.values, next.late)
		}
		if r.isDone(r.values) {
			cut.Data = append(cut.Data, next.data[:size-len(row)]...)
			next.data, size = next.data[size:], 0
			continue
		}
		cut.Records++
	}
	if last != nil && r.plan.paged && !next.late {
		r.at.Until, r.at.Whole = next.until, next.whole
		if r.at.After, err = r.plan.keyOf(last); err != nil {
			return false, err
		}
	}
	cut.Data, next.data = append(cut.Data, next.data[:size]...), next.data[size:]
	if r.perGroup && len(cut.Data) > maxGroupBytes {
		return false, r.withGroupName(next.group, errHugeGroup)
	}
	if full {
		return true, nil
	}
	r.pending[0], r.pending = nil, r.pending[1:]
	if next.last && r.list != nil {
		r.endGroup(next.group)
	}
	return r.perGroup && next.last && cut.Records > 0, nil
}

// endGroup moves the state past a group.
func (r *reader) endGroup(group []byte) {
	at := &r.at
	if at.Rows == 0 {
		at.Empty++
		if name, null := r.list.name(group); null {
			if at.Nulls++; len(at.Named) < maxNamed {
				at.Named = append(at.Named, name)
			}
		}
	}
	at.Groups, at.partProgress = at.Groups+1, partProgress{}
}

// finish hands out the cut with its watermark.
func (r *reader) finish() (source.Cut, error) {
	cut := r.cut
	if r.digest != nil && cut.Records > 0 {
		if _, _ = r.digest.Write(cut.Data); r.perGroup { // where a group ends is part of the content
			_, _ = fmt.Fprint(r.digest, cut.Records)
		}
		r.at.Read, r.kept = r.digest.Sum64(), nil
	}
	if r.at.Recent != nil {
		r.kept = r.read
	}
	state, err := json.Marshal(r.at)
	cut.Line, cut.Progress = r.records+1, r.at.Groups
	r.records += int64(cut.Records)
	cut.Watermark = job.Watermark{Records: r.records, Done: r.ended && len(r.pending) == 0, State: state, Kept: r.kept}
	if cut.Watermark.Done && r.list != nil {
		cut.Notes = r.list.notes(r.at, r.plan.syntax.NullSafeEqual)
	}
	r.endSince(&cut)
	r.cut, r.kept = source.Cut{}, nil
	return cut, err
}

// withName puts the name of a source in front of an error, unless that is about the command.
func withName(name string, err error) error {
	if _, usage := errors.AsType[*job.UsageError](err); usage {
		return err
	}
	if errors.Is(err, source.ErrChanged) {
		return fmt.Errorf("%s %w", name, err)
	}
	return fmt.Errorf("%s: %w", name, err)
}
