package job

import "github.com/towline/towline/internal/record"

// Shape is what the last good run of a keyed job found in its files. The ledger stores it.
type Shape struct {
	// Fields holds the fields that the job used and that most records of every file had. Each has the
	// column that it filled, or "" if only an expression or a program read it.
	Fields map[string]string `json:"fields,omitempty"`
	// Parts holds the sheets, or the paths of the records, that Towline chose.
	Parts     []string                   `json:"parts,omitempty"`
	Spellings map[string]record.Spelling `json:"spellings,omitempty"`
	// Terminated says that each file's last record had its line end.
	Terminated bool `json:"terminated,omitempty"`
}
