package retry

import (
	"context"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/towline/towline/internal/plan"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/transform"
)

// LaterKeys keeps a retry from overwriting a later record of a reject's key. It computes the keys as a
// worker would, but calls no program: it takes those of the records that the program gets. The ledger
// guards a job whose program has answered with others.
type LaterKeys struct {
	transform  *transform.Transform
	identities *plan.Identities
	doubted    bool
	waiting    map[string][]*Record // by key, those that no other record has followed yet
}

// NewLaterKeys takes a pure transform that gives the records' keys, and how the table compares those. doubted says
// that a record which was not rejected may all the same have given no row.
func NewLaterKeys(t *transform.Transform, identities *plan.Identities, doubted bool) *LaterKeys {
	return &LaterKeys{transform: t, identities: identities, doubted: doubted, waiting: map[string][]*Record{}}
}

// See takes the job's next records, with what Spool.Pick made of each. A nil LaterKeys sees nothing.
func (l *LaterKeys) See(ctx context.Context, file string, records []record.Record, rejects []*Record) error {
	if l == nil || len(l.waiting) == 0 && !slices.ContainsFunc(rejects, func(r *Record) bool { return r != nil }) {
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

// follow sets the fate of the rejects that have the key of a later record.
func (l *LaterKeys) follow(key string, later *record.Record) {
	for _, earlier := range l.waiting[key] {
		earlier.Fate = Held
		if !l.doubted && earlier.fields == fieldsOf(later) {
			earlier.Fate = Overtaken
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
