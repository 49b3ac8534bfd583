package target

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// Create makes a missing table: like spec.Like if that is given, else from columns, with the scope
// and the key as its primary key. It then makes a missing change log. It is safe to repeat and to race,
// and leaves existing tables.
func Create(ctx context.Context, database *db.DB, spec job.Target, columns []column.Column, dryRun bool) (
	job.Created, error,
) {
	created, err := createTarget(ctx, database, spec, columns, dryRun)
	if err != nil || spec.Changes.Table == "" {
		return created, err
	}
	ddl, err := createLog(ctx, database, spec, created.Table.Stored(), dryRun)
	created.DDL = strings.Trim(created.DDL+";\n"+ddl, ";\n")
	return created, err
}

func createTarget(ctx context.Context, database *db.DB, spec job.Target, columns []column.Column, dryRun bool) (
	job.Created, error,
) {
	target, err := Describe(ctx, database, spec)
	if err != nil || target.Exists || spec.Discard {
		return job.Created{Table: target}, err
	}
	name, err := db.ParseName(spec.Table)
	if err != nil {
		return job.Created{}, err
	}
	statements := []string{""}
	if spec.Like != "" {
		statements, err = designLike(ctx, database, name, spec.Like)
	} else {
		var wanted db.NewTable
		if wanted, err = newTable(database, spec, name, columns); err == nil {
			target.Key = wanted.Key
			statements[0], target.Columns, err = database.Design(ctx, wanted)
		}
		if err == nil { // what does not suit it is refused before there is a table to be left behind
			d := db.Description{Columns: target.Columns, Storage: make([]db.Storage, len(target.Columns))}
			_, err = newTableCheck(database, spec, name, d).review(ctx, target)
		}
	}
	if err != nil {
		return job.Created{}, err
	}
	created := job.Created{Table: target, DDL: strings.Join(statements, ";\n")}
	if dryRun {
		return created, nil
	}
	if err := runDDL(ctx, database, name, statements); err != nil {
		return job.Created{}, err
	}
	created.Table, err = Describe(ctx, database, spec)
	return created, err
}

// newTable returns the table that a job wants for some columns.
func newTable(database *db.DB, spec job.Target, name db.Name, columns []column.Column) (db.NewTable, error) {
	t := db.NewTable{Name: name, Sequential: spec.ByLine, Guessed: spec.Guessed}
	if len(columns) == 0 {
		return t, job.Usagef("there is no table %s, and no fields to make it from: create it, "+
			"or name a model with --like",
			database.TableLabel(name))
	}
	columns, err := withMarkColumns(spec, columns)
	if err != nil {
		return t, err
	}
	for _, c := range columns {
		if err := db.CheckName(c.Name); err != nil {
			return t, fmt.Errorf("cannot make a column: %w; give it another name with --map", err)
		}
		t.Columns = append(t.Columns, column.Column{
			Name: c.Name, Type: c.Type, Nullable: c.Nullable || c.Default ||
				c.Generated, ZeroFill: c.ZeroFill, Seen: c.Seen,
		})
	}
	t.Key, err = newTableCheck(database, spec, name, db.Description{Columns: t.Columns}).key()
	for _, at := range t.Key {
		t.Columns[at].Nullable = false
	}
	return t, err
}

// CreateLike makes a missing table with the columns, indexes and checks of the table that model
// names, without its triggers. It is safe to repeat and to race.
func CreateLike(ctx context.Context, database *db.DB, name db.Name, model string) error {
	statements, err := designLike(ctx, database, name, model)
	if err != nil {
		return err
	}
	return runDDL(ctx, database, name, statements)
}

func designLike(ctx context.Context, database *db.DB, name db.Name, like string) ([]string, error) {
	model, err := db.ParseName(like)
	if err != nil {
		return nil, err
	}
	return database.DesignLike(ctx, name, model)
}

// runDDL uses a transaction, so that where the database allows it a table never exists without its indexes.
func runDDL(ctx context.Context, database *db.DB, name db.Name, statements []string) error {
	err := database.Transact(ctx, func(tx *db.Tx) error {
		d, err := database.DescribeIn(ctx, tx, name)
		for i := 0; i < len(statements) && err == nil && !d.Exists; i++ {
			_, err = tx.ExecContext(ctx, statements[i])
		}
		return err
	})
	if db.KindOf(err) == db.TooLarge { // the server's advice is to use TEXT, which the design has already done
		err = errors.New("a row cannot hold so many columns: create the table with those that you need")
	}
	if err != nil {
		return fmt.Errorf("create the table %s: %w", name, err)
	}
	return nil
}
