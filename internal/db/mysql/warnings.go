package mysql

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/towline/towline/internal/db"
)

// unsafeForBinlog is a warning about the statement, not about its rows.
const unsafeForBinlog = 1592

// checkWarnings returns an Altered error unless the last statement gave just as many warnings as expected.
func checkWarnings(ctx context.Context, tx *db.Tx, expected int64) error {
	// ProxySQL may answer this itself, with the text "0". The two later statements always reach the server.
	count, known, err := readCount(ctx, tx, "SHOW COUNT(*) WARNINGS")
	if err != nil || known && count == expected {
		return err
	}
	reason := "the server warned that it altered a value"
	err = tx.Read(ctx, "SHOW WARNINGS LIMIT 8", nil, func(v []driver.Value) {
		if code, _ := v[1].(int64); code == unsafeForBinlog {
			expected++
		} else {
			reason = fmt.Sprintf("%s", v[2])
		}
	})
	if err == nil && !known {
		count, known, err = readCount(ctx, tx, "SELECT @@warning_count") // last, since MySQL then forgets the list
	}
	switch {
	case err != nil:
		return err
	case !known:
		return errNoWarnings
	case count != expected:
		return &db.Error{Kind: db.Altered, Message: reason}
	}
	return nil
}

var errNoWarnings = errors.New("a proxy hides the server's warnings, so an altered value would go unnoticed; " +
	"connect to the server itself")

func readCount(ctx context.Context, tx *db.Tx, query string) (count int64, isNumber bool, err error) {
	err = tx.Read(ctx, query, nil, func(v []driver.Value) { count, isNumber = v[0].(int64) })
	return count, isNumber, err
}

// cutShort holds the warnings for a result that a server's limit has changed: of UNCOMPRESS,
// GROUP_CONCAT, any function's max_allowed_packet, and MariaDB's regular expressions, recursion
// and examined rows.
var cutShort = []int{1256, 1260, 1301, 1139, 1931}

// growing matches the statements that make long results out of short values.
var growing = regexp.MustCompile(`(?i)\b(RECURSIVE\b|(GROUP_CONCAT|JSON_\w+AGG|REPEAT)\s*\()`)

// CheckResult reads the warnings, since a server tells in no other way that it cut a result short.
func (*dialect) CheckResult(ctx context.Context, s *db.Session, query string) (first string, err error) {
	err = s.Use(ctx, func(q db.Querier) error {
		var level, message string
		var code, listed, all int
		const list = "SHOW WARNINGS LIMIT 65535" // without a LIMIT, ProxySQL may answer it itself, with none
		err := db.EachRow(ctx, q, list, nil, []any{&level, &code, &message}, func() error {
			first, listed = cmp.Or(first, message), listed+1
			if slices.Contains(cutShort, code) {
				return fmt.Errorf("the database cut the result short: %q; raise that limit on the server, "+
					"or ask for less",
					message)
			}
			return nil
		})
		if err != nil || listed == 0 || !growing.MatchString(query) {
			return err
		}
		if err := q.QueryRowContext(ctx, "SELECT @@warning_count").Scan(&all); err != nil || all <= listed {
			return err
		}
		return fmt.Errorf("the database lists only %d of %d warnings, so it may have cut the result short; "+
			"change the query so that it does not warn of %q", listed, all, first)
	})
	return first, err
}
