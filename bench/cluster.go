//go:build unix

package main

import (
	"slices"
	"time"

	"github.com/towline/towline/internal/testkit"
)

// distance is the round trip of a delayed link.
const distance = 20 * time.Millisecond

// delayed returns url as reached over a link of that distance.
func (r *trial) delayed(url string) string {
	proxy := testkit.NewProxy(r, url)
	proxy.Delay(distance)
	return proxy.URL
}

// A cluster is a NATS server and the long-lived processes on it.
type cluster struct {
	*trial
	url     string
	members []*testkit.Process
}

const natsToken = "bench"

func (r *trial) cluster() *cluster {
	return &cluster{trial: r, url: testkit.StartNATS(r, "--auth", natsToken).URL}
}

func (c *cluster) flags() []string { return []string{"--nats", c.url, "--nats-token", natsToken} }

// add starts a worker or a writer.
func (c *cluster) add(variables []string, program string, args ...string) *testkit.Process {
	p := c.startWith(variables, program, slices.Concat(args, c.flags())...)
	c.members = append(c.members, p)
	return p
}

// submit starts a streamer that has no workers or writers of its own.
func (c *cluster) submit(args ...string) *testkit.Process {
	return c.start("streamer", slices.Concat([]string{"run", "--json"}, args, c.flags())...)
}

// finish records the streamer's time, and the memory of the largest process.
func (c *cluster) finish(streamer *testkit.Process) {
	c.record(streamer, 0)
	for _, p := range c.members {
		if !p.Running() {
			c.Fatalf("ended before the job did: %v", p)
		}
		p.Kill()
		c.recordMemory(p)
	}
}
