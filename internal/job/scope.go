package job

import (
	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/record"
)

// ScopeCell returns what a pair of --scope puts into its column.
func (p Pair) ScopeCell(c *column.Column) ([]byte, error) {
	value := record.Value{Kind: record.Text, Data: []byte(p.Value)}
	cell, null, err := c.Type.Cell(nil, value, record.Spelling{Decimal: "."})
	switch {
	case err != nil:
		return nil, Usagef("--scope %s: %v", c.Name, err)
	case null || len(cell) == 0:
		return nil, Usagef("--scope %s needs a value, as in %[1]s=7", c.Name)
	}
	return cell, nil
}
