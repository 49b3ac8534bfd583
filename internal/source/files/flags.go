package files

import (
	"cmp"
	"slices"
	"strings"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/cutter"
	"github.com/towline/towline/internal/source/formats"
)

// checkFlags refuses a wrong value in a flag that says how to read files.
func checkFlags(flags job.Reading) error {
	if flags.Format != "" && formats.Named(flags.Format) == nil {
		return job.Usagef("--format %q is not one of %s", flags.Format, strings.Join(formats.Names(), ", "))
	}
	err := cutter.CheckEncoding(flags.Encoding)
	for _, format := range formats.All {
		err = cmp.Or(err, format.CheckFlags(flags))
	}
	return err
}

// checkFlagsUsed refuses a flag that is for none of the sources' formats.
func checkFlagsUsed(flags job.Reading, sources []source.Source) error {
	for _, flag := range []struct {
		name  string
		given bool
	}{
		{"--delimiter", flags.Delimiter != ""},
		{"--quote", flags.Quote != ""},
		{"--escape", flags.Escape != ""},
		{"--columns", flags.Columns != ""},
		{"--header-line", flags.HeaderLine > 0},
		{"--sheet", len(flags.Sheets) > 0},
		{"--record", flags.Record != ""},
	} {
		uses := func(s source.Source) bool { return s.Traits().Uses(flag.name) }
		if flag.given && !slices.ContainsFunc(sources, uses) {
			return job.Usagef("%s is for %s, and %s is read as %s; leave it out, or name the real format with --format",
				flag.name, formatsUsing(flag.name), sources[0].ID().Name, sources[0].Traits().Name)
		}
	}
	return nil
}

func formatsUsing(flag string) string {
	var labels []string
	for _, format := range formats.All {
		if traits := format.Traits(); traits.Uses(flag) {
			labels = append(labels, traits.Label)
		}
	}
	return strings.Join(slices.Compact(labels), " and ")
}
