package feeds

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/job"
)

// ErrRejects is the error of feeds that all finished, some with rejects.
var ErrRejects = errors.New("finished with rejects")

// tally names the feeds that had trouble.
type tally struct{ failed, overdue, rejecting []string }

func (t *tally) add(feed string, run job.FeedRun) {
	if run.State == job.Failed {
		t.failed = append(t.failed, feed)
	} else if run.Trouble() != "" {
		t.rejecting = append(t.rejecting, feed)
	}
}

// err names the feeds with the worst trouble, and ends with advice.
func (t *tally) err(advice string) error {
	list := func(names []string) string {
		return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", ")
	}
	switch {
	case t.failed != nil:
		return fmt.Errorf("failed: %s%s", list(t.failed), advice)
	case t.overdue != nil:
		return fmt.Errorf("overdue: %s%s", list(t.overdue), advice)
	case t.rejecting != nil:
		return fmt.Errorf("%w: %s%s", ErrRejects, list(t.rejecting), advice)
	}
	return nil
}
