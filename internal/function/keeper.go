package function

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/record"
)

// keeper holds a program to job.Function's Keeps.
type keeper struct {
	names    []string
	from, to *record.Header
	width    int      // of to, which may grow
	places   [][2]int // of each kept field, in to and in from
}

func (k *keeper) check(file string, from *record.Record, rows []record.Record) error {
	for i := 0; i < len(rows) && k.names != nil; i++ {
		row := &rows[i]
		if row.Header != k.to || len(k.to.Fields) != k.width || from.Header != k.from {
			k.learn(from.Header, row.Header)
		}
		for _, at := range k.places {
			v := row.Value(at[0])
			if v.Kind != record.Absent && v.Kind != record.Null && (at[1] < 0 || !bytes.Equal(v.Data, from.Value(at[1]).Data)) {
				return fmt.Errorf("%s:%d: the program changed %s to %.80q, so the query, which reads the same table, could read that row again; "+
					"leave it as it is, or write to another table", file, from.Line, row.Header.Fields[at[0]].Name, v.Data)
			}
		}
	}
	return nil
}

func (k *keeper) learn(from, to *record.Header) {
	k.from, k.to, k.width, k.places = from, to, len(to.Fields), k.places[:0]
	for _, name := range k.names {
		named := func(f record.Field) bool { return record.Fold(f.Name) == record.Fold(name) }
		if at := slices.IndexFunc(to.Fields, named); at >= 0 {
			k.places = append(k.places, [2]int{at, slices.IndexFunc(from.Fields, named)})
		}
	}
}
