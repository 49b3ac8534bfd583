package streamer

import (
	"context"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/plan"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/transform"
)

// laterKeys keeps a retry from overwriting a later record of a reject's key. It computes the keys as a
// worker would, but calls no program: it takes those of the records that the program gets. The ledger
// guards a job whose program has answered with others.
type laterKeys struct {
	transform  *transform.Transform
	identities *plan.Identities
	// doubted says that a record which was not rejected may all the same have given no row.
	doubted bool
	waiting map[string][]*rejected // by key, those that no other record has followed yet
}

// newLaterKeys returns nil if no record can overwrite another.
func (r *run) newLaterKeys(ctx context.Context) (_ *laterKeys, err error) {
	target, spec := r.spec.Target, r.spec.Function
	if !target.Keyed() || target.ByLine || len(r.table.Key) == 0 {
		return nil, nil
	}
	l := &laterKeys{waiting: map[string][]*rejected{}}
	if !spec.Pure() {
		spec = job.Function{Where: spec.Where}
		l.doubted = slices.ContainsFunc(r.inputs, func(in *input) bool { return in.stored.Doubted })
	}
	if l.transform, err = transform.New(spec, target, r.table); err != nil {
		return nil, err
	}
	l.identities, err = plan.NewIdentities(ctx, r.ask, r.table)
	return l, err
}

// see takes the job's next records, with the reject of each that has one.
func (l *laterKeys) see(ctx context.Context, file string, records []record.Record, rejects []*rejected) error {
	if l == nil || len(l.waiting) == 0 && !slices.ContainsFunc(rejects, func(r *rejected) bool { return r != nil }) {
		return nil
	}
	keys, err := l.transform.Keys(ctx, file, records)
	if err != nil {
		return err
	}
	identities, err := l.identities.Of(ctx, keys)
	for i, key := range identities {
		switch {
		case key == "":
		case rejects[i] != nil:
			rejects[i].fields = fieldsOf(&records[i])
			l.waiting[key] = append(l.waiting[key], rejects[i])
		default:
			l.follow(key, &records[i])
		}
	}
	return err
}

// follow settles the rejects that a record follows.
func (l *laterKeys) follow(key string, later *record.Record) {
	for _, earlier := range l.waiting[key] {
		earlier.fate = held
		if !l.doubted && earlier.fields == fieldsOf(later) {
			earlier.fate = overtaken
		}
	}
	delete(l.waiting, key)
}

func fieldsOf(r *record.Record) (sum uint64) {
	for i, v := range r.Values {
		if v.Kind != record.Absent {
			sum += xxhash.Sum64String(r.Header.Fields[i].Name)
		}
	}
	return sum
}
