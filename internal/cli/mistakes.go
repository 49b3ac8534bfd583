package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/options"
)

// explainFlag rewords an error of parsing the command line.
func explainFlag(cmd *cobra.Command, err error) error {
	if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return job.Usagef("--%s takes %s", bad.GetFlag().Name, bad.Unwrap())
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
	names := []string{"help"}
	for _, f := range fieldsOf(cmd.Flags()) {
		names = append(names, f.Name)
	}
	return job.Usagef("there is no flag %s%s%s", dashes, name, options.Suggest(names, name, "--"))
}
