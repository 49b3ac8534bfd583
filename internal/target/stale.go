package target

import (
	"context"

	"github.com/towline/towline/internal/row"
)

// refresh looks again for the keys that the rows from one on take for new. It follows a key that
// turned out to be stored. Another job that has just committed one has likely committed thousands,
// and finding each by a failed insert takes several statements.
//
// It does so after the first such key, the second, the fourth and so on, which bounds its cost where
// they have another cause.
func (p *pass) refresh(ctx context.Context, from int) error {
	p.overtaken++
	if p.overtaken&(p.overtaken-1) != 0 {
		return nil
	}
	entries, keys, listed := map[*table][]*entry{}, map[*table][]row.Cells{}, map[*entry]bool{}
	for _, e := range p.entries[from:] {
		if e != nil && e.identity().cells == nil && !listed[e] {
			entries[e.t], keys[e.t], listed[e] = append(entries[e.t], e), append(keys[e.t], e.key), true
		}
	}
	for t, keys := range keys {
		var kept plan // the rows may be this pass's own
		learn := func(i int, stored []row.Cell) { p.learn(entries[t][i], stored, &kept) }
		if err := p.finderFor(t, true).find(ctx, keys, false, learn); err != nil {
			return err
		}
	}
	return nil
}
