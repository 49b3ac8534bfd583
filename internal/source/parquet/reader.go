package parquet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math/bits"
	"os"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
)

// state is the Watermark.State of a Parquet file. Its Hash is that of the footer, by which a file that was
// moved is found without reading it.
type state struct {
	source.FileState
	// Rows is a hash of the committed rows, as far as the job reads them.
	Rows string `json:"rows"`
	// Version is the File.Version in which they were. While that stays, they need not be read again.
	Version string `json:"version,omitempty"`
}

// reader cuts a Parquet file.
type reader struct {
	from    *source.File
	file    *file
	layout  source.Layout
	decoder *rowDecoder
	total   int64 // rows in the file

	records int64  // that were cut
	sum     uint64 // state.Rows
	pending []byte // rows that were decoded and not cut
	ends    []int  // where each of those ends
	err     error  // after which the columns may stand at different rows
}

func (r *reader) open() error {
	if err := r.file.open(); err != nil {
		return err
	}
	meta := r.file.Metadata()
	for _, group := range meta.RowGroups {
		if r.total += group.NumRows; group.NumRows < 0 || r.total < 0 {
			return errUneven
		}
	}
	if r.total != meta.NumRows {
		return errUneven
	}
	all, err := topNodes(meta.Schema)
	if err != nil {
		return err
	}
	layout, fields, inner, err := layOut(r.from, all)
	if err != nil {
		return err
	}
	r.layout, r.decoder = layout, newRowDecoder(r.file, fields, inner)
	r.sum = xxhash.Sum64String(fmt.Sprintf("%q", layout.Fields[:len(fields)]))
	return r.resume(r.from.From)
}

// resume passes over the committed rows. Unless the file is the very same, it checks them.
func (r *reader) resume(from job.Watermark) error {
	if from.Records == 0 {
		return nil
	}
	var committed state
	_ = json.Unmarshal(from.State, &committed) // any other state has no Rows
	sum, err := strconv.ParseUint(committed.Rows, 16, 64)
	switch {
	case err != nil:
		return fmt.Errorf("%w: its watermark is not that of a Parquet file", source.ErrChanged)
	case from.Records > r.total:
		return fmt.Errorf("%w: it has %d records, and %d were committed", source.ErrChanged, r.total, from.Records)
	case committed.Version != "" && committed == r.stateAt(sum):
		r.records, r.sum, r.decoder.skip = from.Records, sum, from.Records
		return nil
	}
	for ; r.records < from.Records; r.records++ {
		if r.pending, err = r.decoder.appendRow(r.pending[:0]); err != nil {
			return err
		}
		r.hash(r.pending)
	}
	if r.pending = r.pending[:0]; r.sum != sum {
		return fmt.Errorf("%w: its first %d records are not those that were committed", source.ErrChanged, from.Records)
	}
	return nil
}

func (r *reader) stateAt(sum uint64) state {
	footer := source.FileState{Hash: source.HashText(r.file.footerHash)}
	return state{FileState: footer, Rows: source.HashText(sum), Version: r.from.Version}
}

// hash adds a row to the sum, in a way that can go on from the sum alone.
func (r *reader) hash(row []byte) {
	const odd = 0x9e3779b97f4a7c15
	r.sum = bits.RotateLeft64(r.sum*odd, 31) ^ xxhash.Sum64(row)
}

func (r *reader) Layout() source.Layout { return r.layout }

func (r *reader) Sample(ctx context.Context) (source.Cut, error) {
	return r.peek(ctx, source.SampleLimit)
}

// peek returns the next rows without using them up.
func (r *reader) peek(ctx context.Context, limit source.Limit) (source.Cut, error) {
	if r.err != nil {
		return source.Cut{}, r.err
	}
	r.err = r.file.guard(ctx, func() (err error) {
		for err == nil && r.wantsRow(limit) {
			r.pending, err = r.decoder.appendRow(r.pending)
			r.ends = append(r.ends, len(r.pending))
		}
		return err
	})
	if r.err != nil || len(r.ends) == 0 {
		return source.Cut{Line: r.records + 1}, r.err
	}
	fitting, _ := slices.BinarySearch(r.ends, limit.Bytes+1)
	count := max(min(fitting, limit.Records), 1)
	return source.Cut{Data: bytes.Clone(r.pending[:r.ends[count-1]]), Line: r.records + 1, Records: count}, nil
}

// wantsRow reports whether the file has another row, and the pending ones leave room for it.
func (r *reader) wantsRow(limit source.Limit) bool {
	hasRoom := len(r.ends) == 0 || len(r.ends) < limit.Records && len(r.pending) < limit.Bytes
	return hasRoom && r.records+int64(len(r.ends)) < r.total
}

func (r *reader) Cut(ctx context.Context, limit source.Limit) (source.Cut, error) {
	cut, err := r.peek(ctx, limit)
	if err != nil {
		return source.Cut{}, err
	}
	start := 0
	for _, end := range r.ends[:cut.Records] {
		r.hash(cut.Data[start:end])
		start = end
	}
	r.records += int64(cut.Records)
	r.pending, r.ends = slices.Delete(r.pending, 0, start), slices.Delete(r.ends, 0, cut.Records)
	for i := range r.ends {
		r.ends[i] -= start
	}

	cut.Progress = int64(float64(r.from.Size()) * (float64(r.records+1) / float64(r.total+1)))
	cut.Watermark = job.Watermark{
		Records: r.records, Done: r.records == r.total, Path: r.from.ID.Path, Moved: r.from.From.Moved,
	}
	cut.Watermark.State, _ = json.Marshal(r.stateAt(r.sum)) // strings always encode
	if r.records > 0 {
		cut.Watermark.Head = source.HashText(r.file.footerHash)
	}
	return cut, nil
}

func (r *reader) HashesAt(_ context.Context, number int64, _ bool) (iter.Seq[uint64], error) {
	return func(yield func(uint64) bool) {
		if number <= r.total {
			yield(r.file.footerHash)
		}
	}, nil
}

func (r *reader) Close() error {
	if r.decoder != nil {
		r.decoder.close()
	}
	if err := r.file.content.Close(); !errors.Is(err, os.ErrClosed) { // as it is after the end of a ctx
		return err
	}
	return nil
}
