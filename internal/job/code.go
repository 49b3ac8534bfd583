package job

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// CodeKind is a way to run the user's code, named as its flag is.
type CodeKind string

// The kinds of code.
const (
	Exec   CodeKind = "exec"
	Python CodeKind = "python"
	Go     CodeKind = "function"
)

// DefaultTimeout is long, since a record that is cut off is run again and may have effects.
const DefaultTimeout = 10 * time.Minute

// Code names the user's code: a flag and its value. The code itself never crosses the network, so a worker
// must be started with the same.
type Code struct {
	Kind CodeKind `json:"kind"`
	Text string   `json:"text"`
	// Go is set in a process that has the Go function of that name.
	Go *GoFunction `json:"-"`
}

// GoFunction is a function that is compiled into this process.
type GoFunction struct {
	Version      string
	TakesBatches bool
	// Call takes records as JSON, and returns a result for each.
	Call func(ctx context.Context, records [][]byte) ([]any, error)
}

// Flag returns the flag that names such code.
func (c Code) Flag() string { return "--" + string(c.Kind) }

func (c Code) String() string { return fmt.Sprintf("%s %q", c.Flag(), c.Text) }

// PythonFunction splits FILE:FUNCTION.
func (c Code) PythonFunction() (file, function string) {
	i := strings.LastIndexByte(c.Text, ':')
	return c.Text[:max(i, 0)], c.Text[i+1:]
}

// Pure reports whether the function has no code of the user's, so that running it twice on a record does no
// harm, and its rows' fields are known beforehand.
func (f Function) Pure() bool { return f.Code.Kind == "" }

// Concurrency is how many records, or batches, one copy of the code works on at once.
func (f Function) Concurrency() int { return max(f.InFlight/max(f.Batch, 1), 1) }
