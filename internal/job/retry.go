package job

// MaxRetried bounds the rejects that one run tries again. It keeps some bytes of each in memory.
const MaxRetried = 1_000_000

// ListRejects asks for a page of a source's stored rejects, by line.
type ListRejects struct {
	Source string `json:"source"`
	After  int64  `json:"after,omitempty"` // a line
	Texts  bool   `json:"texts,omitempty"` // else only their lines are wanted
}

// Settle records what a retry has done besides its batches. Repeating it changes nothing.
type Settle struct {
	Source string `json:"source"`
	// Overtaken holds the lines of rejects that a later record of their key has made needless.
	Overtaken []int64 `json:"overtaken,omitempty"`
	// Table, if set, is the Watermark.Table with which all the source's rejects have been tried.
	Table string `json:"table,omitempty"`
}
