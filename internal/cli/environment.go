package cli

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/kelseyhightower/envconfig"
	"github.com/spf13/pflag"

	"github.com/towline/towline/internal/job"
)

const environmentHelp = "Each flag can be set as TOWLINE_<FLAG>, as in TOWLINE_LOG_LEVEL; the flag wins."

// variable names a flag's environment variable.
func variable(flag string) string {
	return "TOWLINE_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// applyEnvironment sets each flag that was not given from its variable. An empty variable counts
// as unset, and one for a flag that repeats holds a value on each line.
//
// envconfig reads into a struct made from the flags, so that each is declared once. Its fields
// are strings, since envconfig would print a value that it cannot parse.
func applyEnvironment(flags *pflag.FlagSet) error {
	var unset []*pflag.Flag
	var fields []reflect.StructField
	flags.VisitAll(func(f *pflag.Flag) {
		if !f.Changed && f.Name != "help" && f.Name != "version" {
			unset = append(unset, f)
			fields = append(fields, reflect.StructField{
				Name: variable(f.Name), Type: reflect.TypeFor[string](),
				Tag: reflect.StructTag(fmt.Sprintf("envconfig:%q", variable(f.Name))),
			})
		}
	})
	values := reflect.New(reflect.StructOf(fields))
	if err := envconfig.Process("", values.Interface()); err != nil {
		return err
	}
	for i, f := range unset {
		text := values.Elem().Field(i).String()
		if text == "" {
			continue
		}
		texts := []string{text}
		if _, repeats := f.Value.(pflag.SliceValue); repeats {
			texts = strings.Split(strings.TrimSpace(text), "\n")
		}
		for _, text := range texts {
			if err := flags.Set(f.Name, text); err != nil {
				return job.Usagef("%s %s", variable(f.Name), wanted(err))
			}
		}
	}
	return nil
}
