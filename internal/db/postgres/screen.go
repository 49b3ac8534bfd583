package postgres

import (
	"reflect"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
)

// Adapt screens the columns in which the server could round or cut a value without a word. Cells fit the job's
// types, so those are the ones of a shard that differs from its model.
func (*dialect) Adapt(t *db.Table) {
	var screened []int
	for at, s := range t.Storage {
		t.Readers = append(t.Readers, db.ColumnReader{SQL: t.Quoted[at], Decode: decode})
		if s.Type != nil && !reflect.DeepEqual(*s.Type, t.Columns[at].Type) {
			screened = append(screened, at)
		}
	}
	if screened == nil {
		return
	}
	t.Screen = func(cells []row.Cell) string {
		for _, at := range screened {
			if cells[at].State != row.Present {
				continue
			}
			if err := checkCell(t.Storage[at], cells[at].Data); err != nil {
				return t.Columns[at].Name + " " + err.Error()
			}
		}
		return ""
	}
}

func checkCell(s db.Storage, cell []byte) error {
	_, _, err := s.Type.Cell(nil, record.Value{Kind: record.Bytes, Data: cell}, record.Spelling{Decimal: "."})
	return err
}
