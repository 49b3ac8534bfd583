package db

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
)

// Definition stands for a table's columns, unique indexes, constraints and triggers within one
// process. It changes when they do, and is zero for a missing table.
type Definition uint64

var definitionSeed = maphash.MakeSeed()

// Definitions returns the definition of each table. It takes one statement, however many they are.
func (db *DB) Definitions(ctx context.Context, names []Name) ([]Definition, error) {
	server, err := db.Server(ctx)
	if err != nil {
		return nil, err
	}
	names = slices.Clone(names)
	for i, name := range names {
		names[i] = db.Qualified(name)
	}
	folded := func(n Name) Name {
		if server.Caseless {
			return Name{Schema: strings.ToLower(n.Schema), Table: strings.ToLower(n.Table)}
		}
		return n
	}
	found := map[Name]Definition{}
	var name Name
	var fact string
	query, args := db.AskDefinitions(names)
	err = EachRow(ctx, db, query, args, []any{&name.Schema, &name.Table, &fact}, func() error {
		found[folded(name)] += Definition(maphash.String(definitionSeed, fact)) // a sum needs no order
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the catalog: %w", err)
	}
	definitions := make([]Definition, len(names))
	for i, name := range names {
		definitions[i] = found[folded(name)]
	}
	return definitions, nil
}

// HasRows reports whether a table exists and has a row.
func (db *DB) HasRows(ctx context.Context, q Querier, name Name) (bool, error) {
	var some []string
	err := q.Try(ctx, func() (err error) {
		some, err = Texts(ctx, q, "SELECT 1 FROM "+db.SQL(name)+" LIMIT 1")
		return err
	})
	if IsMissingTable(err) {
		return false, nil
	}
	return len(some) > 0, err
}

// TablesAround lists the tables in the schema of another whose names are the pieces with anything in between.
func (db *DB) TablesAround(ctx context.Context, q Querier, beside Name, pieces ...string) ([]string, error) {
	escape := strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")
	for i, piece := range pieces {
		pieces[i] = escape.Replace(piece)
	}
	return Texts(ctx, q, db.AskTablesLike, db.about(beside.Beside(strings.Join(pieces, "%")))...)
}

// about returns the arguments of one of Syntax's queries.
func (db *DB) about(name Name) []any {
	if !db.SearchesPath {
		name = db.Qualified(name)
	}
	return []any{name.Schema, name.Table}
}

// ViewText returns a view's query, which is empty if the user may not see it, or else sql.ErrNoRows.
func (db *DB) ViewText(ctx context.Context, name Name) (text string, err error) {
	err = db.QueryRowContext(ctx, db.AskViewText, db.about(name)...).Scan(&text)
	return text, err
}

// Referrer is a foreign key to a table.
type Referrer struct {
	Table    Name
	OnDelete string // such as CASCADE or SET NULL
}

// Referrers lists the foreign keys that point at a table.
func (db *DB) Referrers(ctx context.Context, q Querier, name Name) (all []Referrer, err error) {
	var r Referrer
	err = EachRow(ctx, q, db.AskReferrers, db.about(name), []any{&r.Table.Schema, &r.Table.Table, &r.OnDelete},
		func() error {
			all = append(all, r)
			return nil
		})
	return all, err
}

// Hiding is a dialect whose catalog leaves out the tables that the user may not see.
type Hiding interface {
	// InForeignKey reports whether a foreign key leads to or from a table, whoever may see it.
	InForeignKey(ctx context.Context, name Name) (bool, error)
}
