//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/towline/towline/internal/testkit"
)

// asFeed saves a job as the only feed of a file, and returns the command that runs it. The feed is
// made due, as if its night had come and any earlier instance's lease had run out.
func (l *lane) asFeed(t testkit.TB, shell *testkit.Shell, j *job) []string {
	feed := map[string][]string{"table": {j.target}}
	for args := j.args; len(args) > 0; args = args[1:] {
		key := "source"
		if flag, ok := strings.CutPrefix(args[0], "--"); ok {
			if name, value, joined := strings.Cut(flag, "="); joined {
				feed[name] = []string{value}
				continue
			}
			key, args = flag, args[1:]
		}
		feed[key] = append(feed[key], args[0])
	}
	delete(feed, "window") // a feed's is a time of day
	options, err := json.Marshal(feed)
	must(t, err)
	file := fmt.Sprintf("feeds%d.yaml", l.started.Load()) // an earlier instance may still be reading its own
	shell.Write(file, fmt.Sprintf("defaults: {schedule: '@every 24h'}\nfeeds: {%s: %s}\n", j.table, options))

	l.steady.RLock()
	defer l.steady.RUnlock()
	_, err = l.db.Exec("UPDATE towline_feeds SET due = 0, failures = 0, lease_end = SIGN(lease_end) WHERE name = ?",
		j.table)
	must(t, unlessMissing(err, "towline_feeds"))
	return []string{"serve", file, "--once", "--log-format", "json"}
}

// judgeFeed is judge for an instance. One that another took the feed from also ends with status 0.
func (l *lane) judgeFeed(j *job, r run) string {
	switch status := r.Wait(); {
	case (status == 0 || status == 3) && strings.Contains(r.Stderr(), `"message":"done"`):
		return endDone
	case status == 0 && (l.started.Load() > 1 || l.harmedSince(r)):
		return endLeaseLost
	case status == 130:
		return endInterrupted
	case status == 1: // also if it could not look for due feeds
		return l.excuse(j, r, r.Stderr(), !strings.Contains(r.Stderr(), "streamer: failed: "))
	}
	return ""
}

// feedReceipts takes what its runs have recorded out of a feed's history.
func (l *lane) feedReceipts(t testkit.TB, j *job) (receipts []testkit.Receipt) {
	for _, row := range l.rows(t,
		"SELECT state, counts FROM towline_feed_runs WHERE counts <> '' AND feed = '"+j.table+"'") {
		receipt := testkit.Receipt{State: row[0]}
		must(t, json.Unmarshal([]byte(row[1]), &receipt))
		// A history's rejected is a receipt's stored_rejects, which has those of the runs that it resumed too.
		c := &receipt.Counts
		receipt.StoredRejects = c.Rejected
		c.Rejected = c.Read - c.Resumed - c.Filtered - c.Written - c.Unchanged - c.Unmatched
		receipts = append(receipts, receipt)
	}
	l.run(t, "DELETE FROM towline_feed_runs WHERE feed = '"+j.table+"'")
	return receipts
}
