package testkit

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// Ports come from below the range that systems give to outgoing connections,
// so that a killed server finds its port free when it returns.
const firstPort, portCount = 10000, 22000

var givenPorts sync.Map

// FreeAddress returns a loopback host:port on which nothing listens, and never
// the same one twice.
func FreeAddress(t TB) string {
	t.Helper()
	for range portCount {
		address := fmt.Sprintf("127.0.0.1:%d", firstPort+rand.IntN(portCount))
		if _, given := givenPorts.LoadOrStore(address, true); given {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil {
			check(t, listener.Close())
			return address
		}
	}
	t.Fatalf("testkit: no free port on 127.0.0.1")
	return ""
}

func port(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}
