package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/towline/towline/internal/job"
)

// explainFlag rewords an error of parsing the command line.
func explainFlag(cmd *cobra.Command, err error) error {
	if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return job.Usagef("--%s %s", bad.GetFlag().Name, wanted(err))
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	dashes, name := "--", unknown.GetSpecifiedName()
	if letters := unknown.GetSpecifiedShortnames(); letters != "" {
		dashes = "-"
		name, _, _ = strings.Cut(letters, "=")
	}
	return job.Usagef("there is no flag %s%s%s", dashes, name, suggest(cmd.Flags(), name, "--"))
}

// wanted says what a flag takes, given the error of setting it. It leaves out the value, which may
// be a secret in the wrong place.
func wanted(err error) string {
	bad, ok := errors.AsType[*pflag.InvalidValueError](err)
	if !ok {
		return err.Error()
	}
	switch bad.GetFlag().Value.Type() {
	case "bool":
		return "takes true or false"
	case "int", "int64":
		return "takes a whole number"
	case "float64":
		return "takes a number"
	case "duration":
		return "takes a time with its unit, such as 90s or 10m"
	}
	return "takes " + strings.TrimPrefix(bad.Unwrap().Error(), "want ")
}

// suggest asks whether a misspelled name means one of the flags, if any is near.
func suggest(flags *pflag.FlagSet, name, dashes string) string {
	// Cobra finds near names only among commands.
	names := &cobra.Command{SuggestionsMinimumDistance: min(2, len(name)/2)}
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Name == name || flags.Lookup(name) == nil {
			names.AddCommand(&cobra.Command{Use: f.Name, Run: func(*cobra.Command, []string) {}})
		}
	})
	near := names.SuggestionsFor(name)
	if len(near) == 0 || name == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %s%s?", dashes, strings.Join(near, " or "+dashes))
}
