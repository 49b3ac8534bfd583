package streamer

import (
	"context"
	"fmt"

	"github.com/towline/towline/internal/function"
	"github.com/towline/towline/internal/job"
)

// findScripts settles the version of the run's scripts. If only the workers have those, it is the first
// worker's.
func (r *run) findScripts(ctx context.Context) error {
	spec, c := &r.spec.Function, r.coord
	if spec.Pure() {
		return nil
	}
	digest, complete := function.Scripts(spec.Code)
	if spec.Scripts = digest; complete || r.options.OwnWorkers || r.spec.DryRun && r.spec.Limit == 0 {
		return nil
	}
	c.enter(job.NoWorkers)
	defer c.enter(job.Starting)
	return c.await(ctx, func() bool {
		if c.callers.scripts != nil {
			spec.Scripts = *c.callers.scripts
		}
		return c.callers.scripts != nil
	})
}

// otherVersion says what made the job's rows, if not this run's code, and refuses to go on from those unless the
// user has said so. New records of a finished job may meet an edited script, as a new job's would.
func (r *run) otherVersion() (what string, refusal error) {
	var code, scripts, same bool
	own := r.recipe()
	for _, in := range r.inputs {
		if change := compareRecipes(in.stored.recipe, own); in.stored.Records > 0 {
			code, scripts, same = code || change.code, scripts || change.scripts, same || change == recipeChange{}
		}
	}
	switch {
	case code:
		what = "another function"
	case scripts && !same: // otherwise a run of this version has gone on from the others before
		what = "another version of its script"
	default:
		return "", nil
	}
	if !r.spec.AcceptChanges && (code || !r.opened.Finished) {
		refusal = r.refusal(fmt.Errorf("%s was begun with %s; --accept-changes goes on with this one, "+
			"and keeps the other's rows", r.Label, what))
	}
	return what, refusal
}

// checkVersion is for a run that goes on where an earlier one ended.
func (r *run) checkVersion() error {
	what, refusal := r.otherVersion()
	if what != "" && refusal == nil && !r.allComplete() {
		r.notes.add("the job's earlier rows were made with " + what)
	}
	return refusal
}

// checkRetried is for a finished job whose rejects alone are to run again. A user who asks for that may have
// mended the script.
func (r *run) checkRetried(in *input, recipe string) error {
	change, asked := compareRecipes(in.stored.recipe, recipe), r.spec.RetryRejects
	if in.from.Records > 0 && (change.scripts && !asked || change.code && (!asked || !r.spec.AcceptChanges)) {
		return fmt.Errorf("%s %w", in.name, errRecipe)
	}
	return r.checkRecipe(in, in.from, recipe)
}
