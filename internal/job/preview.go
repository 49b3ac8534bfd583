package job

// Preview is what a dry run found.
type Preview struct {
	Source   string // the first with records to read
	Summary  string // its format
	Action   string // what a run would do
	Mode     Mode
	Key      []string
	DDL      string // what a run would create
	Columns  []PreviewColumn
	Counts   Counts // what the whole source comes to, whether or not a guard lets it through
	Examples []PreviewExample
}

// PreviewColumn is one column with the first rows' values.
type PreviewColumn struct {
	Name   string // empty where the values are a field's, on their way to a program
	Field  string // what fills it; empty if nothing does
	Values []string
}

// PreviewExample is one of the first few rows of a fate.
type PreviewExample struct {
	Fate  Fate
	Place string // of its record; empty for a deleted row
	Text  string // its key, with its values, its changes or the reason
}
