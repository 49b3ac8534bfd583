package feeds

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/towline/towline/internal/testkit"
)

// No tick comes, so each claim must find the next feeds by itself.
func TestMoreFeedsThanAClaimReadsAllRunOnce(t *testing.T) {
	const count = claimAmong + 20
	text := "feeds:\n"
	for i := range count {
		text += fmt.Sprintf("  f%d: {source: a.csv, table: t, schedule: '@every 24h'}\n", i)
	}
	var runs atomic.Int64
	in := instance(t, testkit.NewDatabase(t, testkit.MariaDB).URL, text, true,
		func(context.Context, string, []string) error {
			runs.Add(1)
			return nil
		})
	in.tick = time.Hour
	ok(t, in.Serve(t.Context()))
	equal(t, runs.Load(), count)
}
