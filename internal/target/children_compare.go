package target

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/towline/towline/internal/job"
)

// compareChildren counts as changed the stored rows whose children would change. Unless exact is set, it passes by
// those that are to be written anyway.
func (in *Inspector) compareChildren(ctx context.Context, c *sentComparison, exact bool) error {
	fates := c.answer.Fates
	all, err := in.families(ctx, c.s, c.stored, func(i int) bool {
		return fates[i] == job.Unchanged || exact && fates[i] == job.Changed
	})
	for n := 0; n < len(all) && err == nil; n++ {
		err = c.compareLists(ctx, c.children[n], all[n])
	}
	return err
}

func (c *sentComparison) compareLists(ctx context.Context, child *childTable, families []*family) error {
	f, err := child.finder(ctx, c.s, families)
	if err != nil {
		return err
	}
	last, earlier := lastOfEach(families)
	// As their index has them.
	slices.SortFunc(last, func(a, b *family) int { return bytes.Compare(a.parent, b.parent) })
	for page := range slices.Chunk(last, pageParents) {
		if err := child.read(ctx, f, page); err != nil {
			return err
		}
		for _, now := range page {
			if now.count > 0 && len(now.wanted) == 0 && !slices.Contains(c.emptied, child.Name) {
				c.emptied = append(c.emptied, child.Name)
			}
			// As with their parent's columns, lists that together leave the rows as they are count as unchanged.
			if d := child.diff(f.t, now); !d.empty() {
				for _, next := range append(earlier[now], new(*now)) {
					now.wanted = next.wanted
					c.noteChange(next.row, child, child.diff(f.t, now))
					now.stored, now.count = next.wanted, len(next.wanted)
				}
			}
			now.stored = nil
		}
	}
	return nil
}

// lastOfEach returns the last family of each stored parent, and those that come before it.
func lastOfEach(families []*family) (last []*family, earlier map[*family][]*family) {
	byParent := make(map[string]*family, len(families))
	for _, f := range families {
		byParent[string(f.parent)] = f
	}
	earlier = map[*family][]*family{}
	for _, f := range families {
		switch of := byParent[string(f.parent)]; {
		case f.parent == nil:
		case of == f:
			last = append(last, f)
		default:
			earlier[of] = append(earlier[of], f)
		}
	}
	return last, earlier
}

func (c *sentComparison) noteChange(i int, child *childTable, d listDiff) {
	if !d.empty() {
		c.answer.Fates[i] = job.Changed
		c.changes[i] = strings.TrimPrefix(c.changes[i]+", "+child.Name+" "+d.String(), ", ")
	}
}
