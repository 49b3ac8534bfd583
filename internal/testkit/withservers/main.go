//go:build unix

// Withservers runs a command while the tests' shared database servers are up,
// with the variables that name them. scripts/test runs go test through it.
package main

import (
	"os"
	"os/exec"

	"github.com/towline/towline/internal/testkit"
)

func main() {
	testkit.Main(func(t testkit.TB) {
		if len(os.Args) < 2 {
			t.Fatalf("usage: withservers COMMAND [ARGUMENT...]")
		}
		cmd := exec.Command(os.Args[1], os.Args[2:]...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		// A home of its own keeps even a careless test out of the user's.
		cmd.Env = append(testkit.NewShell(t).Env, "TOWLINE_TEST_CACHE="+testkit.Cache)
		cmd.Env = append(cmd.Env, testkit.StartSharedServers(t)...)
		p := testkit.Start(t, cmd)
		<-p.Ended()
		if status := p.Wait(); status != 0 {
			t.Fatalf("%s: exit status %d", os.Args[1], status)
		}
	})
}
