package options

import (
	"regexp"
	"slices"
	"strings"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
)

var constantName = regexp.MustCompile(`^\pL[\pL\pN_]*$`)

// reservedNames mean something else in an expression.
var reservedNames = strings.Fields("old nil null true false and or not in if else let " +
	"matches contains startsWith endsWith")

// addGuards gives a target its constants, its check, its marks and its change log, and refuses those that
// do not go with its mode.
func (o Job) addGuards(t *job.Target) (err error) {
	t.Vars, t.OnMissing = o.Var.pairs("var", &err), o.OnMissing.pairs("on-missing", &err)
	t.Check, t.Changes.Table = o.Check, o.Changes
	switch {
	case err != nil:
		return err
	case t.Check != "" && t.Discard:
		return job.Usagef("--check judges rows, and --discard keeps none")
	case len(t.OnMissing) > 0 && t.Mode != job.Sync:
		return job.Usagef("--on-missing marks the rows that a sync would delete, so it needs --mode sync")
	case t.Changes.Table != "" && !t.Mode.Matches():
		return job.Usagef("--changes logs rows by their key, so it needs --mode upsert, update or sync")
	}
	for i, p := range t.Vars {
		sameName := func(q job.Pair) bool { return record.Fold(q.Column) == record.Fold(p.Column) }
		switch {
		case !constantName.MatchString(p.Column) || slices.Contains(reservedNames, p.Column):
			return job.Usagef("--var %s: a name is a letter, then letters, digits and _, "+
				"and no word that expressions use", p.Column)
		case slices.ContainsFunc(slices.Concat(t.Scope, t.Vars[:i]), sameName):
			return job.Usagef("--var %s: another --var or --scope has that name", p.Column)
		case strings.ContainsRune(p.Value, 0):
			return job.Usagef("--var %s: a value cannot hold a NUL", p.Column)
		}
	}
	return nil
}
