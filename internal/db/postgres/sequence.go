package postgres

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/towline/towline/internal/db"
)

// advanceSequences makes the sequences of a write's columns go on after the numbers that it has stored.
// The server leaves them behind, so the application's next row would be a duplicate.
func advanceSequences(ctx context.Context, s *db.Statement, w db.Write) error {
	for _, at := range w.Columns {
		sequence := w.Table.Storage[at].Sequence
		if sequence == "" {
			continue
		}
		highest := int64(math.MinInt64)
		for _, cells := range w.Rows {
			if n, err := strconv.ParseInt(string(cells.At(at).Data), 10, 64); err == nil {
				highest = max(highest, n)
			}
		}
		if highest == math.MinInt64 {
			continue
		}
		if err := advance(ctx, s.Tx, sequence, quoted(strconv.FormatInt(highest, 10))+"::bigint"); err != nil {
			return err
		}
	}
	return nil
}

// advanceSequence never moves one back, as two writers could between reading and setting it. Rolling back frees
// their lock, and leaves the sequence as it was set.
const advanceSequence = `SAVEPOINT towline_sequence;
	SELECT pg_advisory_xact_lock(hashtext('towline sequence'), hashtext(%[1]s));
	SELECT setval(seqrelid, highest) FROM pg_sequence, (SELECT %[2]s) found(highest)
	WHERE seqrelid = %[1]s::regclass AND seqincrement > 0 AND highest <= seqmax
	AND highest > (SELECT last_value - (NOT is_called)::int FROM %[3]s);
	ROLLBACK TO towline_sequence; RELEASE towline_sequence`

// advance makes a sequence go on after the value of an expression, unless it is there already.
func advance(ctx context.Context, tx *db.Tx, sequence, highest string) error {
	_, err := tx.Run(ctx, fmt.Sprintf(advanceSequence, quoted(sequence), highest, sequence), nil)
	if denied, ok := errors.AsType[*db.Error](err); ok && denied.Kind == db.Denied {
		// That of a staging table stands for the target's. If this fails, the message names the former.
		if _, err := tx.Run(ctx, "ROLLBACK TO towline_sequence", nil); err == nil {
			_ = tx.QueryRowContext(ctx, `SELECT obj_description(oid, 'pg_class') FROM pg_class
				WHERE oid = to_regclass(?) AND starts_with(relname, 'towline_')`, sequence).Scan(&sequence)
		}
		denied.Message = "permission denied for sequence " + sequence
		denied.Step = "rows that bring their own numbers must move it on: " +
			"ask for that with GRANT SELECT, UPDATE ON SEQUENCE " + sequence
	}
	return err
}
