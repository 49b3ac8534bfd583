package job

// Move says that a file is not the source that the ledger has at its path.
type Move struct {
	Source int `json:"source"` // its position in Open.Sources
	// From is the name of the source whose watermark it inherits. Without it, the file is a new source.
	From string `json:"from,omitempty"`
}

// Search asks the ledger for the watermarks that some files may inherit. It changes nothing.
type Search struct {
	Heads []string `json:"heads"` // the Watermark.Head of each file
	// Folder is where the streamer runs. It places the sources whose watermarks have no Path.
	Folder string `json:"folder"`
}

// Retraction takes back a source's last committed record, which landed when it was half written.
type Retraction struct {
	Source string `json:"source"`
	Line   int64  `json:"line"` // where the record starts
}
