package row

import (
	"bytes"
	"reflect"
	"testing"
)

func TestRowsSurviveTheWire(t *testing.T) {
	cells := []Cell{{State: Absent}, {State: Null}, {Present, []byte{}}, {Present, bytes.Repeat([]byte{0xff}, 126)}}
	var encoded Cells
	for _, cell := range cells {
		encoded = encoded.Append(cell)
	}
	want := []Row{
		{Source: "a", Line: 1 << 40, Shard: "t_1", Cells: encoded},
		{Source: "a", Line: 1 << 40, More: true, Cells: encoded},
	}
	data := Append(Append(nil, &want[0]), &want[1])
	got, err := Decode(nil, data, "a", len(cells))
	if err != nil || !reflect.DeepEqual(got, want) || !reflect.DeepEqual(got[1].Cells.Split(nil), cells) {
		t.Fatalf("got %v, %v", got, err)
	}
	if _, err := Decode(nil, data, "a", len(cells)+1); err == nil {
		t.Error("rows of another width were taken")
	}
	if _, err := Decode(nil, data[:len(data)-1], "a", len(cells)); err == nil {
		t.Error("a cut row was taken")
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(Append(nil, &Row{Line: 3, Shard: "s", Cells: Cells(nil).Append(Cell{Present, []byte("x")})}), 1)
	f.Add(Append(nil, &Row{Cells: Cells("00")}), -1) // malformed cells have no width
	f.Fuzz(func(t *testing.T, data []byte, width int) {
		rows, _ := Decode(nil, data, "", width)
		for _, r := range rows {
			if n := len(r.Cells.Split(nil)); n != width {
				t.Fatalf("a row has %d cells, want %d", n, width)
			}
		}
	})
}
