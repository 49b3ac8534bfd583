package options

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/kelseyhightower/envconfig"

	"github.com/towline/towline/internal/job"
)

// Prefix starts the name of each option's variable.
const Prefix = "TOWLINE_"

// FlagOf names a variable's flag, without dashes.
func FlagOf(variable string) string {
	return strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(variable, Prefix), "_", "-"))
}

// ReadEnvironment has envconfig fill the fields' structs. A field that was set keeps its value, and
// an empty variable counts as unset.
func ReadEnvironment(fields []*Field) error {
	var owners []any
	var read []*Field
	for _, f := range fields {
		if text, set := os.LookupEnv(f.Variable); set && (f.given || text == "") {
			// envconfig takes every variable that it finds, so these are hidden from it.
			_ = os.Unsetenv(f.Variable) // its name is valid
			defer os.Setenv(f.Variable, text)
		} else if set {
			read, owners = append(read, f), append(owners, f.owner)
		}
	}
	for _, owner := range slices.Compact(owners) {
		if bad, ok := errors.AsType[*envconfig.ParseError](envconfig.Process("", owner)); ok {
			// Its own message would print the value.
			f := read[slices.IndexFunc(read, func(f *Field) bool { return f.Variable == bad.KeyName })]
			return job.Usagef("%s takes %s", f.Variable, f.Set(bad.Value))
		}
	}
	for _, f := range read {
		if err := f.check(); err != nil {
			return job.Usagef("%s takes %s", f.Variable, err)
		}
	}
	return nil
}
