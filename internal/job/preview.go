package job

// Preview is what a dry run found.
type Preview struct {
	Source  string // the first with records to read
	Summary string // its format
	Action  string // what a run would do
	Mode    Mode
	Key     []string
	DDL     string // what a run would create
	Columns []PreviewColumn
	Rejects []Reject // among the first records
}

// PreviewColumn is one column with the first rows' values.
type PreviewColumn struct {
	Name   string // empty where the values are a field's, on their way to a program
	Field  string // what fills it; empty if nothing does
	Values []string
}
