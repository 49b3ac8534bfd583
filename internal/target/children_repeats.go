package target

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/row"
)

// rejectRepeats rejects the records whose list for a child table has one value of a unique index twice.
func (r *resolver) rejectRepeats(ctx context.Context, child int) error {
	c := r.children[child]
	sets := c.byOtherKeys
	// Workers have checked the key as it is spelled. Only a lookup or a collation can tell that "red" is "RED".
	if slices.ContainsFunc(c.ownParts(c.Key), func(at int) bool { return c.LookupAt(at) != nil || c.isText(at) }) {
		sets = append([]*tableSet{c.set}, sets...)
	}
	for _, set := range sets {
		if err := r.rejectRepeatsOfKey(ctx, child, set); err != nil {
			return err
		}
	}
	return nil
}

// ownParts returns the columns of a key that elements fill.
func (c *childTable) ownParts(key []int) []int {
	return slices.DeleteFunc(slices.Clone(key), func(at int) bool { return slices.Contains(c.Foreign, at) })
}

// rejectRepeatsOfKey is rejectRepeats for the index that is the key of set.
func (r *resolver) rejectRepeatsOfKey(ctx context.Context, child int, set *tableSet) error {
	c := r.children[child]
	parts := c.ownParts(set.target.Key)
	var owners []int
	var elements []row.Cells
	for i, p := range r.parts {
		if !r.aside[i] && len(p.lists[child]) > 1 {
			owners, elements = append(owners, i), append(elements, p.lists[child]...)
		}
	}
	keys, err := r.keysInLists(ctx, c, set, elements)
	if err != nil {
		return err
	}
	var names []string
	for _, at := range parts {
		names = append(names, c.Columns[at].Name)
	}
	places := map[string]int{}
	for _, i := range owners {
		n := len(r.parts[i].lists[child])
		for j, key := range keys[:n] {
			if key != "" && places[key] > 0 && !r.aside[i] {
				r.rejectRecord(r.aside, i, fmt.Sprintf("%s, element %d: it has the same %s as element %d, which a "+
					"unique index of %s forbids", c.Name, j+1, strings.Join(names, " and "), places[key], c.Label))
			}
			places[key] = j + 1
		}
		for _, key := range keys[:n] {
			delete(places, key)
		}
		keys = keys[n:]
	}
	return nil
}

// isText reports whether a column stores text, whatever the source sends for it.
func (c *childTable) isText(at int) bool { return c.set.target.Columns[at].Type.Kind == column.Text }

// keysInLists returns a text for each element, which is the same where the table would hold the parts of their keys
// equal under one parent. It is empty if an element lacks a part.
func (r *resolver) keysInLists(ctx context.Context, c *childTable, set *tableSet, elements []row.Cells) (
	[]string, error,
) {
	parts := c.ownParts(set.target.Key)
	if len(elements) == 0 || !slices.ContainsFunc(parts, c.isText) {
		keys := make([]string, len(elements))
		for i, cells := range elements {
			if key, whole := r.arena.Pick(r.s.Split(cells), parts); whole {
				keys[i] = string(key)
			}
		}
		return keys, nil
	}
	rows := make([]row.Row, len(elements))
	for i, each := range elements {
		cells := r.s.Split(each)
		for _, at := range c.Foreign {
			cells[at] = row.Cell{State: row.Present, Data: []byte("0")} // any one parent will do
		}
		rows[i].Cells = r.arena.Add(cells)
	}
	return set.identities(ctx, r.s.Tx, rows)
}
