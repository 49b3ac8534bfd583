package function

import (
	"bytes"

	"github.com/towline/towline/internal/function/program"
	"github.com/towline/towline/internal/record"
)

// TextOf copies a record's text for its reject. A query's row has none, and is spelled as a
// program would get it.
func TextOf(file string, r *record.Record) []byte {
	if r.Raw == nil && len(r.Values) > 0 {
		return program.AsJSON(file, r)
	}
	return bytes.Clone(r.Raw)
}
