// Package formats lists the formats. A new one is a folder beside this one, and a line in All. It may import
// job, source and the formats.
package formats

import (
	"fmt"
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/csv"
	"github.com/towline/towline/internal/source/json"
	"github.com/towline/towline/internal/source/lines"
	"github.com/towline/towline/internal/source/parquet"
	"github.com/towline/towline/internal/source/xlsx"
	"github.com/towline/towline/internal/source/xml"
)

// All are the formats of files.
var All = []source.Format{
	lines.Format{},
	csv.Format{},
	json.Format{Lines: true},
	json.Format{},
	xml.Format{},
	xlsx.Format{},
	parquet.Format{},
}

// Names returns the values of --format.
func Names() []string {
	var names []string
	for _, format := range All {
		names = append(names, format.Traits().Name)
	}
	return names
}

// Named returns the format of a name, or nil.
func Named(name string) source.Format {
	return first(func(t source.Traits) bool { return t.Name == name })
}

// ByExtension returns the format of files that have an extension, or nil.
func ByExtension(extension string) source.Format {
	return first(func(t source.Traits) bool { return slices.Contains(t.Extensions, extension) })
}

func first(matches func(source.Traits) bool) source.Format {
	for _, format := range All {
		if matches(format.Traits()) {
			return format
		}
	}
	return nil
}

// ByFlags returns the format of a file whose name does not tell it.
func ByFlags(flags job.Reading) source.Format {
	switch {
	case len(flags.Sheets) > 0:
		return xlsx.Format{}
	case flags.Record != "":
		return xml.Format{}
	case flags.Fields || flags.DescribesTable():
		return csv.Format{}
	}
	return lines.Format{}
}

// NewParser returns a parser for the cuts of a source that has this layout.
func NewParser(layout source.Layout) (source.Parser, error) {
	if layout.Parsed {
		return source.NewParsedParser(layout), nil
	}
	if layout.Format == source.Rows.Name {
		return source.NewRowsParser(layout), nil
	}
	if format := Named(layout.Format); format != nil {
		return format.NewParser(layout)
	}
	return nil, fmt.Errorf("cannot parse the format %q; run the same version of Towline everywhere", layout.Format)
}
