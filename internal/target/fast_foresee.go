package target

import (
	"context"
	"slices"

	"github.com/towline/towline/internal/db"
)

// Foreseeing refusals. Once the database has refused a new row, it is asked which of the next ones break the table's
// rules. Each of those is proved by writing it alone, and the others go in bulk. That needs no key and no reading back.

// foresee returns the members of a group that the database expects to refuse, and takes them out of it.
func (p *pass) foresee(ctx context.Context, g *group) (suspects []int, err error) {
	foreseer, can := p.set.db.Dialect.(db.Foreseer)
	if !can || !g.inserts || !g.t.refuses || !p.hints.breaksRules.Load() || p.hints.misled.Load() {
		return nil, nil
	}
	places, err := foreseer.Foresee(ctx, p.s, p.writeOf(g, db.Fail))
	if err != nil {
		return nil, err
	}
	for _, place := range places {
		suspects, g.members[place] = append(suspects, g.members[place]), -1
	}
	g.members = slices.DeleteFunc(g.members, func(i int) bool { return i < 0 })
	return suspects, nil
}
