package postgres

import (
	"fmt"
	"reflect"
	"regexp"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
)

// Adapt screens the columns in which the server could round or cut a value without a word. Cells fit the job's
// types, so those are the ones of a shard that differs from its model, and the times that only the server parses.
func (*dialect) Adapt(t *db.Table) {
	var screened []int
	for at, s := range t.Storage {
		t.Readers = append(t.Readers, db.ColumnReader{SQL: t.Quoted[at], Decode: decode})
		if s.Type != nil && (isParsedTime(s) || !reflect.DeepEqual(*s.Type, t.Columns[at].Type)) {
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

func isParsedTime(s db.Storage) bool { return s.Cast == "interval" || s.Cast == "time with time zone" }

// secondsFraction matches the digits that count in 1:02:03.450, 3.45 seconds and PT3.45S.
var secondsFraction = regexp.MustCompile(`(?i)\.(\d*[1-9])0*\s*(?:$|[-+sz])`)

func checkCell(s db.Storage, cell []byte) error {
	if !isParsedTime(s) {
		_, _, err := s.Type.Cell(nil, record.Value{Kind: record.Bytes, Data: cell}, record.Spelling{Decimal: "."})
		return err
	}
	if found := secondsFraction.FindSubmatch(cell); found != nil && len(found[1]) > s.Type.Scale {
		return fmt.Errorf("%s has a finer fraction of a second than the column's %d digits", column.Show(cell),
			s.Type.Scale)
	}
	return nil
}
