package options

import (
	_ "embed"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
)

// The declarations are embedded for their comments, which so serve both --help and Go's documentation.
var (
	//go:embed job.go
	jobSource string
	//go:embed commands.go
	commandsSource string

	declaration = regexp.MustCompile(`(?m)^type (\w+) struct|((?:^\t// .*\n)+)\t(\w+)`)
)

// comments maps a name such as Job.MaxDelete to that field's comment.
var comments = sync.OnceValue(func() map[string]string {
	found, owner := map[string]string{}, ""
	for _, m := range declaration.FindAllStringSubmatch(jobSource+commandsSource, -1) {
		if m[1] != "" {
			owner = m[1]
		}
		found[owner+"."+m[3]] = strings.Join(strings.Fields(strings.ReplaceAll(m[2], "\t// ", "")), " ")
	}
	return found
})

// Help returns the field's comment, with the formats filled in.
func (f *Field) Help() string {
	return strings.Replace(comments()[f.declared], "`FORMAT`", "`FORMAT`: "+strings.Join(f.Choices, ", "), 1)
}

// Suggest asks whether a misspelled name means one of the names, if any is near.
func Suggest(names []string, name, dashes string) string {
	// Cobra finds near names only among commands.
	commands := &cobra.Command{SuggestionsMinimumDistance: min(2, len(name)/2)}
	for _, known := range names {
		if known == name || !slices.Contains(names, name) {
			commands.AddCommand(&cobra.Command{Use: known, Run: func(*cobra.Command, []string) {}})
		}
	}
	near := commands.SuggestionsFor(name)
	if len(near) == 0 || name == "" {
		return ""
	}
	return "; did you mean " + dashes + strings.Join(near, " or "+dashes) + "?"
}
