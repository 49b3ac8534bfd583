package cli

import (
	"strings"
	"testing"

	"github.com/towline/towline/internal/bus"
	"github.com/towline/towline/internal/job"
)

func TestJoinRefusesAURLWithoutRepeatingIt(t *testing.T) {
	err := (&memberFlags{nats: bus.Options{JoinFile: "nats://secret@127.0.0.1:4222"}}).check()
	if !job.IsUsage(err) || !strings.Contains(err.Error(), "--nats") || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}
