package cli

import (
	"strings"
	"testing"

	"github.com/towline/towline/internal/ledger"
)

func TestStatusSaysWhenItMayLeaveJobsOut(t *testing.T) {
	for jobs, says := range map[int]bool{ledger.MaxJobs - 1: false, ledger.MaxJobs: true} {
		var out strings.Builder
		if err := printJobs(&out, make([]ledger.Job, jobs)); err != nil ||
			strings.Contains(out.String(), "older") != says {
			t.Errorf("%d jobs: %v, and the last line should tell of older ones: %t", jobs, err, says)
		}
	}
}
