package live

import (
	"context"
	"encoding/json"

	"github.com/towline/towline/internal/bus"
)

// Answer takes the updates of a NATS request. Its headers Authorization and Wait, its body and its
// answer are those of HTTP. Requests reach the journal in the order of the calls.
func (w *Writer) Answer(m bus.Request) {
	reply := func(a *answer) {
		data, _ := json.Marshal(a) // it holds only text and numbers
		m.Reply(data)
	}
	r, refused := w.admit(m.Header.Get("Authorization"), m.Header.Get("Wait"), int64(len(m.Data)))
	if refused != nil {
		reply(refused)
		return
	}
	refused = w.submit(r, m.Data)
	go func() {
		defer w.leave(r)
		if refused != nil {
			reply(refused)
			return
		}
		reply(w.await(context.Background(), r))
	}()
}
