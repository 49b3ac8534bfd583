package options

import (
	"cmp"
	"regexp"

	"github.com/towline/towline/internal/job"
)

const (
	// defaultRetries, with the backoff between them, lasts about three minutes.
	defaultRetries = 10
	// maxAtOnce bounds --in-flight and --batch, far above real use.
	maxAtOnce = 100_000
)

// addCode gives a function the user's code, and refuses options that do not go with it.
func (o Job) addCode(f *job.Function) error {
	codes, err := Worker{Exec: List{o.Exec}, Python: List{o.Python}}.Codes()
	if o.Function != "" {
		codes = append(codes, job.Code{Kind: job.Go, Text: o.Function})
	}
	f.InFlight, f.Batch, f.Remember = o.InFlight, o.Batch, o.Remember
	f.Retries = *cmp.Or(o.Retries, new(defaultRetries))
	needsCode := o.InFlight != 0 || o.Batch != 0 || o.Retries != nil || o.Remember ||
		o.Timeout != 0 || o.RestartAfter != 0 || o.MaxMemory != 0
	switch {
	case err != nil:
		return err
	case len(codes) == 0 && needsCode:
		return job.Usagef("--in-flight, --batch, --retries, --remember, --timeout, --restart-after and --max-memory " +
			"need --exec, --python or --function")
	case len(codes) == 0:
		f.Retries = 0
		return nil
	case len(codes) > 1:
		return job.Usagef("give only one of --exec, --python and --function")
	case o.Function != "" && (o.RestartAfter != 0 || o.MaxMemory != 0):
		return job.Usagef("--restart-after and --max-memory restart a process, and a Go function has none of its own")
	case min(f.InFlight, f.Batch) < 0 || max(f.InFlight, f.Batch) > maxAtOnce:
		return job.Usagef("--in-flight and --batch must be from 1 to %d", maxAtOnce)
	case f.Retries < 0:
		return job.Usagef("--retries cannot be negative")
	case o.PerGroup && (f.Batch > 0 || f.InFlight > 0 && o.Exec != ""):
		return job.Usagef("--per-group gives a process one group, so it takes no --batch, nor --in-flight with --exec")
	case f.InFlight > 0 && f.InFlight < f.Batch:
		return job.Usagef("--in-flight counts records, so it must be at least --batch; %d allows %d batches at once",
			f.InFlight*f.Batch, f.InFlight)
	}
	f.Code = codes[0]
	return nil
}

var pythonFunction = regexp.MustCompile(`^.+:[\pL_][\pL\pN_]*$`)

// Codes returns the code that the worker may run. An empty value names none.
func (o Worker) Codes() (codes []job.Code, err error) {
	for _, text := range o.Exec {
		if text != "" {
			codes = append(codes, job.Code{Kind: job.Exec, Text: text})
		}
	}
	for _, text := range o.Python {
		if text == "" {
			continue
		}
		if !pythonFunction.MatchString(text) {
			return nil, job.Usagef("--python takes FILE:FUNCTION, such as enrich.py:enrich")
		}
		codes = append(codes, job.Code{Kind: job.Python, Text: text})
	}
	return codes, nil
}
