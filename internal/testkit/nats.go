//go:build unix

package testkit

import (
	"os/exec"
	"path/filepath"
)

// NATS is the stock NATS server as a process on loopback.
type NATS struct {
	*Process
	Addr string
	URL  string // what --nats takes
}

// NATSProgram returns the path of nats-server, built from the version in go.mod.
func NATSProgram(t TB) string {
	t.Helper()
	return filepath.Join(build(t, "github.com/nats-io/nats-server/v2"), "nats-server")
}

// StartNATS starts a server with any further flags of nats-server, such as
// --auth, --cluster or --config, and waits until it is ready.
func StartNATS(t TB, flags ...string) *NATS {
	t.Helper()
	addr := FreeAddress(t)
	n := &NATS{Addr: addr, URL: "nats://" + addr}
	n.start(t, append([]string{NATSProgram(t), "--addr", "127.0.0.1", "--port", port(addr)}, flags...))
	return n
}

// Restart kills the server if it still runs, and starts it on the same port.
func (n *NATS) Restart() {
	n.t.Helper()
	n.Kill()
	n.start(n.t, n.cmd.Args)
}

func (n *NATS) start(t TB, args []string) {
	t.Helper()
	n.Process = Start(t, exec.Command(args[0], args[1:]...))
	n.WaitFor("Server is ready")
}
