package streamer

import (
	"reflect"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/function"
	"github.com/towline/towline/internal/mapping"
	"github.com/towline/towline/internal/record"
)

// unusedFields returns those of a source's fields that fill no column and that nothing else reads, so that a
// columnar file can leave them out. Where that cannot be told, it returns none.
func (r *run) unusedFields(fields []string) []string {
	table := r.currentTable()
	if !r.spec.Function.Pure() || len(table.Columns) == 0 {
		return nil
	}
	header := &record.Header{}
	for _, name := range fields {
		header.Fields = append(header.Fields, record.Field{Name: name})
	}
	header, errFunction := function.Check(r.spec.Function, r.spec.Target, header, false)
	mapper, errMapper := mapping.New(r.spec.Target, table)
	if errFunction != nil || errMapper != nil || header == nil {
		return nil // checkHeader reports it
	}
	unused, err := mapper.Check(header)
	if err != nil {
		return nil
	}
	named := slices.Concat(r.spec.Reading.Paths, namesRead(r.spec))
	return slices.DeleteFunc(unused, func(field string) bool {
		// A name may be a path that starts with the field.
		leadsTo := func(name string) bool { return strings.HasPrefix(record.Fold(name), record.Fold(field)) }
		return namesCurrency(field) || slices.ContainsFunc(named, leadsTo)
	})
}

// statedTypes returns the type of each field for which all sources that have it state the same one.
func (r *run) statedTypes() map[string]column.Type {
	stated := map[string]column.Type{}
	for _, in := range r.inputs {
		for _, name := range in.layout.Fields {
			var own column.Type
			named := func(c column.Column) bool { return c.Name == name }
			if at := slices.IndexFunc(in.layout.Columns, named); at >= 0 {
				own = in.layout.Columns[at].Type
			}
			if other, met := stated[record.Fold(name)]; met && !reflect.DeepEqual(own, other) {
				own = column.Type{}
			}
			stated[record.Fold(name)] = own
		}
	}
	return stated
}
