package job

import (
	"regexp"
	"slices"
	"strings"
)

// variablePrefix keeps a job, which may come over the network, from setting any variable that means something else.
const variablePrefix = "TOWLINE_VAR_"

var notInVariable = regexp.MustCompile(`[^\pL\pN]`)

// Constants returns the values of --scope and --var.
func (t Target) Constants() []Pair { return slices.Concat(t.Scope, t.Vars) }

// Environment returns the variables in which a program finds the constants.
func (t Target) Environment() (variables []string) {
	for _, p := range t.Constants() {
		name := strings.ToUpper(notInVariable.ReplaceAllString(p.Column, "_"))
		variables = append(variables, variablePrefix+name+"="+p.Value)
	}
	return variables
}
