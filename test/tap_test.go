package test

import (
	"io"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/towline/towline/internal/testkit"
)

// tap is a job whose standard input gets lines at an easy pace, so that it lasts for as long as its
// test needs on a machine of any speed.
type tap struct {
	*testkit.Process
	d      *desk
	text   strings.Builder
	lines  atomic.Int64
	close  chan struct{}
	closed chan struct{}
}

// tap starts streamer run on such an input. In weights, its file is "tap".
func (d *desk) tap(args ...string) *tap {
	const lines, every = 20, 50 * time.Millisecond
	cmd := d.Command("streamer", append(words("run - --name tap --json"), args...)...)
	out, in, err := os.Pipe()
	must(d.t, err)
	defer out.Close()
	cmd.Stdin = out
	p := &tap{Process: testkit.Start(d.t, cmd), d: d, close: make(chan struct{}), closed: make(chan struct{})}
	go func() {
		defer close(p.closed)
		defer in.Close()
		for seed := uint64(0); ; seed++ {
			if _, err := io.WriteString(io.MultiWriter(in, &p.text), someLines(seed, lines)); err != nil {
				return // the streamer has ended
			}
			p.lines.Add(lines)
			select {
			case <-p.close:
				return
			case <-time.After(every):
			}
		}
	}()
	return p
}

// flows waits until lines land that were not yet written when it was called.
func (p *tap) flows() {
	p.d.t.Helper()
	p.d.awaitRows(p.Process, int(p.lines.Load())+1)
}

// finish ends the input, and fails unless the job lands each line once.
func (p *tap) finish() {
	t := p.d.t
	t.Helper()
	close(p.close)
	p.Expect(0)
	<-p.closed
	if r := p.Receipt(); r.Written != p.lines.Load() {
		t.Fatalf("%d lines went in: %+v", p.lines.Load(), r)
	}
	checkWeights(t, p.d.db, map[string]string{"tap": p.text.String()})
}

// landed counts the rows of weights.
func (d *desk) landed() (rows int) {
	must(d.t, d.db.QueryRow("SELECT COUNT(*) FROM weights").Scan(&rows))
	return rows
}

// hold keeps rows from being added to a tapped job's weights, until release is called.
func (d *desk) hold() (release func()) {
	tx, err := d.db.BeginTx(d.t.Context(), nil)
	must(d.t, err)
	_, err = tx.Exec("DELETE FROM weights WHERE file = 'tap' AND line > 1000000000") // locks the gap after the last
	must(d.t, err)
	return func() { must(d.t, tx.Rollback()) }
}

// attach starts a worker or a writer, and returns its --http address too.
func (d *desk) attach(program string, args ...string) (p *testkit.Process, addr string) {
	addr = testkit.FreeAddress(d.t)
	p = d.Start(program, append(args, "--http", addr)...)
	p.WaitFor("ready for jobs")
	return p, addr
}

// leave sends SIGTERM, after which a worker or writer must end well.
func leave(members ...*testkit.Process) {
	for _, p := range members {
		p.Signal(syscall.SIGTERM)
		p.Expect(0)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
