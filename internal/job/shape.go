package job

import (
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/row"
)

// Shape is what the last good run of a keyed job found in its files. The ledger stores it.
type Shape struct {
	// Fields holds the fields that the job used and that most records of every file had. Each has the
	// column that it filled, or "" if only an expression or a program read it.
	Fields map[string]string `json:"fields,omitempty"`
	// Lists holds, for each child table whose list had elements, the Fields of those.
	Lists map[string]map[string]string `json:"lists,omitempty"`
	// Currencies holds that of each field's amounts, and the one value of a field that names a currency.
	Currencies map[string]string `json:"currencies,omitempty"`
	// Parts holds the sheets, or the paths of the records, that Towline chose.
	Parts []string `json:"parts,omitempty"`
	// Positions holds what stood where --columns takes fields by their position.
	Positions []string `json:"positions,omitempty"`
	// Spellings holds those that all files shared, and Summary how those files were all laid out.
	Spellings map[string]record.Spelling `json:"spellings,omitempty"`
	Summary   string                     `json:"summary,omitempty"`
	// Terminated says that each file's last record had its line end. If not, LastKey is one such record's.
	Terminated bool      `json:"terminated,omitempty"`
	LastKey    row.Cells `json:"lastKey,omitempty"`
}
