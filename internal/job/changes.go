package job

import "github.com/towline/towline/internal/row"

// ChangeLog is the table of --changes, and who writes to it. The ledger fills in the latter.
type ChangeLog struct {
	Table string `json:"table"`
	Job   string `json:"job,omitempty"` // its --name, or else its id
	Run   string `json:"run,omitempty"`
}

// Mark is a column that --on-missing sets, in place of deleting its row.
type Mark struct {
	Column int `json:"column"`
	// Value is what it is set to. It is absent if that varies from run to run, and then any value
	// but the default is a mark.
	Value row.Cell `json:"value"`
	// Default is what a row gets that returns. It is absent if the column has none.
	Default row.Cell `json:"default"`
}
