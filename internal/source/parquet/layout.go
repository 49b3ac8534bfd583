package parquet

import (
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/document"
)

// layOut chooses the fields to read. The layout has those first, then the paths of --map that lead into them,
// and then the file's other fields, for which a row has no values.
func layOut(from *source.File, all []*node) (layout source.Layout, read []*node, inner int, err error) {
	var names []string
	for _, field := range all {
		names = append(names, field.Name)
	}
	paths := innerPaths(from.Flags.Paths, all)
	var unused []string
	if from.Evidence.Unused != nil {
		unused = from.Evidence.Unused(slices.Concat(names, paths))
	}
	var others []string
	for i, field := range all {
		// One column is read in any case, as a check on the number of rows.
		unique := !slices.Contains(names[:i], field.Name) && !slices.Contains(names[i+1:], field.Name)
		if unique && slices.Contains(unused, field.Name) && (len(read) > 0 || i < len(all)-1) {
			others = append(others, field.Name)
			continue
		}
		if field.hasVariant() {
			return layout, nil, 0, refusef("the field %s holds a VARIANT, which cannot be read; "+
				"write it as JSON, or load into a table that has no column for it", field.Name)
		}
		read = append(read, field)
		layout.Fields, layout.Columns = append(layout.Fields, field.Name), append(layout.Columns, field.column())
	}
	layout.Format, layout.Summary, layout.Paths = name, name, paths
	layout.Fields = slices.Concat(layout.Fields, paths, others)
	layout.Export.Extension = ".jsonl" // a record that has no text is quoted as JSON
	return layout, read, len(paths), nil
}

// innerPaths returns those of the names in --map that lead into a field which holds JSON.
func innerPaths(mapped []string, fields []*node) (paths []string) {
	for _, path := range document.NewFieldPaths(mapped) {
		isOwn := func(field *node) bool { return strings.EqualFold(field.Name, path.Name) }
		holds := func(field *node) bool {
			steps, inside := document.AfterStep(path.Steps, field.Name)
			return inside && steps != "" && field.column().Type.Kind == column.JSON
		}
		isInner := slices.ContainsFunc(fields, holds) && !slices.ContainsFunc(fields, isOwn)
		if isInner && !slices.Contains(paths, path.Name) {
			paths = append(paths, path.Name)
		}
	}
	return paths
}
