// Package target checks and creates the user's tables, and is the only place that turns rows into
// SQL. It knows nothing of the ledger, and may import database, job, column, extsort, record and row.
package target

import (
	"cmp"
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
	server, err := database.Server(ctx)
	if err != nil || spec.Discard {
		return job.Table{Label: "nowhere"}, err
	}
	name, err := db.ParseName(spec.Table)
	if err != nil {
		return job.Table{}, err
	}
	target := job.Table{Label: label(server, name)}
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
	target.Exists = d.Exists || spec.Sharded()
	if !target.Exists && spec.Mode == job.Update {
		return job.Table{}, job.Usagef("there is no table %s to update: check its name, or use --mode upsert", target.Label)
	}
	if !d.Exists {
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
	rules, _ := json.Marshal([]any{d.Columns, d.Unique, d.Checks, d.ForeignKeys, d.Triggers}) // they always encode
	target.Digest = fmt.Sprintf("%.8x", sha256.Sum256(rules))
	target.Key, err = fit{db: database, spec: spec, name: name, label: label(server, name), Description: d}.check()
	return target, err
}

func label(server db.Server, name db.Name) string {
	if server.Flavor == db.SQLite {
		return name.Table
	}
	return cmp.Or(name.Schema, server.Schema) + "." + name.Table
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

// columnDenied is the error of a user who has a privilege on some columns, which may be all that the job needs.
const columnDenied = 1143

// checkPrivileges prepares the mode's statements, which makes the server check them, and runs none.
func checkPrivileges(ctx context.Context, database *db.DB, spec job.Target, name db.Name, d db.Description) error {
	at := slices.IndexFunc(d.Columns, func(c column.Column) bool { return !c.Generated })
	if database.IsSQLite() || d.View || at < 0 {
		return nil
	}
	table, first := name.SQL(), db.Quote(d.Columns[at].Name)
	for _, need := range []struct {
		needed    bool
		statement string
	}{
		{true, "SELECT " + first + " FROM " + table},
		{spec.Mode != job.Update, "INSERT INTO " + table + " (" + first + ") VALUES (?)"},
		{keyed(spec), "UPDATE " + table + " SET " + first + " = ? LIMIT 0"},
		{spec.Mode == job.Sync, "DELETE FROM " + table + " LIMIT 0"},
	} {
		if !need.needed {
			continue
		}
		stmt, err := database.PrepareContext(ctx, need.statement) //nolint:sqlclosecheck // closed at once
		if err == nil {
			err = stmt.Close()
		}
		if db.IsDenied(err) && db.Number(err) != columnDenied {
			return db.Explain(err)
		}
	}
	return nil
}
