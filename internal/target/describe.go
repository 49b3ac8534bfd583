// Package target checks, creates and writes the user's tables. A pass (pass.go) is the write path: it looks rows up,
// plans, writes and finds the rejects. A Loader commits one pass for each batch, in order. Each file that is named
// fast_ holds one way to be faster, which never changes the result. review.go and others.go surround a pass, for jobs
// that need stored rows, or other tables.
//
// It knows nothing of the ledger, and may import column, db, extsort, formula, job, plan, record and row.
package target

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// Describe makes every check that can be made before the first write, and writes nothing.
// A sharded target counts as existing, since its tables appear as rows need them.
func Describe(ctx context.Context, database *db.DB, spec job.Target) (job.Table, error) {
	if _, err := database.Server(ctx); err != nil || spec.Discard {
		return job.Table{Label: "nowhere"}, err
	}
	name, err := db.ParseName(spec.Table)
	if err != nil {
		return job.Table{}, err
	}
	target := job.Table{}
	var d db.Description
	if spec.Sharded() {
		if _, err := shardPattern(name); err != nil {
			return job.Table{}, err
		}
		if spec.Like == "" {
			return job.Table{}, job.Usagef("the tables of %s need a model: name one with --like", spec.Table)
		}
	} else if d, err = database.Describe(ctx, name); err != nil {
		return job.Table{}, err
	}
	target.Label = database.TableLabel(d.Found(name))
	target.Exists = d.Exists || spec.Sharded()
	if !target.Exists && spec.Mode == job.Update {
		return job.Table{}, job.Usagef("there is no table %s to update: check its name, or use --mode upsert",
			target.Label)
	}
	if !d.Exists {
		if spec.Like == "" && len(spec.Lookups) > 0 || len(spec.Children) > 0 {
			return job.Table{}, job.Usagef("there is no table %s, and --lookup and --child need its foreign keys: "+
				"create it first", target.Label)
		}
		if spec.Like == "" {
			return target, nil
		}
		if name, d, err = describeModel(ctx, database, spec); err != nil {
			return job.Table{}, err
		}
	} else if err := checkPrivileges(ctx, database, spec, name, d); err != nil {
		return job.Table{}, fmt.Errorf("%s: %w", target.Label, err)
	}
	target.Columns, target.Guessed = d.Columns, d.Exists && d.Guessed
	if target.Guessed {
		target.Alter = job.AlterSyntax{Table: database.SQL(name), Quote: database.NameQuote, Retype: database.Retype}
	}
	target.Digest = addDigest("", d)
	check := newTableCheck(database, spec, name, d)
	if target.Key, err = check.run(); err != nil {
		return target, err
	}
	if target.Marks, err = check.review(ctx, target); err != nil {
		return target, err
	}
	err = check.addOthers(ctx, &target)
	return target, err
}

// addDigest adds a table's rules to a digest, which may be empty.
func addDigest(digest string, d db.Description) string {
	// They always encode.
	rules, _ := json.Marshal([]any{d.Columns, d.Unique, d.Checks, d.References != nil, d.Triggers})
	return fmt.Sprintf("%.8x", sha256.Sum256(append(rules, digest...)))
}

func describeModel(ctx context.Context, database *db.DB, spec job.Target) (db.Name, db.Description, error) {
	name, err := db.ParseName(spec.Like)
	if err != nil {
		return name, db.Description{}, err
	}
	d, err := database.Describe(ctx, name)
	if err == nil && !d.Exists {
		err = job.Usagef("--like: %s has no table %s that this user may see", database.Label(), name)
	}
	return name, d, err
}

// keyed reports whether rows are matched with the table's by key.
func keyed(spec job.Target) bool {
	return spec.Mode.Matches() || spec.Mode == job.Replace && len(spec.Key) > 0
}

func checkPrivileges(ctx context.Context, database *db.DB, spec job.Target, name db.Name, d db.Description) error {
	at := slices.IndexFunc(d.Columns, func(c column.Column) bool { return !c.Generated })
	if d.View || at < 0 {
		return nil
	}
	needs := db.Privileges{
		Insert: spec.Mode != job.Update, Update: keyed(spec),
		Delete: spec.Mode == job.Sync && len(spec.OnMissing) == 0, Swap: spec.Mode == job.Replace,
	}
	return database.CheckPrivileges(ctx, name, d.Columns[at].Name, needs)
}
