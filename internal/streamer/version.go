package streamer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/function"
	"github.com/towline/towline/internal/job"
)

// findScripts settles the version of the run's scripts. If only the workers have those, it is the first
// worker's.
func (r *run) findScripts(ctx context.Context) error {
	spec, h := &r.spec.Function, r.hub
	if spec.Pure() {
		return nil
	}
	digest, complete := function.Scripts(spec.Code)
	if spec.Scripts = digest; complete || r.options.OwnWorkers || r.spec.DryRun && r.spec.Limit == 0 {
		return nil
	}
	h.enter(job.NoWorkers)
	defer h.enter(job.Starting)
	return h.await(ctx, func() bool {
		if h.callers.scripts != nil {
			spec.Scripts = *h.callers.scripts
		}
		return h.callers.scripts != nil
	})
}

// recipe is what the ledger stores of how a run makes its rows. For the user's code it adds the digest without
// that code, and the scripts' digest, so that a later run can tell whether only the code has changed.
func (j *Job) recipe() string {
	spec := j.spec.Function
	if spec.Pure() {
		return j.recipeDigest("")
	}
	code := spec.Code.Text
	if spec.Code.Kind != job.Exec {
		code = spec.Code.String()
	}
	return strings.Join([]string{j.recipeDigest(code), j.recipeDigest(""), spec.Scripts}, " ")
}

// recipeChange is how a stored recipe differs from a run's.
type recipeChange struct{ code, scripts, otherwise bool }

// compareRecipes takes a recipe of an earlier release, which has only its first part, to have the same scripts.
func compareRecipes(stored, own string) recipeChange {
	theirs, ours := strings.Split(stored, " "), strings.Split(own, " ")
	if len(theirs) < 3 || len(ours) < 3 {
		return recipeChange{otherwise: theirs[0] != ours[0]}
	}
	return recipeChange{
		code: theirs[0] != ours[0], otherwise: theirs[1] != ours[1],
		scripts: theirs[2] != ours[2] && theirs[2] != "" && ours[2] != "",
	}
}

// otherVersion says what made the job's rows, if not this run's code, and refuses to go on from those unless the
// user has said so. New records of a finished job may meet an edited script, as a new job's would.
func (r *run) otherVersion(opened job.Opened) (what string, refusal error) {
	var code, scripts, same bool
	own := r.recipe()
	for _, stored := range opened.Sources {
		if change := compareRecipes(stored.Recipe, own); stored.Watermark.Records > 0 {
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
	if !r.spec.AcceptChanges && (code || !opened.Finished) {
		refusal = r.refusal(fmt.Errorf("%s was begun with %s; --accept-changes goes on with this one, "+
			"and keeps the other's rows", r.Label, what))
	}
	return what, refusal
}

// checkVersion is for a run that goes on where an earlier one ended.
func (r *run) checkVersion(opened job.Opened) error {
	what, refusal := r.otherVersion(opened)
	if what != "" && refusal == nil && slices.ContainsFunc(r.inputs, func(in *input) bool { return !in.complete }) {
		r.hub.note("the job's earlier rows were made with " + what)
	}
	return refusal
}

// checkRetried is for a finished job whose rejects alone are to run again. A user who asks for that may have
// mended the script.
func (r *run) checkRetried(in *input, recipe string) error {
	change, asked := compareRecipes(in.stored.Recipe, recipe), r.spec.RetryRejects
	if in.from.Records > 0 && (change.scripts && !asked || change.code && (!asked || !r.spec.AcceptChanges)) {
		return fmt.Errorf("%s %w", in.name, errRecipe)
	}
	return r.checkRecipe(job.Progress{Watermark: in.from, Recipe: in.stored.Recipe}, recipe)
}
