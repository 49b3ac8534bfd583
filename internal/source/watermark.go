package source

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/towline/towline/internal/job"
)

// FileState is the Watermark.State of a file: with Watermark.Records, a position and a hash.
type FileState struct {
	Hash string `json:"hash"`
}

// HashText spells a hash as watermarks hold it.
func HashText(sum uint64) string { return strconv.FormatUint(sum, 16) }

// HashOf returns the hash of a file up to its watermark, and false if that is not a file's.
func HashOf(mark job.Watermark) (uint64, bool) {
	var state FileState
	if json.Unmarshal(mark.State, &state) != nil {
		return 0, false
	}
	sum, err := strconv.ParseUint(state.Hash, 16, 64)
	return sum, err == nil
}

// GrownError is the ErrChanged of a source whose last committed record was half written.
type GrownError struct {
	Line   int64         // where that record starts
	Before job.Watermark // the source's, without that record
}

func (e *GrownError) Unwrap() error { return ErrChanged }

func (e *GrownError) Error() string {
	return fmt.Sprintf("%v: line %d landed when it was half written, and has grown since", ErrChanged, e.Line)
}

// MayHaveGrown reports whether the last record below a watermark may have been half written.
func MayHaveGrown(mark job.Watermark) bool { return mark.Done && !mark.Terminated }
