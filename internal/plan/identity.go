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
		rows[i].Shard = key.Shard
	}
	return id.OfRows(ctx, rows)
}

// OfRows is Of for rows that have a cell for each column.
func (id *Identities) OfRows(ctx context.Context, rows []row.Row) ([]string, error) {
	var cells []row.Cell
	if err := id.keys.prepare(ctx, rows); err != nil {
		return nil, err
	}
	texts := make([]string, len(rows))
	for i := range rows {
		cells = rows[i].Cells.Split(cells[:0])
		texts[i] = string(id.keys.append(nil, rows[i].Shard, cells))
	}
	return texts, nil
}
