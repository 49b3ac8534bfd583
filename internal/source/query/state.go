package query

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/source"
)

// state is a query's Watermark.State. Ledgers keep it, so every release must read it.
type state struct {
	partProgress
	db.Zone
	Key    []string    `json:"key,omitempty"`         // the columns of After and Until, with their kinds
	List   uint64      `json:"list,omitempty,string"` // the hash of the list of groups
	Read   uint64      `json:"read,omitempty,string"` // in a sync or replace, the hash of all rows so far
	Groups int64       `json:"groups,omitempty"`      // those that are complete
	Empty  int64       `json:"empty,omitempty"`       // of those, how many gave no rows
	Nulls  int64       `json:"nulls,omitempty"`       // of those, how many hold a NULL
	Named  []string    `json:"named,omitempty"`       // and the first of those
	Recent *recent     `json:"recent,omitempty"`
	Since  *sinceState `json:"since,omitempty"`
}

// partProgress is how far one part is read.
type partProgress struct {
	rowChecksum     // its Sum is kept only without a key, or with Whole
	After       key `json:"after,omitempty"`
	Until       key `json:"until,omitempty"` // the part's last key when reading it began
	// Whole is what Sum will be at Until, if the job could write among the rows that are left.
	Whole uint64 `json:"whole,omitempty,string"`
}

func changedError(why string) error { return fmt.Errorf("%w: %s", source.ErrChanged, why) }

// readState returns where a watermark stands, and refuses one from which the query cannot go on.
func (q *query) readState(from job.Watermark) (state, error) {
	var at state
	switch {
	case from.Done && !q.writes.overwrites() && (len(q.spec.By) == 0 || q.each != nil):
		return at, changedError("it was read to its end, " +
			"and only a query with --by and no --each can tell which rows are new")
	case from.State == nil && from.Records == 0:
	case json.Unmarshal(from.State, &at) != nil:
		return at, changedError("its watermark is not that of a query")
	case from.Done:
		at.Until, at.Whole = nil, 0
	}
	return at, nil
}

// zoneOf returns the zone to read in: a stopped job's own, or else the server's.
func zoneOf(from job.Watermark) db.Zone {
	var at state
	if from.Done || from.Records == 0 || json.Unmarshal(from.State, &at) != nil {
		return db.Zone{Server: true}
	}
	return at.Zone
}

// checkKey checks that the plan reads rows in the order that the state was reached in.
func (at *state) checkKey(p *plan) error {
	var key []string
	if p.paged {
		for _, f := range p.key {
			key = append(key, fmt.Sprintf("%s %s %s", f.Name, f.Type.Kind, f.Type.Collation))
		}
	}
	switch {
	case at.Rows == 0:
	case at.Key == nil && p.flag != eachFlag:
		return changedError("it was read without a key, so nothing shows which rows are committed")
	case !slices.Equal(at.Key, key):
		return changedError("it was read by another key")
	}
	at.Key, at.Zone = key, p.zone
	return nil
}
