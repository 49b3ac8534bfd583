//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/towline/towline/internal/testkit"
)

// execRows is a cheap function in Python.
func execRows(b *bench) []row {
	d := weights("checksums", b.scaled(1_000_000), checksum)
	ours := loading("--exec in Python", d, func(r *trial, db testkit.Database) {
		r.streamer(db, r.text(d), "--exec", fmt.Sprintf("python3 '%s'", r.script("checksum.py")))
	})
	batched := loading("--python --batch 5000", d, func(r *trial, db testkit.Database) {
		r.streamer(db, append(r.python("checksums", "--batch", "5000"), r.text(d))...)
	})
	peer := gnuParallel(d)
	return []row{
		speedRatio("exec", needingPython(ours), peer, target{}),
		speedRatio("python-batch", needingPython(batched), peer, atLeast(1.5)),
	}
}

// pause is how long the sleeping function takes for a record.
const pause = 100 * time.Millisecond

// sleeper returns the --exec of a function that only waits.
func (r *trial) sleeper() string {
	return fmt.Sprintf("perl '%s' %g", r.script("sleep.pl"), pause.Seconds())
}

// sleepy returns as many weights as the given workers get through in span.
func sleepy(b *bench, workers int, span time.Duration) dataset {
	return weights(fmt.Sprint("sleep", workers, "-", span), workers*b.scaled(int(span/pause)), length)
}

// longJob is the length of the jobs in which start-up must not count for much.
const longJob = 30 * time.Second

const firstItem figure = "first item"

// sleepRows is many workers, and one more.
func sleepRows(b *bench) []row {
	const workers = 256
	d := sleepy(b, workers, longJob)
	many := once(loading("256 workers, 100 ms a record", d, func(r *trial, db testkit.Database) {
		r.streamer(db, r.text(d), "--exec", r.sleeper(), "--workers", strconv.Itoa(workers))
	}))
	ideal := float64(d.count) / workers * pause.Seconds()

	few := weights("attach", 30, length)
	attached := loading("worker --join", few, func(r *trial, db testkit.Database) {
		// The function creates the file named by MARK at its first record.
		startMarked := func(program string, args ...string) (*testkit.Process, time.Duration) {
			mark := filepath.Join(r.TempDir(), "mark")
			p := r.startWith([]string{"MARK=" + mark}, program, append(args, "--exec", r.sleeper())...)
			started := time.Now()
			p.WaitUntil("its first record", func() bool {
				_, err := os.Stat(mark)
				return err == nil
			})
			return p, time.Since(started)
		}
		join := filepath.Join(r.TempDir(), "join")
		streamer, _ := startMarked("streamer",
			runArguments(db.URL, r.text(few), "--workers", "1", "--join-file", join)...)
		_, took := startMarked("worker", "--join", join, "--workers", "4")
		r.record(streamer, 0)
		r.sample[firstItem] = took.Seconds()
	})

	some := sleepy(b, 16, longJob/6)
	joinedBy := func(name string, more int) *side {
		return once(loading(name, some, func(r *trial, db testkit.Database) {
			join := filepath.Join(r.TempDir(), "join")
			streamer := r.start("streamer",
				runArguments(db.URL, r.text(some), "--exec", r.sleeper(), "--workers", "4", "--join-file", join)...)
			if more > 0 {
				streamer.WaitFor("--join")
				r.start("worker", "--join", join, "--exec", r.sleeper(), "--workers", strconv.Itoa(more))
			}
			r.record(streamer, 0)
		}))
	}

	return []row{
		speedRatio("attach-rate", joinedBy("4 workers, and 12 attached", 12), joinedBy("4 workers", 0), target{}),
		absolute("attach", attached, firstItem, "first record after %.2f s", atMost(1)),
		{"workers-256", []*side{many}, func() float64 { return 100 * ideal / many.median(seconds) },
			"%.1f%% of the ideal rate", atLeast(95)},
	}
}

// stragglerRows is 16 worker processes, one of which fails a tenth of the way
// through. A pure function's items may be run twice; a program's must wait.
func stragglerRows(b *bench) []row {
	const workers, slowdown = 16, 50
	onset := time.Duration(float64(longJob) * b.scale / 10)
	job := func(name string, d dataset, flags func(*trial) []string, variables []string,
		fault func(victim *testkit.Process)) *side {
		return once(loading(name, d, func(r *trial, db testkit.Database) {
			input, c := r.text(d), r.cluster()
			c.add(nil, "writer", "--db", db.URL)
			args := append(flags(r), "--workers", "1")
			for range workers - 1 {
				c.add(nil, "worker", args...)
			}
			victim := c.add(variables, "worker", args...)
			streamer := c.submit(append(flags(r), input)...)
			if fault != nil {
				time.Sleep(onset)
				go fault(victim)
			}
			c.finish(streamer)
		}))
	}
	freeze := (*testkit.Process).Freeze
	// starve lets a process run for one part in slowdown.
	starve := func(p *testkit.Process) {
		const slice = 10 * time.Millisecond
		for p.Running() {
			p.Signal(syscall.SIGSTOP)
			time.Sleep((slowdown - 1) * slice)
			p.Signal(syscall.SIGCONT)
			time.Sleep(slice)
		}
	}

	// As many lines as two cores load in about longJob.
	lines, builtIn := weights("long", b.scaled(8_000_000), xxh64), func(*trial) []string { return nil }
	healthy := job("16 healthy workers", lines, builtIn, nil, nil)
	naps, program := sleepy(b, workers, longJob), func(r *trial) []string { return []string{"--exec", r.sleeper()} }
	healthyExec := job("16 healthy --exec workers", naps, program, nil, nil)

	return []row{
		timeRatio("straggler-frozen", job("one frozen", lines, builtIn, nil, freeze), healthy, atMost(1.1)),
		timeRatio("straggler-slow", job("one 50× slower", lines, builtIn, nil, starve), healthy, atMost(1.1)),
		timeRatio("straggler-exec-frozen", job("one --exec worker frozen", naps, program, nil, freeze), healthyExec,
			target{}),
		timeRatio("straggler-exec-slow", job("one --exec worker 50× slower", naps, program,
			[]string{fmt.Sprint("SLOWDOWN=", slowdown)}, nil), healthyExec, target{}),
	}
}
