package plan

import (
	"context"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// Identities tells which keys a table holds equal.
type Identities struct {
	table job.Table
	keys  *keyEncoder
}

// NewIdentities asks how a table compares its keys.
func NewIdentities(ctx context.Context, ask Ask, table job.Table) (*Identities, error) {
	answer, err := ask(ctx, job.Question{Kind: job.AskOrder, Table: table})
	if err != nil {
		return nil, err
	}
	keys, err := newKeyEncoder(ctx, ask, table, answer.Order.Parts)
	return &Identities{table: table, keys: keys}, err
}

// Of returns a text for each row, whose cells are those of Table.Key. Rows with equal keys in one
// shard get the same text, and one with no whole key gets "".
func (id *Identities) Of(ctx context.Context, keys []row.Row) ([]string, error) {
	rows := make([]row.Row, len(keys))
	cells := make([]row.Cell, len(id.table.Columns))
	for i, key := range keys {
		clear(cells)
		for n, cell := range key.Cells.Split(nil) {
			cells[id.table.Key[n]] = cell
		}
		for _, cell := range cells {
			rows[i].Cells = rows[i].Cells.Append(cell)
		}
	}
	if err := id.keys.prepare(ctx, rows); err != nil {
		return nil, err
	}
	texts := make([]string, len(keys))
	for i := range rows {
		texts[i] = string(id.keys.append(nil, keys[i].Shard, rows[i].Cells.Split(cells[:0])))
	}
	return texts, nil
}
