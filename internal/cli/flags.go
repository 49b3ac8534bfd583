package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/towline/towline/internal/options"
)

const environmentHelp = "Each flag can be set as TOWLINE_<FLAG>, as in TOWLINE_LOG_LEVEL; the flag wins."

// widestHelp is as long as a line reads well.
const widestHelp = 110

// helpWidth returns where help texts wrap.
func helpWidth() int { return min(cmp.Or(terminalWidth(), widestHelp), widestHelp) }

// addFlags gives a command a flag for each field of a struct of options. What a field holds is its default.
func addFlags(cmd *cobra.Command, flags *pflag.FlagSet, declared any) {
	flags.SortFlags = false
	for _, f := range options.Fields(declared) {
		if flag := flags.VarPF(f, f.Name, "", f.Help()); f.Type() == "bool" {
			flag.NoOptDefVal = "true"
		}
		if len(f.Choices) > 0 {
			// It fails only for a flag that already has its choices.
			_ = cmd.RegisterFlagCompletionFunc(f.Name,
				cobra.FixedCompletions(f.Choices, cobra.ShellCompDirectiveNoFileComp))
		}
		if f.Group != "" {
			cmd.SetUsageFunc(groupedUsage)
		}
	}
}

// withOptions returns a command that has a struct's options as its flags.
func withOptions(cmd *cobra.Command, declared any) *cobra.Command {
	addFlags(cmd, cmd.Flags(), declared)
	return cmd
}

// fieldsOf returns the options behind flags, which leaves out cobra's own.
func fieldsOf(flags *pflag.FlagSet) (fields []*options.Field) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if f, ok := flag.Value.(*options.Field); ok {
			fields = append(fields, f)
		}
	})
	return fields
}

// groupedUsage shows a command's flags under their headings.
func groupedUsage(cmd *cobra.Command) error {
	var titles []string
	groups := map[string]*pflag.FlagSet{}
	for _, f := range fieldsOf(cmd.Flags()) {
		title := cmp.Or(f.Group, "Logging")
		if groups[title] == nil {
			titles, groups[title] = append(titles, title), &pflag.FlagSet{}
		}
		groups[title].AddFlag(cmd.Flag(f.Name))
	}
	text := fmt.Sprintf("Usage:\n  %s\n\nExamples:\n%s\n", cmd.UseLine(), cmd.Example)
	for _, title := range titles {
		text += fmt.Sprintf("\n%s:\n%s", title, groups[title].FlagUsagesWrapped(helpWidth()))
	}
	_, err := fmt.Fprintf(cmd.OutOrStderr(), "%s\n%s\n", text, environmentHelp)
	return err
}
