// Package function is what a worker does to a record: the line's weight, expressions, or the
// user's program. It may import job, record, column and source.
package function

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
)

// Function turns records into rows. One goroutine uses it.
type Function interface {
	// Apply calls emit once for each record, in order. Rows hold only during that call.
	// An error stops the job.
	Apply(ctx context.Context, file string, records []record.Record, emit func(from *record.Record, a Answer) error) error
	// Overhead is the part of the last Apply that did not depend on the number of records, such
	// as starting a program. An item should take several times as long.
	Overhead() time.Duration
	Close() error
}

// Answer is what became of one record. The zero Answer means that it was filtered.
type Answer struct {
	Rows   []record.Record
	Reject string
	// Used marks a record that has no rows of its own and yet was not filtered: it went into its
	// group's rows, or a program was run on it for its effects.
	Used bool
}

// New returns the function for one worker of a run. It starts no program before the first Apply.
func New(spec job.Function, target job.Target, _ zerolog.Logger) (Function, error) {
	if spec.Exec != "" || spec.Where != "" || len(spec.Set) > 0 {
		return nil, job.Usagef("this build has no --set, --where or --exec")
	}
	f := &builtin{}
	if target.Weights {
		f.weights = newWeights()
	}
	return f, nil
}

// Check finds what is wrong with a function before the job starts, and returns the header of its
// rows, or nil if only a program's answers can tell. With open, records name their own fields,
// so more may come than in has.
func Check(spec job.Function, target job.Target, in *record.Header, _ bool) (*record.Header, error) {
	if _, err := New(spec, target, zerolog.Nop()); err != nil {
		return nil, err
	}
	if target.Weights {
		return newWeights().row[0].Header, nil
	}
	return in, nil
}

type builtin struct{ weights *weights }

func (f *builtin) Apply(_ context.Context, file string, records []record.Record, emit func(*record.Record, Answer) error) error {
	for i := range records {
		from := &records[i]
		a := Answer{Reject: from.Reject}
		switch {
		case a.Reject != "":
		case f.weights != nil:
			a.Rows = f.weights.of(file, from)
		default:
			a.Rows = records[i : i+1]
		}
		if err := emit(from, a); err != nil {
			return err
		}
	}
	return nil
}

func (*builtin) Overhead() time.Duration { return 0 }
func (*builtin) Close() error            { return nil }
