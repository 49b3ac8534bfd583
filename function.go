package towline

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/towline/towline/internal/cli"
	"github.com/towline/towline/internal/function/native"
	"github.com/towline/towline/internal/job"
)

// Function is a Go function with the name by which a job asks for it.
type Function struct{ code job.Code }

// Func returns a function that is called for each record, from several goroutines at once.
//
// A record reaches In, and Out becomes rows, as by encoding/json. In is a struct or a map, whose fields
// include _file and _line. A CSV file's values are all text, so tag a number with ",string". Out is a
// struct or a map for one row, a slice of those for several, or nil for none.
//
// An error rejects the record, unless it comes from [Retry]. So do a panic and the job's Timeout, which
// ends ctx.
//
// Change version whenever f would answer differently. Remembered answers of other versions are not used, a
// job that another version began does not go on unasked, and all of a job's workers must have the same.
func Func[In, Out any](name, version string, f func(ctx context.Context, record In) (Out, error)) Function {
	one := BatchFunc(name, version, func(ctx context.Context, records []In) ([]Out, error) {
		out, err := f(ctx, records[0])
		return []Out{out}, err
	})
	one.code.Go.TakesBatches = false
	return one
}

// BatchFunc is like [Func] for a function that takes up to the job's Batch records, and returns an answer
// for each, in their order. After an error the batch is called again in halves, until the record at fault
// is alone.
func BatchFunc[In, Out any](name, version string, f func(ctx context.Context, records []In) ([]Out, error)) Function {
	compiled := &job.GoFunction{Version: version, TakesBatches: true, Call: native.Typed(f)}
	return Function{job.Code{Kind: job.Go, Text: name, Go: compiled}}
}

// Retry returns an error that has a function's call made again, with a backoff, and not before after. While
// every call asks for that, as in an outage, the job waits and rejects nothing.
func Retry(why error, after time.Duration) error { return &native.RetryError{Err: why, After: after} }

// Worker is the whole of a program's main: it is the program `worker`, with its flags and variables, and
// also serves the functions. It does not return.
func Worker(functions ...Function) {
	codes, err := codesOf(functions)
	if err != nil {
		fmt.Fprintln(os.Stderr, "worker:", err)
		os.Exit(2)
	}
	os.Exit(cli.Main(cli.Worker(codes...), os.Args[1:]))
}

func codesOf(functions []Function) (codes []job.Code, err error) {
	for _, f := range functions {
		if f.code.Text == "" || slices.ContainsFunc(codes, func(c job.Code) bool { return c.Text == f.code.Text }) {
			return nil, job.Usagef("each function needs a name of its own, and %q is none", f.code.Text)
		}
		codes = append(codes, f.code)
	}
	return codes, nil
}
