package formula

import (
	"errors"
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
)

// constantOf returns the value that some pairs give a name. Like a field's, its text is a number or a date
// according to its use. It is not spelled as the source is.
func constantOf(pairs []job.Pair, name string) (v value, found bool) {
	i := slices.IndexFunc(pairs, func(p job.Pair) bool { return sameName(p.Column, name) })
	if i < 0 {
		return value{}, false
	}
	return value{kind: untyped, data: []byte(pairs[i].Value), spelling: plain}, true
}

func isField(r *reference) bool { return r.scope.kind == null }

// OnMissing evaluates a pair of --on-missing, which has no record. varies says that the result may be another
// in the job's next run.
func OnMissing(pair job.Pair, target job.Target) (v record.Value, varies bool, err error) {
	f, e := &Formula{target: target, from: &record.Record{Header: &record.Header{}}}, &expression{}
	f.visit(f.from)
	err = f.compile(e, pair.Value)
	if err == nil && (f.placed || slices.ContainsFunc(e.references, isField)) {
		err = errors.New("a missing row has no fields: use a number, text in quotes, now() or a --var")
	}
	if err == nil {
		v = f.store(e.run())
		err = f.err
	}
	if err != nil {
		return v, false, job.Usagef("--on-missing '%s=%s': %v", pair.Column, pair.Value, err)
	}
	return v, f.varies, nil
}
