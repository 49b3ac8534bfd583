package ledger

import (
	"context"
	"database/sql"
	"slices"
)

// towline_blobs holds what is too large or too rare for a column of its own. A blob has an owner, which is a digest
// of what it belongs to, and is stored in parts that each fit a statement.

const insertBlobs = "INSERT INTO towline_blobs (owner, run, number, data)"

// blob joins the parts that a condition selects. It returns nil if there are none.
func (c conn) blob(ctx context.Context, where string, args ...any) (data []byte, err error) {
	err = c.each(ctx, func(rows *sql.Rows) error {
		var part sql.RawBytes
		err := rows.Scan(&part)
		data = append(data, part...)
		return err
	}, "SELECT data FROM towline_blobs WHERE "+where+" ORDER BY run, number", args...)
	return data, err
}

func (c conn) dropBlobs(ctx context.Context, owner string) error {
	return c.exec(ctx, "DELETE FROM towline_blobs WHERE owner = ?", owner)
}

// replaceBlob makes data an owner's only blob.
func (at *runScope) replaceBlob(ctx context.Context, c conn, owner string, data []byte) error {
	if err := c.dropBlobs(ctx, owner); err != nil {
		return err
	}
	return at.saveBlob(ctx, c, owner, 0, data)
}

// saveBlob stores data in parts, numbered from first.
func (at *runScope) saveBlob(ctx context.Context, c conn, owner string, first int64, data []byte) error {
	var rows [][]any
	for part := range slices.Chunk(data, at.room) {
		rows = append(rows, []any{owner, at.run.ID, first + int64(len(rows)), part})
	}
	return c.insert(ctx, insertBlobs, rows, "")
}
