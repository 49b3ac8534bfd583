package function

import (
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/towline/towline/internal/record"
)

// weights makes the rows of the main job.
type weights struct {
	row [1]record.Record
}

func newWeights() *weights {
	header := &record.Header{Fields: []record.Field{
		{Name: "file", Computed: true}, {Name: "line", Computed: true}, {Name: "weight", Computed: true},
	}}
	values := []record.Value{{Kind: record.Text}, {Kind: record.Number}, {Kind: record.Number}}
	return &weights{row: [1]record.Record{{Header: header, Values: values}}}
}

func (w *weights) of(file string, from *record.Record) []record.Record {
	v := w.row[0].Values
	v[0].Data = append(v[0].Data[:0], file...)
	v[1].Data = strconv.AppendInt(v[1].Data[:0], from.Line, 10)
	v[2].Data = strconv.AppendInt(v[2].Data[:0], int64(xxhash.Sum64(from.Value(0).Data)), 10)
	w.row[0].Line = from.Line
	return w.row[:]
}
