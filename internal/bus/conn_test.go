package bus

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rs/zerolog"
)

// patience only keeps a broken test from hanging.
const patience = time.Minute

func serve(t testing.TB, options ServerOptions) *Server {
	t.Helper()
	s, err := Serve(options, zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func inProcess(t testing.TB, s *Server) *Conn {
	t.Helper()
	c, err := s.Connect()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func connect(t testing.TB, options Options) *Conn {
	t.Helper()
	c, err := Connect(t.Context(), options, zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func listen(t testing.TB, c *Conn, subject string) <-chan []byte {
	t.Helper()
	messages := make(chan []byte, 1000)
	_, err := c.Subscribe(subject, func(_ string, data []byte) { messages <- data })
	must(t, err)
	must(t, c.Flush(t.Context()))
	return messages
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func next[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case v := <-from:
		return v
	case <-time.After(patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

func TestMessagesOfEverySizeArriveWhole(t *testing.T) {
	t.Parallel()
	path := t.TempDir() + "/join"
	sender := inProcess(t, serve(t, ServerOptions{JoinFile: path}))
	receiver := connect(t, Options{JoinFile: path})
	exact, wild := listen(t, receiver, "a.b"), listen(t, receiver, "a.*")
	for _, size := range []int{0, 1, maxWhole, maxWhole + 1, 5 * maxPart, window, window + 1, 3*window + 17} {
		data := noise(size)
		must(t, sender.Publish("a.b", nil, data[:size/7], nil, data[size/7:size/2], data[size/2:]))
		if !bytes.Equal(next(t, exact), data) || !bytes.Equal(next(t, wild), data) {
			t.Errorf("a message of %d bytes changed", size)
		}
	}
}
