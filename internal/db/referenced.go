package db

import (
	"context"
	"slices"
)

// Referenced reports whether a foreign key points at the table. It reads the whole catalog.
func (db *DB) Referenced(ctx context.Context, name Name) (bool, error) {
	query, args := `SELECT EXISTS (SELECT 1 FROM information_schema.REFERENTIAL_CONSTRAINTS
		WHERE UNIQUE_CONSTRAINT_SCHEMA = COALESCE(NULLIF(?, ''), DATABASE()) AND REFERENCED_TABLE_NAME = ?)`,
		[]any{name.Schema, name.Table}
	if db.IsSQLite() {
		query, args = `SELECT EXISTS (SELECT 1 FROM sqlite_schema s, pragma_foreign_key_list(s.name) f
			WHERE s.type = 'table' AND f."table" = ? COLLATE NOCASE)`, args[1:]
	}
	var referenced bool
	if err := db.QueryRowContext(ctx, query, args...).Scan(&referenced); err != nil || referenced || db.IsSQLite() {
		return referenced, err
	}
	if d, err := db.Describe(ctx, name); err != nil || d.ForeignKeys { // its own would be taken for another's
		return false, err
	}
	return db.referencedUnseen(ctx, name)
}

// referencedUnseen finds the foreign keys of tables that the catalog hides from this account. It asks for a change
// that can never be made, and sees which refusal comes first: a server lets no table with a foreign key leave InnoDB.
// That holds up no other session. Without the ALTER privilege, or with every other engine disabled, it finds none.
func (db *DB) referencedUnseen(ctx context.Context, name Name) (bool, error) {
	const impossible = ", DROP COLUMN towline_probe, DROP COLUMN towline_probe, ALGORITHM = COPY, LOCK = NONE"
	const noSuchColumn = 1091
	inForeignKey := []uint16{3776, 1217, 1451}
	for _, engine := range []string{"CSV", "MEMORY", "MyISAM"} {
		_, err := db.ExecContext(ctx, "ALTER TABLE "+name.SQL()+" ENGINE = "+engine+impossible)
		switch number := Number(err); {
		case slices.Contains(inForeignKey, number):
			return true, nil
		case number == noSuchColumn:
			return false, nil
		case number == 0, Classify(err) == Redo && !IsReadOnly(err):
			return false, err
		}
	}
	return false, nil
}
