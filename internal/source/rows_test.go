package source

import (
	"bytes"
	"testing"

	"github.com/towline/towline/internal/record"
)

func TestRowsRejectWhatNoFunctionCouldTake(t *testing.T) {
	odd := []byte{0xff}
	data := AppendRow(nil, []record.Value{{Kind: record.Bytes, Data: odd}})
	data = AppendRow(data, []record.Value{{Kind: record.Text, Data: odd}})
	data = AppendRow(data, make([]record.Value, 2))
	records, err := NewRowsParser(Layout{Fields: []string{"a"}}).Parse(data, 7)
	if err != nil || len(records) != 3 {
		t.Fatalf("%d records: %v", len(records), err)
	}
	for i, want := range []string{"", "a holds text that is not UTF-8", "the row has 2 fields, and the header has 1"} {
		if r := records[i]; r.Reject != want || r.Line != int64(7+i) {
			t.Errorf("line %d is rejected with %q, want %q", r.Line, r.Reject, want)
		}
	}
}

func FuzzRows(f *testing.F) {
	f.Add([]byte{2, 2, 1, 'a', 1, 0})
	f.Add(bytes.Repeat([]byte{0xff}, 200))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, rest, err := ReadRow(nil, data); err == nil && len(rest) >= len(data) {
			t.Error("a row has no bytes")
		}
		row := AppendRow(nil, []record.Value{{Kind: record.Null}, {Kind: record.Bytes, Data: data}})
		values, rest, err := ReadRow(nil, row)
		if err != nil || len(rest) > 0 || values[0].Kind != record.Null || !bytes.Equal(values[1].Data, data) {
			t.Errorf("read back %v: %v", values, err)
		}
		if _, _, err := ReadRow(nil, row[:len(row)-1]); err == nil {
			t.Error("a row that is cut short is read")
		}
	})
}
