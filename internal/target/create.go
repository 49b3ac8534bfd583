package target

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
)

// Create makes a missing table: like spec.Like if that is given, else from columns, with the scope
// and the key as its primary key. It is safe to repeat and to race, and leaves an existing table.
func Create(ctx context.Context, database *db.DB, spec job.Target, columns []column.Column, dryRun bool) (job.Created, error) {
	target, err := Describe(ctx, database, spec)
	if err != nil || target.Exists || spec.Discard {
		return job.Created{Table: target}, err
	}
	server, err := database.Server(ctx)
	if err != nil {
		return job.Created{}, err
	}
	name, err := db.ParseName(spec.Table)
	if err != nil {
		return job.Created{}, err
	}
	var statements []string
	if spec.Like != "" {
		statements, err = likeStatements(ctx, database, name, spec.Like)
	} else {
		var statement string
		design := design{fit: fit{db: database, spec: spec, name: name, label: target.Label}, server: server}
		if design.collations, err = database.Collations(ctx); err != nil {
			return job.Created{}, err
		}
		statement, target.Key, err = design.statement(columns)
		statements, target.Columns = []string{statement}, design.Columns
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

// CreateLike makes a missing table with the columns, indexes and checks of the table that model
// names, without its triggers. It is safe to repeat and to race.
func CreateLike(ctx context.Context, database *db.DB, name db.Name, model string) error {
	statements, err := likeStatements(ctx, database, name, model)
	if err != nil {
		return err
	}
	return runDDL(ctx, database, name, statements)
}

// rowTooLarge comes with advice to use TEXT, which design has already taken.
const rowTooLarge = 1118

// runDDL uses a transaction so that an SQLite table never exists without its indexes.
func runDDL(ctx context.Context, database *db.DB, name db.Name, statements []string) error {
	err := database.Transact(ctx, func(tx *db.Tx) error {
		if d, err := database.DescribeIn(ctx, tx, name); err != nil || d.Exists {
			return err
		}
		for _, statement := range statements {
			if _, err := tx.ExecContext(ctx, statement); err != nil {
				return err
			}
		}
		return nil
	})
	if db.Number(err) == rowTooLarge {
		return fmt.Errorf("create the table %s: a row of InnoDB cannot hold so many columns: create the table with those that you need", name)
	}
	if err != nil {
		return fmt.Errorf("create the table %s: %w", name, err)
	}
	return nil
}

const (
	sqliteName    = `(?:"(?:[^"]|"")*"|` + "`(?:[^`]|``)*`" + `|'(?:[^']|'')*'|\[[^\]]*\]|[^\s("'\[` + "`" + `]+)`
	sqliteBetween = `(?:\s|--[^\n]*\n|/\*(?s:.*?)\*/)*`
)

// sqliteHead matches a statement of sqlite_schema up to its list of columns.
var sqliteHead = regexp.MustCompile(`^CREATE (TABLE|INDEX|UNIQUE INDEX) ` + sqliteName + sqliteBetween +
	`(?:(?i:ON)` + sqliteBetween + sqliteName + sqliteBetween + `)?\(`)

func likeStatements(ctx context.Context, database *db.DB, name db.Name, like string) ([]string, error) {
	model, err := db.ParseName(like)
	if err != nil {
		return nil, err
	}
	table := name.SQL()
	if !database.IsSQLite() {
		return []string{"CREATE TABLE IF NOT EXISTS " + table + " LIKE " + model.SQL()}, nil
	}
	var statements []string
	var text string
	err = db.EachRow(ctx, database, `SELECT sql FROM sqlite_schema
		WHERE tbl_name = ? COLLATE NOCASE AND type IN ('table', 'index') AND sql NOT NULL ORDER BY type DESC, name`,
		[]any{model.Table}, []any{&text}, func() error {
			head := sqliteHead.FindStringSubmatch(text)
			if head == nil {
				return job.Usagef("--like: cannot copy %s, which is not an ordinary table", model)
			}
			subject := table
			if head[1] != "TABLE" {
				subject = db.Quote(fmt.Sprintf("%s_index_%d", name.Table, len(statements))) + " ON " + db.Quote(name.Table)
			}
			statements = append(statements, "CREATE "+head[1]+" "+subject+" ("+text[len(head[0]):])
			return nil
		})
	if err == nil && statements == nil {
		err = job.Usagef("--like: %s has no table %s", database.Label(), model)
	}
	return statements, err
}
