package function

import (
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/function/call"
	"github.com/towline/towline/internal/function/native"
	"github.com/towline/towline/internal/function/program"
	"github.com/towline/towline/internal/job"
)

// Scripts returns a digest of the scripts that the code names, as this machine has them, or "" if it has
// none. complete is false if one seems to be missing. A Go function's version stands for its script.
func Scripts(code job.Code) (digest string, complete bool) {
	switch {
	case code.Kind != job.Go:
		return program.Scripts(code)
	case code.Go == nil:
		return "", false
	}
	return fmt.Sprintf("%016x", xxhash.Sum64String(code.Go.Version)), true
}

// Version names all that decides what the code answers for a record: the code, its scripts' content and the
// job's constants.
func Version(spec job.Function, target job.Target) string {
	text := spec.Code.Text
	if spec.Code.Kind == job.Python && spec.Scripts != "" {
		_, text = spec.Code.PythonFunction() // the file may be named from anywhere
	}
	constants := slices.Sorted(slices.Values(target.Environment()))
	return fmt.Sprintf("%q %q %q %q %t %t",
		spec.Code.Kind, text, spec.Scripts, constants, spec.PerGroup, target.Discard)
}

// Copies returns what makes the copies of a job's code, of which n may run at once. advise hears how
// the code could be faster.
func Copies(spec job.Function, target job.Target, n int, log zerolog.Logger, advise func(string)) func() call.Function {
	if spec.Code.Kind == job.Go {
		return func() call.Function { return native.Copy{Spec: spec, Discard: target.Discard, Log: log} }
	}
	options := program.Options{Spec: spec, Discard: target.Discard, Copies: n, Log: log, Advise: advise}
	options.Environment = target.Environment()
	return program.New(options).NewCopy
}
