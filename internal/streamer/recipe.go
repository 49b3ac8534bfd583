package streamer

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
)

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

// recipeDigest is a digest of all that decides which rows a record gives, and what they do to the
// table. Ledgers keep it, so the same job must give the same digest in every release.
//
// The encoding and spellings are left out, since a message may ask for them in mid-job; each
// source's watermark covers them, and its format. A mode other than append also depends on which
// sources it has, and on their order.
func (j *Job) recipeDigest(code string) string {
	reading, function, target := j.spec.Reading, j.spec.Function, j.spec.Target
	firstSheet := "" // the others are sources of their own
	if len(reading.Sheets) > 0 {
		firstSheet = reading.Sheets[0]
	}
	parts := []string{
		string(target.Mode), strings.Join(target.Key, ","), encode(target.Map),
		fmt.Sprintf("%q", function.Set), function.Where, code, fmt.Sprint(function.PerGroup),
		reading.Delimiter, reading.Columns, reading.Record, firstSheet,
	}
	// --quote always changes no record: it only lets the job go on where it would stop.
	if reading.Quote == "none" || reading.Escape != "" || reading.HeaderLine > 0 {
		parts = append(parts, fmt.Sprint(reading.Quote == "none", reading.Escape, reading.HeaderLine))
	}
	if year := reading.Spelling.YearsFrom; year != 0 {
		parts = append(parts, fmt.Sprint("years from ", year))
	}
	if len(target.Vars)+len(target.OnMissing) > 0 {
		parts = append(parts, encode(target.Vars), encode(target.OnMissing))
	}
	parts = append(parts, otherTablesRecipe(target)...)
	if target.Mode != job.Append {
		for _, in := range j.inputs {
			parts = append(parts, cmp.Or(in.id.Path, in.id.Name))
		}
	}
	return digest(parts)
}

// encode spells pairs the same whatever their order on the command line.
func encode(pairs []job.Pair) string {
	var texts []string
	for _, p := range pairs {
		texts = append(texts, record.Fold(p.Column)+"="+p.Value)
	}
	slices.Sort(texts)
	return strings.Join(texts, "\x00")
}

func digest(parts []string) string {
	text, _ := json.Marshal(parts) // strings always encode
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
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

// errRecipe means that a source's committed rows were made in another way than this run's would be.
var errRecipe = errors.New("was begun with another function, mode or way of reading")

// checkRecipe returns an error if going on from a mark would mix this run's rows with rows made another way.
func (r *run) checkRecipe(in *input, from *mark, recipe string) error {
	flags := r.spec.Reading.Spelling
	// An append also minds rows that a stopped run of another mode left in place.
	hasRows := from.Records > 0 || r.spec.Target.Mode == job.Append && !from.Done && in.stored.recipe != ""
	differs := compareRecipes(in.stored.recipe, recipe).otherwise
	for _, s := range from.Spellings {
		differs = differs || flags.Contradicts(s)
	}
	if hasRows && differs {
		return fmt.Errorf("%s %w", in.name, errRecipe)
	}
	return nil
}
