package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/towline/towline/internal/job"
)

// choice is a flag's value out of a few, in any letter case.
type choice struct {
	value   string
	choices []string
}

func newChoice(value string, choices ...string) *choice { return &choice{value, choices} }

func (c *choice) String() string { return c.value }
func (*choice) Type() string     { return "choice" }

func (c *choice) Set(text string) error {
	text = strings.ToLower(text)
	if !slices.Contains(c.choices, text) {
		return fmt.Errorf("want one of %s", strings.Join(c.choices, " "))
	}
	c.value = text
	return nil
}

// completeChoices has shells offer the choices of a command's flags, and of its subcommands'.
func completeChoices(cmd *cobra.Command) {
	offer := func(f *pflag.Flag) {
		if c, ok := f.Value.(*choice); ok {
			// It fails only for a flag that already has its choices.
			_ = cmd.RegisterFlagCompletionFunc(f.Name, cobra.FixedCompletions(c.choices, cobra.ShellCompDirectiveNoFileComp))
		}
	}
	cmd.Flags().VisitAll(offer)
	cmd.PersistentFlags().VisitAll(offer)
	for _, sub := range cmd.Commands() {
		completeChoices(sub)
	}
}

// size is a flag's number of bytes, such as 64MiB.
type size int64

func (*size) Type() string { return "SIZE" }

func (s *size) String() string {
	if *s == 0 {
		return ""
	}
	return strings.ReplaceAll(humanize.IBytes(uint64(*s)), " ", "")
}

func (s *size) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes == 0 || bytes > math.MaxInt64 {
		return errors.New("want a size such as 512MB")
	}
	*s = size(bytes)
	return nil
}

// pairs parses a repeated flag's COLUMN=VALUE.
func pairs(flag string, texts []string) ([]job.Pair, error) {
	var parsed []job.Pair
	for _, text := range texts {
		column, value, found := strings.Cut(text, "=")
		if column = strings.TrimSpace(column); !found || column == "" {
			return nil, job.Usagef("--%s %q: want a column, =, and what it gets", flag, text)
		}
		parsed = append(parsed, job.Pair{Column: column, Value: value})
	}
	return parsed, nil
}

// names splits a flag's list of columns.
func names(texts []string) (list []string) {
	for _, text := range texts {
		for name := range strings.SplitSeq(text, ",") {
			if name = strings.TrimSpace(name); name != "" {
				list = append(list, name)
			}
		}
	}
	return list
}
