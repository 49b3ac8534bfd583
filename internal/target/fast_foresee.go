package target

import (
	"context"
	"database/sql/driver"
	"slices"
	"strings"
	"sync"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

// Foreseeing refusals. Once the database has refused a row, it is asked which of the next ones break the table's checks
// and foreign keys. Each of those is proved by writing it alone, and the others go in bulk. That needs no key and no
// reading back.

// rules is what a table asks of a row, as conditions on a row n.
type rules struct {
	foreignKeys []string

	mu     sync.Mutex
	known  bool
	usable []string // those that the database can judge by a row's cells
}

func foreignKeyRules(database *db.DB, d db.Description) (conditions []string) {
	for _, k := range d.References {
		var null, equal []string
		for i, at := range k.Columns {
			own := "n." + database.Quote(d.Columns[at].Name)
			null, equal = append(null, own+" IS NULL"), append(equal, "r."+database.Quote(k.Referenced[i])+" = "+own)
		}
		conditions = append(conditions, strings.Join(null, " OR ")+
			" OR EXISTS (SELECT 1 FROM "+database.SQL(k.Table)+" r WHERE "+strings.Join(equal, " AND ")+")")
	}
	return conditions
}

// usableRules finds them once for a table. It tries each on no rows, since one may need a column that the rows leave
// to the database, or a table that the user may not read.
func (p *pass) usableRules(ctx context.Context, f db.Foreseer, g *group) ([]string, error) {
	r := g.t.rules
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.known {
		return r.usable, nil
	}
	checks, err := f.Checks(ctx, p.s.Tx, &g.t.Table)
	if err != nil && !db.IsDenied(err) {
		return nil, err
	}
	var usable []string
	for _, rule := range slices.Concat(checks, r.foreignKeys) {
		if _, judged, err := p.breaking(ctx, f, g, nil, rule); err != nil {
			return nil, err
		} else if judged {
			usable = append(usable, rule)
		}
	}
	r.usable, r.known = usable, true
	return usable, nil
}

// mayForesee reports whether foresee could find anything in a table.
func (p *pass) mayForesee(t *table) bool {
	_, can := p.set.db.Dialect.(db.Foreseer)
	return can && t.refuses && !p.hints.misled.Load()
}

// foresee returns the members of a group that the database expects to refuse, and takes them out of it.
func (p *pass) foresee(ctx context.Context, g *group) (suspects []int, err error) {
	f := p.set.db.Dialect.(db.Foreseer)
	usable, err := p.usableRules(ctx, f, g)
	if len(usable) == 0 {
		return nil, err
	}
	places, _, err := p.breaking(ctx, f, g, p.writeOf(g, db.Fail).Rows, "("+strings.Join(usable, ") AND (")+")")
	for _, place := range places {
		suspects, g.members[place] = append(suspects, g.members[place]), -1
	}
	g.members = slices.DeleteFunc(g.members, func(i int) bool { return i < 0 })
	return suspects, err
}

// breaking returns the places of the rows for which a condition is false, unless the database cannot judge it.
func (p *pass) breaking(ctx context.Context, f db.Foreseer, g *group, rows []row.Cells, condition string) (
	places []int, judged bool, err error,
) {
	unused := func(at int) bool { return !strings.Contains(condition, g.t.Columns[at].Name) }
	s, columns := p.s, slices.DeleteFunc(g.columns(), unused)
	if len(columns) == 0 {
		return nil, false, nil
	}
	server, _ := p.set.db.Server(ctx) // Begin has asked it
	err = s.Tx.Try(ctx, func() error {
		for from := 0; ; {
			some := rows[from:]
			some = some[:s.Fitting(len(some), func(i int) int { return len(some[i]) + 3*len(columns) })]
			s.Start(&g.t.Table, "SELECT towline_place FROM ")
			f.AddNumbered(s, columns, some)
			s.Add(" WHERE NOT (", condition, ")")
			if len(s.Text) >= server.MaxStatement/2 { // a larger one could cost the connection
				return db.ErrSkipped
			}
			err := s.Read(ctx, func(values []driver.Value) {
				place, _ := values[0].(int64)
				places = append(places, from+int(place)-1)
			})
			if from += len(some); err != nil || from == len(rows) {
				return err
			}
		}
	})
	if db.IsAnswer(err) {
		return nil, false, nil
	}
	return places, err == nil, err
}
