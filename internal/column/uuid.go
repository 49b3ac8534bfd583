package column

import (
	"bytes"
	"encoding/hex"

	"github.com/towline/towline/internal/record"
)

// uuid takes 32 hex digits, with or without their hyphens and braces, or the 16 bytes of a binary column.
func uuid(dst []byte, v record.Value) ([]byte, error) {
	const size = 16
	var room [size]byte
	id := v.Data
	if v.Kind != record.Bytes || len(id) != size {
		digits := bytes.ReplaceAll(bytes.Trim(v.Data, " {}"), []byte("-"), nil)
		var err error
		if id, err = hex.AppendDecode(room[:0], digits); err != nil || len(id) != size {
			return nil, refuse(v.Data, "is not a UUID")
		}
	}
	for _, n := range [...]int{4, 2, 2, 2} {
		dst, id = append(hex.AppendEncode(dst, id[:n]), '-'), id[n:]
	}
	return hex.AppendEncode(dst, id), nil
}
