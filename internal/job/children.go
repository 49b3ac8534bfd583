package job

// Child is one --child: the elements of Field are a record's rows in Table. Its flags name columns without Table.
type Child struct {
	Table   string   `json:"table"`
	Field   string   `json:"field"`
	Map     []Pair   `json:"map,omitempty"`
	Set     []Pair   `json:"set,omitempty"`
	Lookups []Lookup `json:"lookups,omitempty"`
}

func (c Child) String() string { return "--child " + c.Table + "=" + c.Field }

// ChildTable is a child table. Its Key, if it has one, tells which stored row an element changes.
//
// Its parent's Columns end with one for each child table. The cell there is a row.List of that table's rows, or is
// absent if they are to stay as they are.
type ChildTable struct {
	Table
	Name       string `json:"name"`
	Foreign    []int  `json:"foreign"`    // the columns of its foreign key, which no element fills
	Referenced []int  `json:"referenced"` // those of the parent that they equal
	// OtherKeys holds the columns of its other unique indexes, in which two elements of a list must differ too.
	OtherKeys [][]int `json:"otherKeys,omitempty"`
	// Ordered says that the rows of one parent can affect those of another, by a unique index or a trigger.
	Ordered bool `json:"ordered,omitempty"`
}

// Width is the number of the table's own columns.
func (t Table) Width() int { return len(t.Columns) - len(t.Children) }
