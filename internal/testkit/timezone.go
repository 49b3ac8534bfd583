//go:build unix

package testkit

import (
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // the machine may have no zones
)

// LoadZone teaches the server a named time zone, such as Europe/Berlin, from 1970 to 2038.
func (s *Server) LoadZone(t TB, name string) {
	t.Helper()
	zone, err := time.LoadLocation(name)
	check(t, err)
	result, err := s.Root.Exec("INSERT INTO mysql.time_zone (Use_leap_seconds) VALUES ('N')")
	check(t, err)
	id, err := result.LastInsertId()
	check(t, err)
	var offsets []int
	var types, transitions []string
	for at := time.Unix(0, 0).In(zone); !at.IsZero() && at.Year() < 2038; _, at = at.ZoneBounds() {
		_, offset := at.Zone()
		if !slices.Contains(offsets, offset) {
			types = append(types, fmt.Sprintf("(%d, %d, %d, %t, '')", id, len(offsets), offset, at.IsDST()))
			offsets = append(offsets, offset)
		}
		transitions = append(transitions, fmt.Sprintf("(%d, %d, %d)", id, at.Unix(), slices.Index(offsets, offset)))
	}
	s.Root.Run(t,
		fmt.Sprintf("INSERT INTO mysql.time_zone_name VALUES ('%s', %d)", name, id),
		"INSERT INTO mysql.time_zone_transition_type VALUES "+strings.Join(types, ", "),
		"INSERT INTO mysql.time_zone_transition VALUES "+strings.Join(transitions, ", "))
}
