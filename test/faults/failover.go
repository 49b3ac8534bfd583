//go:build unix

package main

import (
	"time"

	"github.com/towline/towline/internal/testkit"
)

const failover = "fail over"

// serverFlags have a promoted replica's log hold all that the next replica needs.
func (tr *trial) serverFlags() []string {
	if tr.database == testkit.Postgres {
		return nil
	}
	return []string{"--loose-log-slave-updates"}
}

// failOver cuts the standby off from the primary, which goes on acknowledging commits for a while
// and then dies. Every route to the database then leads to the standby, which lacks those commits.
func failOver(t testkit.TB, v *victim, spell time.Duration) bool {
	tr := v.trial
	tr.standby.CatchUp(t, tr.primary) // the trial's own statements are not among the lost
	tr.standby.Promote(t)
	time.Sleep(spell / 2)
	tr.primary.Kill()
	time.Sleep(spell)

	tr.primary, tr.db = tr.standby, tr.standby.Open(tr.t, tr.db.Name)
	tr.adopt(v, tr.primary.Process)
	tr.failovers.Add(1)
	for _, link := range tr.victims {
		if link.role == databaseLink {
			link.proxy.Redirect(tr.primary.Addr)
		}
	}
	return true
}

// failedOver reports whether there have been more failovers than before. It waits for one that is
// under way.
func (tr *trial) failedOver(before int64) bool {
	tr.steady.RLock()
	defer tr.steady.RUnlock()
	return tr.failovers.Load() > before
}
