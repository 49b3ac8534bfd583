package bus

import (
	"encoding/binary"
	"errors"
	"maps"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// window is how far a large message may run ahead of its subscribers. It is far below the
	// 64 MiB at which a server cuts a client off, and fills a gigabit link with 30 ms of delay.
	window = 4 << 20
	// ackWait is how long a sender waits for a subscriber that takes no part.
	ackWait = 5 * time.Second
	ackSize = 8 + 4
)

// encodeAck says that a subscriber has taken a part.
func encodeAck(subscriber uint64, index uint32) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, subscriber), index)
}

// pacer holds a sender to the slowest subscriber that it has heard from. NATS has no
// backpressure of its own: it would cut that subscriber off at every try.
type pacer struct {
	acks    *nats.Subscription
	ahead   uint32            // the window, in parts
	reached map[uint64]uint32 // how many parts each subscriber has taken
}

// wait returns when the part at index may be sent, or with an error if nobody is taking parts.
func (p *pacer) wait(index uint32) error {
	behind := func(_ uint64, reached uint32) bool { return index >= reached+p.ahead }
	for {
		held := len(p.reached) == 0 && behind(0, 0)
		for subscriber, reached := range p.reached {
			held = held || behind(subscriber, reached)
		}
		if waiting, _, _ := p.acks.Pending(); !held && waiting <= 0 {
			return nil
		}
		ack, err := p.acks.NextMsg(ackWait)
		if errors.Is(err, nats.ErrTimeout) {
			if maps.DeleteFunc(p.reached, behind); len(p.reached) > 0 {
				return nil // the others go on without the silent ones
			}
		}
		if err != nil {
			return err
		}
		if len(ack.Data) == ackSize {
			subscriber := binary.BigEndian.Uint64(ack.Data)
			p.reached[subscriber] = max(p.reached[subscriber], binary.BigEndian.Uint32(ack.Data[8:])+1)
		}
	}
}
