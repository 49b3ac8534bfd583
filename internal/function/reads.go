package function

import (
	"github.com/towline/towline/internal/function/formula"
	"github.com/towline/towline/internal/job"
)

// Reads returns the names by which --where and --set use fields. It returns none for expressions
// that Check refuses.
func Reads(spec job.Function, target job.Target) []string {
	f, err := formula.Compile(spec.Where, spec.Set, target.Map)
	if err != nil {
		return nil
	}
	return f.Reads()
}
