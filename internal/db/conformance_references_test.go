package db_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/testkit"
)

func TestForeignKeysAreDescribedWithTheirColumns(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE up (a INT NOT NULL, b INT NOT NULL, id INT PRIMARY KEY, UNIQUE (b, a))",
			`CREATE TABLE t (x INT, y INT, z INT, FOREIGN KEY (z, y) REFERENCES up (b, a),
				FOREIGN KEY (x) REFERENCES up (id))`)
		database, name := connected(t, d), db.Name{Table: "up"}
		up, err := database.Describe(t.Context(), name)
		must(t, err)
		described, err := database.Describe(t.Context(), db.Name{Table: "t"})
		must(t, err)
		var got []string
		for _, k := range described.References {
			got = append(got, fmt.Sprint(k.Columns, k.ReferencedIn(&up), database.SameTable(k.Table, name)))
		}
		if slices.Sort(got); !slices.Equal(got, []string{"[0] [2] true", "[2 1] [1 0] true"}) {
			t.Errorf("got %q", got)
		}
	})
}

func TestAtomicallyTakesBackSeveralStatementsAndTheirSavepoints(t *testing.T) {
	testkit.EachDatabase(t, func(t *testing.T, d testkit.Database) {
		d.Run(t, "CREATE TABLE t (id INT PRIMARY KEY)")
		ctx := t.Context()
		must(t, connected(t, d).Transact(ctx, func(tx *db.Tx) error {
			insert := func(ids ...int) (err error) {
				for _, id := range ids {
					must(t, tx.Save(ctx))
					_, err = tx.ExecContext(ctx, "INSERT INTO t VALUES (?)", id)
					err = tx.Undo(ctx, err)
				}
				return err
			}
			must(t, insert(1))
			if err := tx.Atomically(ctx, func() error { return insert(2, 3, 1) }); !db.IsDuplicate(err) {
				t.Errorf("got %v", err)
			}
			must(t, tx.Atomically(ctx, func() error { return insert(4, 1, 5) }))
			return insert(1, 6)
		}))
		wantRows(t, d, "SELECT id FROM t ORDER BY id", "1", "4", "5", "6")
	})
}
