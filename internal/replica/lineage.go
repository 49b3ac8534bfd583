package replica

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/towline/towline/internal/db"
)

// Lineage is how sure it is, by what a server says of itself, that it replicates from another.
type Lineage int

// The degrees of Lineage.
const (
	Unrelated Lineage = iota
	Possible          // it may be a replica, and does not say whose
	Likely            // it has applied transactions with the other's id, as a copy of a backup also has
	Certain           // its replication names the other
)

// LineageOf relates a server to the database with an identity and a label.
func LineageOf(ctx context.Context, database *db.DB, identity, label string) (Lineage, error) {
	// An identity starts with MySQL's UUID, or with MariaDB's host name, port and server id.
	parts := append(strings.Split(path.Dir(identity), ":"), "", "")
	uuid, port, id := parts[0], parts[1], parts[2]

	var readOnly, traced bool
	var applied string
	err := database.QueryRowContext(ctx, `SELECT @@read_only <> 0,
		/*!50700 @@gtid_mode = 'ON', @@global.gtid_executed */
		/*M! TRUE, @@global.gtid_slave_pos */`).Scan(&readOnly, &traced, &applied)
	if err != nil {
		return Unrelated, err
	}
	channels, err := (&replica{db: database}).channels(ctx)
	hidden := db.IsDenied(err)
	if err != nil && !hidden {
		return Unrelated, err
	}
	named := slices.ContainsFunc(channels, func(c map[string]string) bool {
		host := c["Source_Host"] // unrelated servers often share an id and a port
		there := host == parts[0] || strings.HasPrefix(label, host+":") || strings.HasPrefix(label, host+"/")
		return c["Source_UUID"] == uuid || c["Source_Server_Id"] == id && c["Source_Port"] == port && there
	})
	descends := strings.Contains(applied, uuid+":") || id != "" && strings.Contains(applied, "-"+id+"-")
	replicates := hidden || len(channels) > 0
	switch {
	case named:
		return Certain, nil
	case descends && replicates:
		return Likely, nil
	case descends && readOnly, !traced && (replicates || readOnly):
		return Possible, nil
	}
	return Unrelated, nil
}
