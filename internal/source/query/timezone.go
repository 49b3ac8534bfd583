package query

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
)

// localClocks are the functions that give an instant as a DATETIME in the session's zone.
var localClocks = []string{"NOW", "CURRENT_TIMESTAMP", "LOCALTIME", "LOCALTIMESTAMP", "SYSDATE", "FROM_UNIXTIME"}

// FillsColumns tells a source that is a query, before it is opened, the columns of its job's table.
func FillsColumns(s source.Source, columns []column.Column, mapped []job.Pair) {
	q, ok := s.(*query)
	if !ok {
		return
	}
	rows := cmp.Or(q.each, q.first)
	for _, c := range columns {
		if c.Type.Kind != column.Timestamp {
			continue
		}
		name := c.Name
		if at := pairFor(mapped, name); at >= 0 {
			name = mapped[at].Value
		}
		rows.timestamps = append(rows.timestamps, record.Fold(name))
	}
}

// markInstants marks the fields that are instants though their type does not say so: a DATETIME
// such as NOW() or created + INTERVAL 1 DAY that fills a TIMESTAMP column, which would take it for UTC.
func (r *result) markInstants(ctx context.Context) error {
	for i := range r.fields {
		f := &r.fields[i]
		if f.Type.Kind != column.DateTime || !slices.Contains(r.timestamps, record.Fold(f.Name)) {
			continue
		}
		local, err := r.localNames(ctx)
		if err != nil {
			return err
		}
		uses := r.origin(f.Name).uses
		f.Instant = !containsFold(uses, "CONVERT_TZ") &&
			slices.ContainsFunc(uses, func(name string) bool { return containsFold(local, name) })
	}
	return nil
}

// localNames returns localClocks and the TIMESTAMP columns of the statement's tables.
func (r *result) localNames(ctx context.Context) ([]string, error) {
	names := slices.Clone(localClocks)
	for _, ref := range r.tables {
		table, err := r.db.Describe(ctx, ref.name)
		if err != nil {
			return nil, err
		}
		for _, c := range table.Columns {
			if c.Type.Kind == column.Timestamp {
				names = append(names, c.Name)
			}
		}
	}
	return names, nil
}

// settleZone swaps the server's zone for its current offset if one of the fields is an instant.
func (r *result) settleZone(ctx context.Context, s *session) error {
	zoned, ok := r.db.Dialect.(db.Zoned)
	if !ok {
		return nil
	}
	err, seasonal := r.markInstants(ctx), false
	if err == nil && s.Zone.Server && slices.ContainsFunc(r.fields, func(f field) bool { return f.Instant }) {
		err = s.Use(ctx, func(q db.Querier) (err error) {
			var offset db.Offset
			if offset, seasonal, err = zoned.HoldOffset(ctx, q); err == nil {
				s.Zone = db.Zone{Offset: offset}
			}
			return err
		})
	}
	r.zone = s.Zone
	if err == nil && seasonal {
		return r.refuseLocalTimes(ctx)
	}
	return err
}

// calendarFunctions take the day or the time of day of an instant in the session's zone.
var calendarFunctions = strings.Fields(`DATE TIME HOUR DAY DAYNAME DAYOFMONTH DAYOFWEEK DAYOFYEAR WEEK WEEKDAY
	WEEKOFYEAR YEARWEEK MONTH MONTHNAME QUARTER YEAR LAST_DAY TO_DAYS DATEDIFF DATE_FORMAT TIME_FORMAT EXTRACT CAST`)

// refuseLocalTimes stops a query that would compute the other season's dates at this season's offset.
func (r *result) refuseLocalTimes(ctx context.Context) error {
	for _, f := range r.fields {
		uses := r.origin(f.Name).uses
		calendar := slices.ContainsFunc(uses, func(name string) bool { return containsFold(calendarFunctions, name) })
		if f.Instant || f.Table != nil || !calendar || containsFold(uses, "CONVERT_TZ") {
			continue
		}
		local, err := r.localNames(ctx)
		if err != nil {
			return err
		}
		for _, name := range local[len(localClocks):] {
			if containsFold(uses, name) {
				return job.Usagef("%s is computed from the TIMESTAMP %s, and would be an hour off in the "+
					"other season, since a query that selects a TIMESTAMP runs at the zone's current offset; "+
					"in that expression write CONVERT_TZ(%[2]s, @@time_zone, @@global.time_zone)", f.Name, name)
			}
		}
	}
	return nil
}
