package db

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// Replicator is a dialect whose servers can have replicas.
type Replicator interface {
	// ReplicaStatus returns what a replica says of itself, or why its lag is unknown.
	ReplicaStatus(ctx context.Context) (ReplicaStatus, error)
	// Lineage relates this server to the database with a Server.Identity and a label.
	Lineage(ctx context.Context, identity, label string) (Lineage, error)
}

// ErrNoReplica means that a server replicates from none.
var ErrNoReplica = errors.New("this server is not a replica; name one that replicates from --db")

// ReplicaStatus is how far behind a replica is.
type ReplicaStatus struct {
	Lag               time.Duration // of its slowest source
	Received, Applied LogPositions
}

// LogPositions holds a place in the log of each of a replica's sources, by its name for that source.
type LogPositions map[string]LogPosition

// LogPosition is a place in a log of numbered files.
type LogPosition struct {
	File   string
	Offset int64
}

// Reach reports whether p is at or past each of marks.
func (p LogPositions) Reach(marks LogPositions) bool {
	for source, m := range marks {
		at, ok := p[source]
		byFile := cmp.Or(cmp.Compare(len(at.File), len(m.File)), cmp.Compare(at.File, m.File))
		if ok && cmp.Or(byFile, cmp.Compare(at.Offset, m.Offset)) < 0 {
			return false
		}
	}
	return true
}

// Lineage is how sure it is, by what a server says of itself, that it replicates from another.
type Lineage int

// The degrees of Lineage.
const (
	Unrelated Lineage = iota
	Possible          // it may be a replica, and does not say whose
	Likely            // it has applied transactions with the other's id, as a copy of a backup also has
	Certain           // its replication names the other
)
