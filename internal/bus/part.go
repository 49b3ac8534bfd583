package bus

import (
	"encoding/binary"
	"encoding/hex"
)

const (
	// maxMessage is the size of the largest message, in bytes.
	maxMessage = 1 << 30
	// partHeader is the NATS header that marks a part. A message without it is whole.
	partHeader = "Towline-Part"
	// partOverhead is more than that header adds to a NATS message.
	partOverhead = 128
	// minPart bounds the number of parts in a message, and so what it takes to track them.
	minPart = 128
)

// part says where a NATS message's data belongs in a larger message.
type part struct {
	Message uint64 // random
	Total   uint32 // bytes in the message
	Size    uint32 // bytes in each of its parts but the last
	Index   uint32
}

func (p part) count() uint32 { return (p.Total-1)/p.Size + 1 }

func (p part) offset() uint32 { return p.Index * p.Size }

func (p part) length() int { return int(min(p.Size, p.Total-p.offset())) }

func (p part) encode() string {
	raw, _ := binary.Append(nil, binary.BigEndian, p) // fails only for a type of no fixed size
	return hex.EncodeToString(raw)
}

// decodePart reports false unless header describes a part with length bytes of data.
func decodePart(header string, length int) (part, bool) {
	var p part
	raw, err := hex.DecodeString(header)
	if err != nil {
		return p, false
	}
	n, err := binary.Decode(raw, binary.BigEndian, &p)
	return p, err == nil && n == len(raw) &&
		p.Total > 0 && p.Total <= maxMessage && p.Size >= minPart && p.Index < p.count() && p.length() == length
}
