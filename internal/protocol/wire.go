package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/bus"
)

// Publish sends m as one line of JSON, followed by its body and any further pieces of it.
func Publish(conn *bus.Conn, subject string, m Message, more ...[]byte) error {
	head, err := json.Marshal(m)
	if err != nil {
		return fmt.Errorf("encode a message: %w", err)
	}
	return conn.Publish(subject, append([][]byte{append(head, '\n'), m.Body}, more...)...)
}

// Subscribe hands the messages on a subject to handle. What is not a message counts as lost.
func Subscribe(conn *bus.Conn, subject string, handle func(Message)) (stop func(), err error) {
	return conn.Subscribe(subject, func(_ string, data []byte) {
		if m, err := Decode(data); err == nil {
			handle(m)
		}
	})
}

var errMalformed = errors.New("malformed message")

// Decode reads a message. Its body points into data.
func Decode(data []byte) (Message, error) {
	head, body, _ := bytes.Cut(data, []byte{'\n'})
	return decode(head, body)
}

func decode(head, body []byte) (Message, error) {
	var m Message
	if err := json.Unmarshal(head, &m); err != nil {
		// A beat of another version may differ in any field but those that say so.
		if m.Beat == nil || m.Beat.Version == Version {
			return Message{}, err
		}
	}
	m.Body = body
	if !m.valid() {
		return Message{}, errMalformed
	}
	return m, nil
}

// maxBatchItems is far above what a streamer puts in a batch. It bounds what a writer will
// count up to on a message's word.
const maxBatchItems = 1 << 20

// valid checks what receivers use in subjects, as bounds or without looking.
func (m Message) valid() bool {
	rest := len(m.Body)
	for _, r := range m.Results {
		if r.Bytes < 0 || r.Bytes > rest || r.Rows < 0 || r.Rows > r.Bytes {
			return false
		}
		for _, rows := range r.RowSources {
			if slices.ContainsFunc(rows, func(i int) bool { return i < 0 || i >= r.Rows }) {
				return false
			}
		}
		rest -= r.Bytes
	}
	return (m.Beat == nil || ValidID(m.Beat.Run)) &&
		(m.Worker == nil || ValidID(m.Worker.Member)) &&
		(m.Writer == nil || ValidID(m.Writer.Member)) &&
		(m.TextRequest == nil || ValidID(m.TextRequest.Member)) &&
		(m.Round == nil || ValidID(m.Round.Member)) &&
		(m.Send == nil || ValidID(m.Send.Writer)) &&
		(m.Item == nil || m.Item.Layout != nil) &&
		(m.Batch == nil || m.Batch.First > 0 && m.Batch.First <= m.Batch.Last &&
			m.Batch.Last-m.Batch.First < maxBatchItems)
}
