package query

import (
	"context"
	"database/sql/driver"
	"fmt"
	"iter"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/zstd"

	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
)

const (
	// maxListBytes bounds the list of groups, which stays in memory.
	maxListBytes = 32 << 20
	// maxNamed is how many empty NULL groups a receipt names.
	maxNamed = 5
)

var (
	errLongList = fmt.Errorf("the list of groups is larger than the limit of %d MiB; "+
		"make the groups fewer and larger, or join the two queries and use --by", maxListBytes>>20)
	errLostList = changedError("its list of groups is not in the ledger")
)

// groupList is the rows of --query, each of which names a group.
type groupList struct {
	fields []field
	rows   []byte // in the Rows format
	count  int64
	shared []driver.Value // the parameters that come before a group's own
}

// fetch runs the query, and returns the list as the ledger keeps it.
func (l *groupList) fetch(ctx context.Context, s *session, q command) ([]byte, error) {
	err := s.each(ctx, q, l.fields, func(row []byte) error {
		if l.rows, l.count = append(l.rows, row...), l.count+1; len(l.rows) > maxListBytes {
			return errLongList
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	packer, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	if err != nil {
		return nil, err
	}
	return packer.EncodeAll(l.rows, nil), nil
}

// restore takes the list that an earlier run kept.
func (l *groupList) restore(kept []byte, at state) error {
	unpacker, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxListBytes))
	if err != nil {
		return err
	}
	defer unpacker.Close()
	if l.rows, err = unpacker.DecodeAll(kept, nil); err != nil || l.sum() != at.List {
		return errLostList
	}
	for _, values := range l.all() {
		if l.count++; len(values) != len(l.fields) {
			return changedError("--query has other columns now")
		}
	}
	return nil
}

func (l *groupList) sum() uint64 { return xxhash.Sum64(l.rows) }

// all yields each group's row and its values, which hold until the next.
func (l *groupList) all() iter.Seq2[[]byte, []record.Value] {
	return func(yield func([]byte, []record.Value) bool) {
		var values []record.Value
		for data := l.rows; len(data) > 0; {
			var rest []byte
			values, rest, _ = source.ReadRow(values[:0], data) // fetch wrote them, and restore checked their sum
			if !yield(data[:len(data)-len(rest)], values) {
				return
			}
			data = rest
		}
	}
}

func (l *groupList) args(values []record.Value) []driver.Value {
	args := slices.Clone(l.shared)
	for i, v := range values {
		args = append(args, parameter(&l.fields[i], v))
	}
	return args
}

// firstArgs returns parameters with which --each can be described.
func (l *groupList) firstArgs() []driver.Value {
	for _, values := range l.all() {
		if !hasNull(values) {
			return l.args(values)
		}
	}
	return append(slices.Clone(l.shared), make([]driver.Value, len(l.fields))...)
}

// parts yields the groups that are left.
func (l *groupList) parts(at state) iter.Seq[*part] {
	return func(yield func(*part) bool) {
		n, from := int64(0), at.partProgress
		for row, values := range l.all() {
			if n++; n <= at.Groups {
				continue
			}
			if !yield(&part{group: row, args: l.args(values), from: from}) {
				return
			}
			from = partProgress{}
		}
	}
}

// name spells a group for people, and reports whether any of its values is NULL.
func (l *groupList) name(group []byte) (name string, null bool) {
	values, _, _ := source.ReadRow(nil, group) // it came from all
	return describeRow(l.fields, values), hasNull(values)
}

func hasNull(values []record.Value) bool {
	return slices.ContainsFunc(values, func(v record.Value) bool { return v.Kind == record.Null })
}

// notes tells of the groups that gave no rows.
func (l *groupList) notes(at state, nullSafeEqual string) []string {
	if at.Empty == 0 {
		return nil
	}
	notes := []string{fmt.Sprintf("%s of %s groups gave no rows", humanize.Comma(at.Empty), humanize.Comma(l.count))}
	for _, name := range at.Named {
		notes = append(notes, fmt.Sprintf("the group %s gave no rows: = ? never matches NULL, and %s ? does",
			name, nullSafeEqual))
	}
	if more := at.Nulls - int64(len(at.Named)); more > 0 {
		notes = append(notes, fmt.Sprintf("%s more of the empty groups hold a NULL", humanize.Comma(more)))
	}
	return notes
}
