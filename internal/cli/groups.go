package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// widestHelp is as long as a line reads well.
const widestHelp = 110

// helpWidth returns where help texts wrap.
func helpWidth() int { return min(cmp.Or(terminalWidth(), widestHelp), widestHelp) }

// groups is a command's flags under headings, in the order in which they were declared.
type groups struct {
	titles []string
	sets   map[string]*pflag.FlagSet
}

// group returns the flags under a heading.
func (g *groups) group(title string) *pflag.FlagSet {
	if g.sets[title] == nil {
		if g.sets == nil {
			g.sets = map[string]*pflag.FlagSet{}
		}
		g.titles = append(g.titles, title)
		g.sets[title] = pflag.NewFlagSet(title, pflag.ContinueOnError)
		g.sets[title].SortFlags = false
	}
	return g.sets[title]
}

func (g *groups) addTo(flags *pflag.FlagSet) {
	flags.SortFlags = false
	for _, title := range g.titles {
		flags.AddFlagSet(g.sets[title])
	}
}

// attach gives the flags to a command, and has its help show them under their headings.
func (g *groups) attach(cmd *cobra.Command) {
	g.addTo(cmd.Flags())
	cmd.SetUsageFunc(func(cmd *cobra.Command) error {
		var b strings.Builder
		fmt.Fprintf(&b, "Usage:\n  %s\n\nExamples:\n%s\n", cmd.UseLine(), cmd.Example)
		for _, title := range g.titles {
			fmt.Fprintf(&b, "\n%s:\n%s", title, g.sets[title].FlagUsagesWrapped(helpWidth()))
		}
		fmt.Fprintf(&b, "\nLogging:\n%s\n%s\n", cmd.InheritedFlags().FlagUsagesWrapped(helpWidth()), environmentHelp)
		_, err := fmt.Fprint(cmd.OutOrStderr(), b.String())
		return err
	})
}
