package function

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/towline/towline/internal/function/formula"
	"github.com/towline/towline/internal/record"
)

const weightName = "weight"

// weights makes the rows of the main job. Each holds until the next is made.
type weights struct {
	header *record.Header
	values [3]record.Value
	digits []byte
	row    [1]record.Record
}

func newWeights() *weights {
	w := &weights{header: &record.Header{Fields: []record.Field{
		{Name: "file", Computed: true}, {Name: "line", Computed: true}, {Name: weightName, Computed: true},
	}}}
	w.values[0].Kind, w.values[1].Kind = record.Text, record.Number
	w.row[0] = record.Record{Header: w.header, Values: w.values[:]}
	return w
}

func (w *weights) with(file string, from *record.Record, weight record.Value) []record.Record {
	w.values[0].Data = append(w.values[0].Data[:0], file...)
	w.values[1].Data = strconv.AppendInt(w.values[1].Data[:0], from.Line, 10)
	w.values[2], w.row[0].Line = weight, from.Line
	return w.row[:]
}

func (w *weights) ofLine(file string, from *record.Record) []record.Record {
	w.digits = strconv.AppendInt(w.digits[:0], formula.Weight(from.Value(0).Data), 10)
	return w.with(file, from, record.Value{Kind: record.Number, Data: w.digits})
}

// ofAnswer takes the weight from the rows that a program answered.
func (w *weights) ofAnswer(file string, from *record.Record, rows []record.Record) ([]record.Record, error) {
	weight := weightOf(&rows[0])
	if weight.Kind == record.Absent || len(rows) > 1 {
		return nil, fmt.Errorf("%s:%d: the program's answer is not a weight: answer an integer, "+
			"or name a table for its rows with --table",
			file, from.Line)
	}
	return w.with(file, from, weight), nil
}

// placed reports whether a row names a file and a line of its own.
func placed(row *record.Record) bool {
	has := func(name string) bool {
		i := slices.IndexFunc(row.Header.Fields, func(f record.Field) bool { return f.Name == name })
		return i >= 0 && row.Value(i).Kind != record.Absent
	}
	return has("file") && has("line")
}

// weightOf prefers the weight that --set computed to the one that was answered.
func weightOf(row *record.Record) record.Value {
	fields := row.Header.Fields
	i := slices.IndexFunc(fields, func(f record.Field) bool { return f.Computed && f.Name == weightName })
	if i < 0 {
		i = slices.IndexFunc(fields, func(f record.Field) bool { return f.Name == weightName })
	}
	if i < 0 {
		return record.Value{Kind: record.Absent}
	}
	return row.Value(i)
}
