package target

import (
	"bytes"
	"context"
	"slices"

	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/row"
)

// openListLog returns the log for changes of child rows, which is nil without --changes.
func (ts *tableSet) openListLog(ctx context.Context, tx *db.Tx) (*changeLog, error) {
	if ts.spec.Changes.Table == "" || len(ts.others.children) == 0 {
		return nil, nil
	}
	return ts.openLog(ctx, tx)
}

// aroundLists calls write, and logs each family whose child rows it has changed. Their parents must be distinct.
func (l *changeLog) aroundLists(
	ctx context.Context, s *db.Statement, c *childTable, families []*family, write func() error,
) error {
	if l == nil || len(families) == 0 {
		return write()
	}
	t, err := c.set.table(ctx, "", s.Tx)
	if err != nil {
		return err
	}
	f := newFinder(s, t, t.keyOf(c.Foreign), distinct(slices.Concat(c.Foreign, loggedColumns(c.set.target))))
	f.lock = lockToSeeCommits(ctx, s.Tx)
	before, err := c.listsAsJSON(ctx, f, families)
	if err != nil {
		return err
	}
	if err := write(); err != nil {
		return err
	}
	after, err := c.listsAsJSON(ctx, f, families)
	for i := 0; i < len(after) && err == nil; i++ {
		if !bytes.Equal(before[i].Data, after[i].Data) {
			err = l.addEntry(ctx, families[i].owner, t.ownName, relisted, before[i], after[i])
		}
	}
	if err != nil {
		return err
	}
	return l.flush(ctx)
}

// listsAsJSON reads each family's child rows as an array of objects. They lack the foreign key, so that --child
// can load them again, also under a parent that has a new id.
func (c *childTable) listsAsJSON(ctx context.Context, f *finder, families []*family) ([]row.Cell, error) {
	copies := make([]*family, len(families))
	for i, each := range families {
		copies[i] = &family{parent: each.parent, whole: true}
	}
	if err := c.read(ctx, f, copies); err != nil {
		return nil, err
	}
	var arena row.Arena
	lists := make([]row.Cell, len(copies))
	for i, each := range copies {
		var objects [][]byte
		for _, stored := range each.stored {
			cells := stored.Split(nil)
			for _, at := range c.Foreign {
				cells[at] = row.Cell{}
			}
			objects = append(objects, f.t.asJSON(arena.Add(cells)).Data)
		}
		slices.SortFunc(objects, bytes.Compare)
		data := slices.Concat([]byte("["), bytes.Join(objects, []byte(",")), []byte("]"))
		lists[i] = row.Cell{State: row.Present, Data: data}
	}
	return lists, nil
}
