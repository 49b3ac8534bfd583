package query

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/towline/towline/internal/database"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
)

// writing is what a job does to its target.
type writing struct {
	database string // its identity
	target   job.Target
	set      []job.Pair
}

// Writes tells a source that is a query, before it is opened, the identity of the database that
// its job writes to, and what it writes.
func Writes(s source.Source, database string, spec job.Spec) {
	if q, ok := s.(*query); ok {
		q.writes = writing{database, spec.Target, spec.Function.Set}
	}
}

// meets reports whether a later page could hold a row that the job has written: it writes to a
// table that it reads, and either adds keys or may change them.
func (w writing) meets(p *plan, server database.Server) bool {
	place := func(identity string, n database.Name) string {
		if p.sqlite {
			return identity + "/" + n.Table
		}
		host, schema := path.Split(identity)
		return host + cmp.Or(n.Schema, schema) + "/" + n.Table
	}
	target, err := database.ParseName(w.target.Table)
	own := err == nil && slices.ContainsFunc(p.tables, func(t tableRef) bool {
		return strings.EqualFold(place(server.Identity, t.name), place(w.database, target))
	})
	return own && slices.ContainsFunc(p.key, func(f field) bool {
		return w.target.Mode == job.Append || !containsFold(namesOf(p.unique), f.Name) ||
			slices.ContainsFunc(slices.Concat(w.set, w.target.Map), func(pair job.Pair) bool { return record.Fold(pair.Column) == record.Fold(f.origin) })
	})
}
