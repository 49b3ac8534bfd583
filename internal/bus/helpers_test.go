package bus

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"

	"github.com/towline/towline/internal/testkit"
)

// patience only keeps a broken test from hanging.
const patience = time.Minute

const secret = "s3cret"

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

// usersNATS starts a server that Towline did not configure, and returns it with its host:port.
func usersNATS(t testing.TB, options *server.Options) (*server.Server, string) {
	t.Helper()
	options.Host, options.Port, options.NoSigs = loopbackHost, server.RANDOM_PORT, true
	s, err := server.NewServer(options)
	must(t, err)
	s.Start()
	t.Cleanup(s.Shutdown)
	return s, s.Addr().String()
}

// reaches returns once a message from one connection gets to another's subscription.
func reaches(t testing.TB, from *Conn, subject string, to <-chan []byte) {
	t.Helper()
	testkit.Eventually(t, "a message on "+subject, func() bool {
		must(t, from.Publish(subject, []byte("probe")))
		return len(to) > 0
	})
	if got := next(t, to); string(got) != "probe" {
		t.Fatalf("got %q before the probe", got)
	}
}

func write(t testing.TB, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
	if strings.Contains(err.Error(), secret) {
		t.Errorf("the secret is in the error: %v", err)
	}
}
