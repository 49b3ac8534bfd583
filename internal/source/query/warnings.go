package query

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/db"
)

// cutShort holds the warnings for a result that a server's limit has changed: of UNCOMPRESS,
// GROUP_CONCAT, any function's max_allowed_packet, and MariaDB's regular expressions, recursion
// and examined rows.
var cutShort = []int{1256, 1260, 1301, 1139, 1931}

// growing matches the statements that make long results out of short values.
var growing = regexp.MustCompile(`(?i)\b(RECURSIVE\b|(GROUP_CONCAT|JSON_\w+AGG|REPEAT)\s*\()`)

// checkWarnings fails if the server cut the last statement's result short, which it tells in no
// other way. It logs the session's first other warning.
func (s *session) checkWarnings(ctx context.Context, text string) error {
	var level, message, first string
	var code, listed, all int
	const list = "SHOW WARNINGS LIMIT 65535" // without a LIMIT, ProxySQL may answer it itself, with none
	err := db.EachRow(ctx, s.conn, list, nil, []any{&level, &code, &message}, func() error {
		if listed++; listed == 1 {
			first = message
		}
		if slices.Contains(cutShort, code) {
			return fmt.Errorf("the database cut the result short: %q; raise that limit on the server, or ask for less", message)
		}
		return nil
	})
	if err == nil && listed > 0 && growing.MatchString(text) {
		if err = s.conn.QueryRowContext(ctx, "SELECT @@warning_count").Scan(&all); all > listed {
			err = fmt.Errorf("the database lists only %d of %d warnings, so it may have cut the result short; "+
				"change the query so that it does not warn of %q", listed, all, first)
		}
	}
	if err != nil {
		s.close()
	} else if listed > 0 && !s.warned {
		s.warned = true
		zerolog.Ctx(ctx).Warn().Str("detail", first).Msg("the query's database warns")
	}
	return err
}
