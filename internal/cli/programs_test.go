package cli

import (
	"strings"
	"testing"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/options"
)

func TestJoinRefusesAURLWithoutRepeatingIt(t *testing.T) {
	err := checkCluster(options.Cluster{Join: "nats://secret@127.0.0.1:4222"})
	if !job.IsUsage(err) || !strings.Contains(err.Error(), "--nats") || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}
